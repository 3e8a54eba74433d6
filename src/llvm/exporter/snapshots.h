// Writes down a machine function as it stands after each pass that has changed it.
//
// Nothing is decided here: the reader gives the facts their meaning.
#pragma once

#include "aliases.h"
#include "convention.h"
#include "expansions.h"
#include "instructions.h"
#include "lanes.h"

#include "llvm/CodeGen/MachineJumpTableInfo.h"
#include "llvm/CodeGen/TargetFrameLowering.h"
#include "llvm/CodeGen/TargetLowering.h"

namespace regproof {

class Snapshots {
public:
  explicit Snapshots(Wire &Out) : Out(Out) {}

  void startModule() { Target.reset(); }

  void startFunction(MachineFunction &MF) {
    if (!Target || &Target->Subtarget != &MF.getSubtarget()) {
      Target = std::make_unique<Machine>(Out, MF);
      Commuted = std::make_unique<Forms>(Out, *Target);
    }
    Code = std::make_unique<Instructions>(Out, *Target, *Commuted, MF);
    Last.All.clear();
    Accesses.clear();
    IsShrinkWrapped = false;
    // After an error, the step that was being watched has not ended.
    Expanded.reset();
    Out.add(Tag::Function, Words().text(MF.getName()));
  }

  // Ends the step of `Passes`, which is their count and then the two names of each.
  void take(MachineFunction &MF, const Words &Passes, const LiveIntervals *Intervals, AAResults *Aliases) {
    std::vector<Access> Earlier = std::exchange(Accesses, {});
    Now.All.clear();
    frame(MF);
    blocks(MF, Intervals ? UndefinedLanes(MF, *Intervals) : UndefinedLanes());
    bool HasChanged = Now.All != Last.All;
    if (HasChanged) {
      Last = Now;
      for (MachineBasicBlock &Block : MF)
        branch(Block);
      registers(MF);
      Out.add(Tag::Snapshot, Now);
    }
    Words Step;
    (Step << HasChanged).list(HasChanged && Aliases ? disjointPairs(Earlier, Accesses, *Aliases).All : Words().All);
    Step.list(Expanded ? Expanded->finish().All : Words().All);
    Expanded.reset();
    append_range(Step.All, Passes.All);
    Out.add(Tag::Step, Step);
  }

  void describeConvention(MachineFunction &MF) {
    Out.add(Tag::Convention, convention(MF, *Target, *Code, IsShrinkWrapped));
  }

  // Until the next step ends.
  void watchExpansions(MachineFunction &MF) { Expanded = std::make_unique<Expansions>(MF, *Code); }

  void endFunction() {
    Out.add(Tag::End, Words());
    Out.flush();
  }

private:
  Wire &Out;
  std::unique_ptr<Machine> Target;
  std::unique_ptr<Forms> Commuted;
  std::unique_ptr<Instructions> Code;
  std::unique_ptr<Expansions> Expanded;
  bool IsShrinkWrapped = false;
  Words Last, Now;
  std::vector<Access> Accesses;

  void frame(const MachineFunction &MF) {
    const MachineFrameInfo &Frame = MF.getFrameInfo();
    Now << Frame.getObjectIndexBegin() << Frame.getObjectIndexEnd() - Frame.getObjectIndexBegin();
    for (int Index = Frame.getObjectIndexBegin(); Index < Frame.getObjectIndexEnd(); ++Index) {
      bool IsDead = Frame.isDeadObjectIndex(Index);
      Now << (bits({Frame.isSpillSlotObjectIndex(Index), Frame.getStackID(Index) != TargetStackID::Default}) |
              Log2(Frame.getObjectAlign(Index)) << 2);
      Now.wide(IsDead ? 0 : Frame.getObjectSize(Index));
      Now.wide(!IsDead && (Index < 0 || MF.getTarget().getTargetTriple().getArch() == Triple::amdgcn) ? Frame.getObjectOffset(Index) : 0);
    }
    // Shrink-wrapping may change nothing but this.
#if LLVM_VERSION_MAJOR >= 22
    IsShrinkWrapped |= !Frame.getSavePoints().empty();
#else
    IsShrinkWrapped |= !!Frame.getSavePoint();
#endif
    Now << IsShrinkWrapped;
    const MachineJumpTableInfo *Tables = MF.getJumpTableInfo();
    Now << (Tables ? Tables->getJumpTables().size() : 0);
    if (Tables)
      for (const MachineJumpTableEntry &Table : Tables->getJumpTables())
        numbers(Table.MBBs);
  }

  template <typename Range> void numbers(const Range &Blocks) {
    Now << std::distance(Blocks.begin(), Blocks.end());
    for (const MachineBasicBlock *Block : Blocks)
      Now << Block->getNumber();
  }

  void blocks(MachineFunction &MF, const UndefinedLanes &Undefined) {
    Now << MF.size();
    for (MachineBasicBlock &Block : MF) {
      Now << Block.getNumber() << Code->nameOf(Block.getBasicBlock()) << Block.isInlineAsmBrIndirectTarget() << Block.isEHPad();
      if (Block.isEHPad())
        unwinder(Block, MF);
      numbers(Block.successors());
      size_t Count = (Now << 0).All.size();
      for (MachineInstr &MI : Block.instrs()) {
        undefine(MF, Undefined.Before, &MI);
        if (MI.isDebugInstr() || MI.isBundle() || MI.isCFIInstruction())
          continue;
        auto [Description, Origin] = Code->describe(MI);
        Now << Description;
        if (!MI.memoperands_empty())
          Accesses.push_back({&MI, Origin});
      }
      undefine(MF, Undefined.AtEnd, &Block);
      Now.All[Count - 1] = Now.All.size() - Count;
    }
  }

  template <typename Map, typename Key> void undefine(const MachineFunction &MF, const Map &Places, Key Place) {
    if (auto Found = Places.find(Place); Found != Places.end())
      for (auto [Reg, Lanes] : Found->second)
        for (unsigned Index : UndefinedLanes::indices(Target->TRI, MF.getRegInfo().getRegClass(Reg), Lanes))
          Now << Code->undefine(Reg, Index);
  }

  // What the unwinder preserves on its way into a landing pad, and where it leaves its values.
  void unwinder(const MachineBasicBlock &Pad, const MachineFunction &MF) {
    const uint32_t *Preserved = Pad.getBeginClobberMask(&Target->TRI);
    Words Results;
    if (MF.getFunction().hasPersonalityFn()) {
      const Constant *Personality = MF.getFunction().getPersonalityFn();
      const TargetLowering &Lowering = *Target->Subtarget.getTargetLowering();
      for (unsigned Reg : {Lowering.getExceptionPointerRegister(Personality), Lowering.getExceptionSelectorRegister(Personality)})
        if (Reg)
          Results << Target->physical(Reg);
    }
    (Now << Target->mask(Preserved ? Preserved : Target->TRI.getCustomEHPadPreservedMask(MF))).list(Results.All);
  }

  // A conditional branch that the target understands: its two ways, its condition and the opposite.
  void branch(MachineBasicBlock &Block) {
    MachineBasicBlock *Taken = nullptr, *Otherwise = nullptr;
    SmallVector<MachineOperand, 4> Condition;
    bool IsKnown = Block.getFirstTerminator() != Block.end() && !Block.succ_empty() &&
                   !Target->TII.analyzeBranch(Block, Taken, Otherwise, Condition, /*AllowModify=*/false) && Taken &&
                   !Condition.empty();
    Now << IsKnown;
    if (!IsKnown)
      return;
    Now << Taken->getNumber() << (Otherwise ? Otherwise->getNumber() : Absent);
    literals(Condition);
    // M68k has no hook for it, and yet reverses a branch while it analyses one. Its conditions are in pairs.
    if (Block.getParent()->getTarget().getTargetTriple().getArch() == Triple::m68k && Condition.size() == 1)
      Condition[0].setImm(Condition[0].getImm() ^ 1);
    else if (Target->TII.reverseBranchCondition(Condition))
      Condition.clear();
    literals(Condition);
  }

  void literals(ArrayRef<MachineOperand> Condition) {
    auto IsLiteral = [](const MachineOperand &MO) { return !MO.isReg() && !MO.isMBB(); };
    Now << count_if(Condition, IsLiteral);
    for (const MachineOperand &MO : make_filter_range(Condition, IsLiteral))
      Code->literal(Now, MO);
  }

  // The reserved set, the stack pointer, and what a return must have restored once there is a frame.
  void registers(const MachineFunction &MF) {
    const MachineRegisterInfo &MRI = MF.getRegInfo();
    BitVector Reserved = MRI.reservedRegsFrozen() ? MRI.getReservedRegs() : Target->TRI.getReservedRegs(MF);
    std::vector<uint32_t> Mask(Target->maskWords());
    for (unsigned Reg : Reserved.set_bits())
      Mask[Reg / 32] |= 1u << Reg % 32;
    Words Restored;
    if (MF.getFrameInfo().isCalleeSavedInfoValid())
      for (const CalleeSavedInfo &Saved : MF.getFrameInfo().getCalleeSavedInfo())
        if (Saved.isRestored())
          Restored << Target->physical(Saved.getReg());
    Now << Target->mask(Mask.data())
        << Target->physical(Target->Subtarget.getTargetLowering()->getStackPointerRegisterToSaveRestore());
    Now.list(Restored.All);
  }
};

} // namespace regproof
