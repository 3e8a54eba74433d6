// Describes the instructions of one function. Each is sent once, and again whenever it has changed.
//
// The only trace left on an instruction is a bit that the assembly printer would read. It tells an
// instruction that has been seen from a new one at the same address.
#pragma once

#include "forms.h"

#include "llvm/CodeGen/MachineConstantPool.h"
#include "llvm/CodeGen/MachineFrameInfo.h"
#include "llvm/CodeGen/PseudoSourceValue.h"
#include "llvm/IR/Constants.h"
#include "llvm/IR/GlobalVariable.h"
#include "llvm/IR/InlineAsm.h"
#include <unordered_map>

namespace regproof {

class Instructions {
public:
  // Which description is the instruction's, and which instruction it is, from pass to pass.
  struct Numbers {
    uint32_t Description, Origin;
  };

  Instructions(Wire &Out, Machine &Target, Forms &Commuted, MachineFunction &MF)
      : Out(Out), Target(Target), Commuted(Commuted), MF(MF), MRI(MF.getRegInfo()) {}

  Numbers describe(MachineInstr &MI) {
    Entry &Known = Entries[&MI];
    size_t Start = Prints.size();
    fingerprint(MI);
    ArrayRef<uint64_t> All = Prints;
    bool IsSeen = MI.getAsmPrinterFlags() & SeenBit;
    if (IsSeen && All.slice(Known.Start, Known.Length) == All.drop_front(Start)) {
      Prints.resize(Start);
      return Known.Is;
    }
    MI.setAsmPrinterFlag(SeenBit);
    Known = {{Descriptions++, IsSeen && Known.Length ? Known.Is.Origin : ++Origins}, Start, Prints.size() - Start};
    Commuted.describe(MI);
    write(MI, Known.Is.Origin);
    return Known.Is;
  }

  // 0 for an instruction that has not been described.
  uint32_t originOf(const MachineInstr &MI) const {
    return MI.getAsmPrinterFlags() & SeenBit ? Entries.lookup(&MI).Is.Origin : 0;
  }

  // An IMPLICIT_DEF that the code does not have.
  uint32_t undefine(Register Reg, unsigned Index) {
    const TargetRegisterClass *Class = MRI.getRegClass(Reg);
    auto [Known, IsNew] = Undefinitions.try_emplace({Reg.id(), Class, Index}, Descriptions);
    if (IsNew) {
      Record.All.clear();
      Record << ++Origins << Absent << 0 << Absent;
      storage(Reg, Index, /*Flags=*/1, Absent, nullptr);
      Out.add(Tag::Inst, Record);
      ++Descriptions;
    }
    return Known->second;
  }

  // Four words, for any operand that is no register.
  void literal(Words &To, const MachineOperand &MO) {
    if (MO.isImm())
      (To << Immediate).wide(MO.getImm());
    else if (MO.isMBB())
      (To << Block).wide(MO.getMBB()->getNumber());
    else if (MO.isRegMask())
      (To << Mask).wide(Target.mask(MO.getRegMask()));
    else if (MO.isFI())
      (To << Frame).wide(MO.getIndex());
    else
      (To << Symbol).wide(symbol(MO));
    To << 0;
  }

  uint32_t nameOf(const BasicBlock *Block) {
    if (!Block || !Block->hasName())
      return Absent;
    auto [Known, IsNew] = Names.try_emplace(Block, 0);
    return IsNew ? Known->second = addSymbol(Block->getName(), 0, 0) : Known->second;
  }

private:
  // The order is that of `operand` in ../facts/read.rs.
  enum Kind : uint32_t { NoRegister, Physical, Virtual, Immediate, Block, Mask, Frame, Symbol };
  static constexpr uint8_t SeenBit = 0x80;
  static constexpr uint32_t Described = 1 << 8, Misfit = 1 << 9, Lane = 1 << 10;
  struct Entry {
    Numbers Is;
    size_t Start, Length;
  };

  Wire &Out;
  Machine &Target;
  Forms &Commuted;
  MachineFunction &MF;
  const MachineRegisterInfo &MRI;
  DenseMap<const MachineInstr *, Entry> Entries;
  // All that a description depends on, quick to get and to compare.
  std::vector<uint64_t> Prints;
  std::unordered_multimap<size_t, std::pair<MachineOperand, unsigned>> Symbols;
  DenseMap<const BasicBlock *, uint32_t> Names;
  std::map<std::tuple<unsigned, const TargetRegisterClass *, unsigned>, uint32_t> Undefinitions;
  uint32_t Descriptions = 0, Origins = 0, SymbolCount = 0;
  Words Record;

  // The order is that of `Flags` in ../facts/code.rs.
  static uint32_t flags(const MachineOperand &MO) {
    return MO.isDef() | MO.isImplicit() << 1 | MO.isUndef() << 2 | MO.isDead() << 3 | MO.isKill() << 4 |
           MO.isEarlyClobber() << 5 | MO.isInternalRead() << 7;
  }

  void fingerprint(const MachineInstr &MI) {
    Prints.push_back(uint64_t(MI.getFlags()) << 32 | MI.getOpcode());
    for (const MachineMemOperand *Access : MI.memoperands())
      Prints.push_back(uintptr_t(Access));
    for (const MachineOperand &MO : MI.operands())
      if (MO.isReg()) {
        const TargetRegisterClass *Class = MO.getReg().isVirtual() ? MRI.getRegClassOrNull(MO.getReg()) : nullptr;
        Prints.push_back(MO.getType() | flags(MO) << 8 | MO.isTied() << 16 | uint64_t(MO.getSubReg()) << 32);
        Prints.push_back(MO.getReg().id() | uint64_t(Class ? Class->getID() + 1 : 0) << 32);
      } else {
        Prints.push_back(MO.getType());
        Prints.push_back(MO.isImm()       ? MO.getImm()
                         : MO.isFI()      ? MO.getIndex()
                         : MO.isMBB()     ? MO.getMBB()->getNumber()
                         : MO.isRegMask() ? uintptr_t(MO.getRegMask())
                                          : symbol(MO));
      }
  }

  uint32_t addSymbol(StringRef Text, unsigned Zeros, unsigned Ones, bool IsPooled = false, uint32_t Table = Absent,
                     const ConstantInt *Integer = nullptr) {
    Words Record;
    Record << IsPooled << Zeros << Ones << Table << !!Integer;
    Out.add(Tag::Symbol, Record.wide(Integer ? Integer->getValue().sextOrTrunc(64).getSExtValue() : 0).text(Text));
    return SymbolCount++;
  }

  uint32_t symbol(const MachineOperand &MO) {
    size_t Hash = MO.isGlobal() ? uintptr_t(MO.getGlobal()) + MO.getOffset() : size_t(hash_value(MO));
    for (auto [Known, End] = Symbols.equal_range(Hash); Known != End; ++Known)
      if (Known->second.first.isIdenticalTo(MO))
        return Known->second.second;
    MachineOperand Alone = MO;
    Alone.clearParent();
    std::string Printed;
    raw_string_ostream Stream(Printed);
    // To print what has no name, LLVM numbers all of the module.
    if (MO.isMetadata() || (MO.isGlobal() && !MO.getGlobal()->hasName()))
      Stream << (MO.isGlobal() ? "@<unnamed>" : "!<metadata>");
    else
      MO.print(Stream, &Target.TRI);
    unsigned Zeros = 0, Ones = 0;
    const ConstantInt *Integer = nullptr;
    // Once ARM has placed its constant islands, the index is that of a label.
    if (auto &Pool = MF.getConstantPool()->getConstants(); MO.isCPI() && !MO.getOffset() && size_t(MO.getIndex()) < Pool.size()) {
      const MachineConstantPoolEntry &Pooled = Pool[MO.getIndex()];
      if (Pooled.isMachineConstantPoolEntry()) {
        Stream << " (" << *Pooled.Val.MachineCPVal << ")";
      } else {
        Integer = dyn_cast<ConstantInt>(Pooled.Val.ConstVal);
        unsigned Bytes = Pooled.getSizeInBytes(MF.getDataLayout());
        Zeros = Pooled.Val.ConstVal->isNullValue() * Bytes, Ones = Pooled.Val.ConstVal->isAllOnesValue() * Bytes;
      }
    }
    uint32_t Number = addSymbol(Stream.str(), Zeros, Ones, MO.isCPI(), MO.isJTI() ? MO.getIndex() : Absent, Integer);
    return Symbols.insert({Hash, {Alone, Number}})->second.second;
  }

  bool isInvariant(const MachineMemOperand &Access) {
    if (const PseudoSourceValue *Pseudo = Access.getPseudoValue(); Pseudo && Pseudo->isConstant(&MF.getFrameInfo()))
      return true;
    // LLVM 14 asks alias analysis, which knows constant globals.
    auto *Global = Access.getValue() ? dyn_cast<GlobalVariable>(Access.getValue()->stripInBoundsOffsets()) : nullptr;
    return Access.isInvariant() || (Global && Global->isConstant());
  }

  // The order is that of `Traits` in ../facts/code.rs.
  uint32_t traits(const MachineInstr &MI) {
    const auto Alone = MachineInstr::IgnoreBundle;
    const MCInstrDesc &Desc = MI.getDesc();
    bool Loads = MI.mayLoad(Alone), Stores = MI.mayStore(Alone), Invariant = false, Varies = false;
    bool Ordered = (Loads || Stores) && MI.memoperands_empty();
    for (const MachineMemOperand *Access : MI.memoperands()) {
      Ordered |= !Access->isUnordered();
      // Some targets' pseudos own up to an access here alone.
      if (!Desc.mayLoad() && !Desc.mayStore())
        Loads |= Access->isLoad(), Stores |= Access->isStore();
      if (Access->isLoad())
        (Access->isUnordered() && isInvariant(*Access) ? Invariant : Varies) = true;
    }
    bool Effects = Desc.hasUnmodeledSideEffects() ||
                   (MI.isInlineAsm() && MI.getOperand(InlineAsm::MIOp_ExtraInfo).getImm() & InlineAsm::Extra_HasSideEffects);
    return bits({Loads, Stores, Effects, Desc.isCall(), Desc.isTerminator(), Desc.isBarrier(), Desc.isIndirectBranch(),
                 Desc.isBranch(), Desc.isReturn(), MI.isLabel(),
                 Desc.mayRaiseFPException() && !MI.getFlag(MachineInstr::NoFPExcept), Invariant && !Varies, Ordered,
                 MI.isBundledWithPred() && !MI.getPrevNode()->isBundle(),
                 Desc.isCall() && returnsTwice(MI), Desc.isBitcast(), Desc.isMoveReg(),
                 Desc.isPredicable() && Target.TII.isPredicated(MI)});
  }

  bool returnsTwice(const MachineInstr &MI) {
    return MF.exposesReturnsTwice() && any_of(MI.operands(), [](const MachineOperand &MO) {
             auto *Callee = MO.isGlobal() ? dyn_cast<Function>(MO.getGlobal()) : nullptr;
             return Callee && Callee->hasFnAttribute(Attribute::ReturnsTwice);
           });
  }

  // The operand that the target says is spilled or reloaded.
  uint32_t spilled(const MachineInstr &MI) {
    int Slot = 0;
    if (none_of(MI.operands(), [](const MachineOperand &MO) { return MO.isFI(); }))
      return Absent;
    Register Reg = Target.TII.isLoadFromStackSlot(MI, Slot);
    Reg = Reg ? Reg : Register(Target.TII.isStoreToStackSlot(MI, Slot));
    for (const MachineOperand &MO : MI.explicit_operands())
      if (Reg && MO.isReg() && MO.getReg() == Reg)
        return MI.getOperandNo(&MO);
    return Absent;
  }

  void write(const MachineInstr &MI, uint32_t Origin) {
    Record.All.clear();
    Record << Origin << Target.opcode(MI) << traits(MI) << spilled(MI);
    // Inline assembly's own operands end where a register stands in place of a word of flags.
    unsigned OwnOperands = MI.isInlineAsm() ? InlineAsm::MIOp_FirstOperand : 0;
    while (OwnOperands && OwnOperands < MI.getNumOperands() && MI.getOperand(OwnOperands).isImm())
      OwnOperands += 1 + ((MI.getOperand(OwnOperands).getImm() & 0xffff) >> 3);
    for (unsigned Index = 0; Index < MI.getNumOperands(); ++Index) {
      const MachineOperand &MO = MI.getOperand(Index);
      if (MO.isReg())
        registerOperand(MI, Index, Index < OwnOperands);
      else if (MO.isImm() && MI.isOperandSubregIdx(Index))
        lane(MI.getOperand(MI.isExtractSubreg() ? 1 : 0), MO.getImm());
      else
        literal(Record, MO);
    }
    restoreImplicit(MI);
    // A return from a funclet. A conditional return has successors too, and clobbers nothing for them.
    if (MI.getDesc().isReturn() && MI.getDesc().isBarrier() && !Target.TII.isPredicated(MI))
      if (const uint32_t *Preserved = MI.getParent()->getEndClobberMask(&Target.TRI))
        (Record << Mask).wide(Target.mask(Preserved)) << 0;
    Out.add(Tag::Inst, Record);
  }

  static SmallVector<MCPhysReg, 8> implicit(const MCInstrDesc &Desc, bool Defs) {
#if LLVM_VERSION_MAJOR >= 16
    ArrayRef<MCPhysReg> Regs = Defs ? Desc.implicit_defs() : Desc.implicit_uses();
#else
    ArrayRef<MCPhysReg> Regs(Defs ? Desc.getImplicitDefs() : Desc.getImplicitUses(),
                             Defs ? Desc.getNumImplicitDefs() : Desc.getNumImplicitUses());
#endif
    return {Regs.begin(), Regs.end()};
  }

  // LLVM drops an opcode's implicit operand when it marks a wider register as killed or dead.
  void restoreImplicit(const MachineInstr &MI) {
    for (bool Defs : {true, false})
      for (MCPhysReg Reg : implicit(MI.getDesc(), Defs)) {
        bool IsNamed = false, IsCovered = false;
        for (const MachineOperand &MO : MI.implicit_operands())
          if (MO.isReg() && MO.isDef() == Defs && MO.getReg().isPhysical())
            if (!(IsNamed |= MO.getReg() == Reg))
              IsCovered |= Target.TRI.isSubRegister(MO.getReg(), Reg);
        if (IsCovered && !IsNamed)
          storage(Reg, 0, Defs | 2 | Described, Absent, nullptr);
      }
  }

  // A sub-register index, as in REG_SEQUENCE, is sent as that part of the register that it indexes.
  void lane(const MachineOperand &Whole, unsigned Index) {
    storage(Whole.getReg(), Target.TRI.composeSubRegIndices(Whole.getSubReg(), Index), Lane, Absent, nullptr);
  }

  void registerOperand(const MachineInstr &MI, unsigned Index, bool IsOwn) {
    const MachineOperand &MO = MI.getOperand(Index);
    Register Reg = MO.getReg();
    uint32_t Flags = flags(MO) | (Reg.isPhysical() && MO.isRenamable()) << 6;
    if (IsOwn || !MO.isImplicit() || (Reg.isPhysical() && is_contained(implicit(MI.getDesc(), MO.isDef()), Reg.id())))
      Flags |= Described;
    const TargetRegisterClass *Asked =
        !Reg || MO.isImplicit() ? nullptr : MI.getRegClassConstraint(Index, &Target.TII, &Target.TRI);
    const TargetRegisterClass *Own = Reg.isVirtual() ? MRI.getRegClassOrNull(Reg) : nullptr;
    if (Asked && (Own ? MI.getRegClassConstraintEffect(Index, Own, &Target.TII, &Target.TRI) != Own
                      : Reg.isPhysical() && !MO.getSubReg() && !Asked->contains(Reg)))
      Flags |= Misfit;
    storage(Reg, MO.getSubReg(), Flags, MO.isTied() ? MI.findTiedOperandIdx(Index) : Absent, Asked);
  }

  void storage(Register Reg, unsigned Index, uint32_t Flags, uint32_t Tied, const TargetRegisterClass *Asked) {
    const TargetRegisterClass *Own = Reg.isVirtual() ? MRI.getRegClassOrNull(Reg) : nullptr;
    if (Own)
      Target.part(*Own, 0, MF), Target.part(*Own, Index, MF);
    if (Reg.isPhysical() && Index)
      Reg = Target.TRI.getSubReg(Reg, Index);
    Record << ((!Reg ? NoRegister : Reg.isVirtual() ? Virtual : Physical) | Flags << 4 | (Tied + 1) << 16)
           << (Reg.isVirtual() ? Reg.id() & 0x7fffffff : Target.physical(Reg))
           << ((Target.registerClass(Own) + 1) << 16 | Index) << Target.registerClass(Asked);
  }
};

} // namespace regproof
