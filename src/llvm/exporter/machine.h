// Describes each register, class, mask and opcode of a subtarget once, when code first names it.
#pragma once

#include "wire.h"

#include "llvm/ADT/DenseSet.h"
#include "llvm/CodeGen/MachineFunction.h"
#include "llvm/CodeGen/MachineRegisterInfo.h"
#include "llvm/CodeGen/TargetInstrInfo.h"
#include "llvm/CodeGen/TargetSubtargetInfo.h"
#include "llvm/Config/llvm-config.h"
#include "llvm/MC/MCInst.h"
#include "llvm/MC/MCInstPrinter.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Target/TargetMachine.h"
#include <map>

namespace regproof {

class Machine {
public:
  const TargetSubtargetInfo &Subtarget;
  const TargetRegisterInfo &TRI;
  const TargetInstrInfo &TII;

  Machine(Wire &Out, const MachineFunction &MF)
      : Subtarget(MF.getSubtarget()), TRI(*Subtarget.getRegisterInfo()), TII(*Subtarget.getInstrInfo()), Out(Out),
        SeenRegisters(TRI.getNumRegs()), SeenClasses(TRI.getNumRegClasses()), SeenOpcodes(TII.getNumOpcodes()) {
    const TargetMachine &TM = MF.getTarget();
    const Triple &TT = TM.getTargetTriple();
    if (TT.isX86())
      IntelSyntax.reset(TM.getTarget().createMCInstPrinter(TT, 1, *TM.getMCAsmInfo(), TII, TRI));
    uint32_t Lanes = Absent;
    if (TT.getArch() == Triple::amdgcn)
      Lanes = Subtarget.checkFeatures("+wavefrontsize32") && !Subtarget.checkFeatures("+wavefrontsize64") ? 32 : 64;
    bool HasFlatScratch = Lanes != Absent && (Subtarget.checkFeatures("+enable-flat-scratch") ||
                                              Subtarget.checkFeatures("+architected-flat-scratch"));
    Out.add(Tag::Machine, (Words() << TT.isLittleEndian() << Lanes << HasFlatScratch).text(Triple::getArchTypeName(TT.getArch())));
    for (unsigned Index = 1; Index < TRI.getNumSubRegIndices(); ++Index)
      Out.add(Tag::Index, (Words() << Index << known(TRI.getSubRegIdxOffset(Index)) << known(TRI.getSubRegIdxSize(Index)))
                              .text(TRI.getSubRegIndexName(Index)));
  }

  unsigned physical(unsigned Reg) {
    if (!Reg || !firstTime(SeenRegisters, Reg))
      return Reg;
    Words Parts, Units;
    for (MCSubRegIndexIterator Sub(Reg, &TRI); Sub.isValid(); ++Sub)
      Parts << Sub.getSubRegIndex() << physical(Sub.getSubReg());
    unsigned Size[2] = {}, AsPart = Absent;
    for (const TargetRegisterClass *Class : TRI.regclasses())
      if (Class->contains(Reg))
        Size[Class->isAllocatable()] = std::max(Size[Class->isAllocatable()], sizeOf(*Class));
    if (Parts.All.empty())
      for (MCPhysReg Super : TRI.superregs(Reg))
        if ((AsPart = known(TRI.getSubRegIdxSize(TRI.getSubRegIndex(Super, Reg)))) != Absent)
          break;
#if LLVM_VERSION_MAJOR >= 17
    for (auto Unit : TRI.regunits(Reg))
      Units << static_cast<unsigned>(Unit);
#else
    for (MCRegUnitIterator Unit(Reg, &TRI); Unit.isValid(); ++Unit)
      Units << *Unit;
#endif
    Words Record;
    Record << Reg << Size[1] << Size[0] << AsPart << TRI.isConstantPhysReg(Reg);
    Out.add(Tag::Register, Record.text(StringRef(TRI.getName(Reg)).lower()).list(Parts.All).list(Units.All));
    return Reg;
  }

  uint32_t registerClass(const TargetRegisterClass *Class) {
    if (Class && firstTime(SeenClasses, Class->getID()))
      Out.add(Tag::Class, (Words() << Class->getID() << sizeOf(*Class)).text(TRI.getRegClassName(Class)));
    return Class ? Class->getID() : Absent;
  }

  // Names a member of the class that has this sub-register, to show where the sub-register lies, and
  // every register that an allocator may make of it. Splitting may widen a vreg's class.
  void part(const TargetRegisterClass &Class, unsigned Index, const MachineFunction &MF) {
    if (!SeenParts.insert(uint64_t(Class.getID()) << 32 | Index).second)
      return;
    auto PartOf = [&](unsigned Member) { return Index ? unsigned(TRI.getSubReg(Member, Index)) : Member; };
    auto Example = find_if(Class, PartOf);
    if (Example == Class.end())
      return;
    Words Allowed;
    for (const TargetRegisterClass *Within : {&Class, TRI.getLargestLegalSuperClass(&Class, MF)})
      for (unsigned Member : *(Within ? Within : &Class))
        Allowed << PartOf(Member);
    Out.add(Tag::Part, (Words() << registerClass(&Class) << Index << physical(*Example)).list(Allowed.All));
  }

  unsigned maskWords() { return (TRI.getNumRegs() + 31) / 32; }

  uint32_t mask(const uint32_t *Bits) {
    if (!Bits)
      return Absent;
    auto [Entry, IsNew] = Masks.try_emplace({Bits, Bits + maskWords()}, Masks.size());
    if (IsNew)
      Out.add(Tag::Mask, Words().list(Entry->first));
    return Entry->second;
  }

  unsigned opcode(const MachineInstr &MI) {
    if (firstTime(SeenOpcodes, MI.getOpcode())) {
      auto Operands = MI.getDesc().operands();
      auto Address = find_if(Operands, [](auto &It) { return It.OperandType == MCOI::OPERAND_MEMORY; });
      Words Record;
      Record << MI.getOpcode() << (Address == Operands.end() ? Absent : Address - Operands.begin()) << accessBytes(MI);
      Out.add(Tag::Opcode, Record.wide(MI.getDesc().TSFlags).text(TII.getName(MI.getOpcode())));
    }
    return MI.getOpcode();
  }

private:
  Wire &Out;
  std::vector<bool> SeenRegisters, SeenClasses, SeenOpcodes;
  DenseSet<uint64_t> SeenParts;
  std::map<std::vector<uint32_t>, unsigned> Masks;
  std::unique_ptr<MCInstPrinter> IntelSyntax;

  static bool firstTime(std::vector<bool> &Seen, unsigned Index) {
    bool Before = Seen[Index];
    Seen[Index] = true;
    return !Before;
  }
  static uint32_t known(unsigned Bits) { return Bits >= 0x7fff ? Absent : Bits; }
  unsigned sizeOf(const TargetRegisterClass &Class) { return TRI.getRegSizeInBits(Class); }

  // How many bytes of memory an instruction touches, which x86's Intel syntax spells out. The
  // memory operand of a folded instruction has the size of the slot instead. 0 if it is not known.
  unsigned accessBytes(const MachineInstr &MI) {
    const MCInstrDesc &Desc = MI.getDesc();
    // SystemZ keeps it in these bits of its own flags.
    if (MI.getMF()->getTarget().getTargetTriple().getArch() == Triple::systemz)
      return Desc.TSFlags >> 5 & 31;
    if (!IntelSyntax || MI.isPseudo() || Desc.isVariadic() || !(Desc.mayLoad() || Desc.mayStore()))
      return 0;
    MCInst Inst;
    Inst.setOpcode(MI.getOpcode());
    for (const MachineOperand &MO : MI.explicit_operands())
      if (MO.isReg() && MO.getReg().isVirtual()) {
        const TargetRegisterClass *Class = MI.getMF()->getRegInfo().getRegClassOrNull(MO.getReg());
        if (!Class)
          return 0;
        Inst.addOperand(MCOperand::createReg(*Class->begin()));
      } else if (MO.isReg() || MO.isFI()) {
        Inst.addOperand(MCOperand::createReg(MO.isReg() ? MO.getReg().id() : 0));
      } else {
        Inst.addOperand(MCOperand::createImm(MO.isImm() ? MO.getImm() : 0));
      }
#if LLVM_VERSION_MAJOR >= 20
    if (!IntelSyntax->getMnemonic(Inst).second)
#else
    if (!IntelSyntax->getMnemonic(&Inst).second)
#endif
      return 0;
    std::string Printed;
    raw_string_ostream Stream(Printed);
    IntelSyntax->printInst(&Inst, 0, "", Subtarget, Stream);
    static const std::pair<const char *, unsigned> Sizes[] = {
        {"zmmword ptr", 64}, {"ymmword ptr", 32}, {"xmmword ptr", 16}, {"tbyte ptr", 10},
        {"qword ptr", 8},    {"dword ptr", 4},    {"word ptr", 2},     {"byte ptr", 1}};
    for (auto [Phrase, Bytes] : Sizes)
      if (Stream.str().find(Phrase) != std::string::npos)
        return Bytes;
    return 0;
  }
};

} // namespace regproof
