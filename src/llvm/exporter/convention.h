// Writes down what a function's frame must obey: its calling convention, and its attributes.
#pragma once

#include "instructions.h"

#include "llvm/Analysis/ValueTracking.h"
#include "llvm/CodeGen/TargetFrameLowering.h"
#include "llvm/Support/CommandLine.h"

namespace regproof {

// Null unless the user has given llc this flag.
template <typename T> const T *givenOption(StringRef Name) {
  cl::Option *Found = cl::getRegisteredOptions().lookup(Name);
  return Found && Found->getNumOccurrences() ? &static_cast<cl::opt<T> *>(Found)->getValue() : nullptr;
}

// The least and the greatest number by which a scalable size is multiplied. 0 if there is no known limit.
inline std::pair<unsigned, unsigned> vscaleRange(const MachineFunction &MF) {
  const MachineFrameInfo &Frame = MF.getFrameInfo();
  auto IsScalable = [&](int Index) { return Frame.getStackID(Index) != TargetStackID::Default; };
  unsigned Least = 1, Most = 0;
  if (!MF.getTarget().getTargetTriple().isRISCV() || none_of(seq(0, Frame.getObjectIndexEnd()), IsScalable))
    return {Least, Most};
  while (Least < 1024 && MF.getSubtarget().checkFeatures("+zvl" + std::to_string(128 * Least) + "b"))
    Least *= 2;
  if (Attribute Range = MF.getFunction().getFnAttribute(Attribute::VScaleRange); Range.isValid()) {
    Least = std::max(Least, Range.getVScaleRangeMin());
    Most = Range.getVScaleRangeMax() ? *Range.getVScaleRangeMax() : 0;
  }
  if (auto *Bits = givenOption<int>("riscv-v-vector-bits-min"); Bits && *Bits > 0)
    Least = std::max<unsigned>(Least, *Bits / 64);
  if (auto *Bits = givenOption<unsigned>("riscv-v-vector-bits-max"))
    Most = *Bits / 64;
  return {Least, Most};
}

// Whether an x86 function has mask registers of only 16 bits to preserve.
inline bool hasNarrowMasks(const MachineFunction &MF) {
  for (const MCPhysReg *Reg = MF.getRegInfo().getCalleeSavedRegs(); Reg && *Reg; ++Reg)
    if (MF.getSubtarget().getRegisterInfo()->getName(*Reg)[0] == 'K')
      return !MF.getSubtarget().checkFeatures("+avx512bw");
  return false;
}

// Whether the memory operands show that the instruction touches no object of this frame.
inline bool isOffStack(const MachineInstr &MI) {
  return !MI.memoperands_empty() && all_of(MI.memoperands(), [](const MachineMemOperand *Access) {
    if (const PseudoSourceValue *Pseudo = Access->getPseudoValue())
      return Pseudo->isJumpTable() || Pseudo->isGOT() || Pseudo->isConstantPool();
    const Value *Object = Access->getValue() ? getUnderlyingObject(Access->getValue()) : nullptr;
    return Object && (isa<GlobalValue>(Object) || isa<Argument>(Object));
  });
}

// The order is that of `convention` in ../facts/convention.rs.
inline Words convention(MachineFunction &MF, Machine &Target, Instructions &Code, bool IsShrinkWrapped) {
  const Function &F = MF.getFunction();
  const MachineFrameInfo &Frame = MF.getFrameInfo();
  const TargetFrameLowering &Lowering = *Target.Subtarget.getFrameLowering();
  const TargetMachine &TM = MF.getTarget();
  const Triple &TT = TM.getTargetTriple();
  auto [Least, Most] = vscaleRange(MF);
  Words Record, Saved, Unclobberable, OffStack;
  Record << bits({F.hasFnAttribute(Attribute::NoRedZone), F.hasFnAttribute("stackrealign"),
                  F.hasFnAttribute(Attribute::Naked), MF.hasEHFunclets(), MF.callsEHReturn(), Frame.hasVarSizedObjects(),
                  Frame.isFrameAddressTaken(), TM.Options.GuaranteedTailCallOpt, TT.isOSWindows(),
                  TT.isOSDarwin() || givenOption<bool>("aarch64-redzone"), TT.isOSAIX(), TT.isOSzOS(), IsShrinkWrapped,
                  F.doesNotReturn(), Target.TRI.canRealignStack(MF), TT.isX86() && hasNarrowMasks(MF)})
         << F.getCallingConv() << MF.getDataLayout().getPointerSize() << Lowering.getStackAlign().value()
         << Frame.getMaxCallFrameSize() << Least << Most << Target.physical(Target.TRI.getFrameRegister(MF));
  // With interprocedural allocation, the callers of such a function know what it destroys.
  bool SavesNone = TM.Options.EnableIPRA && Lowering.isSafeForNoCSROpt(F) && Lowering.isProfitableForNoCSROpt(F);
  for (const MCPhysReg *Reg = MF.getRegInfo().getCalleeSavedRegs(); Reg && *Reg && !SavesNone; ++Reg) {
    Saved << Target.physical(*Reg);
    if (MF.hasInlineAsm() && !Target.TRI.isAsmClobberable(MF, *Reg))
      Unclobberable << *Reg;
  }
  Record.list(Saved.All).list(Unclobberable.All);
  int64_t Members = Frame.getUseLocalStackAllocationBlock() ? Frame.getLocalFrameObjectCount() : 0;
  Record << Members;
  for (int64_t Member = 0; Member < Members; ++Member)
    (Record << Frame.getLocalFrameObjectMap(Member).first).wide(Frame.getLocalFrameObjectMap(Member).second);
  if (IsShrinkWrapped)
    for (MachineBasicBlock &Block : MF)
      for (MachineInstr &MI : Block.instrs())
        if (isOffStack(MI))
          OffStack << Code.originOf(MI);
  return Record.list(OffStack.All);
}

} // namespace regproof
