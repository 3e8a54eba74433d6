// Finds where the live intervals say that some lanes of a vreg are undefined.
//
// The coalescer erases an IMPLICIT_DEF of some lanes and notes that in the intervals alone. Later
// passes go by them, so they are part of the function: the pass that makes them is held to them.
#pragma once

#include "llvm/CodeGen/LiveIntervals.h"
#include "llvm/CodeGen/MachineRegisterInfo.h"
#include <map>

namespace regproof {
using namespace llvm;

class UndefinedLanes {
public:
  using Lanes = std::map<unsigned, LaneBitmask>;
  // By the instruction that they come before, and by the block that they end.
  DenseMap<const MachineInstr *, Lanes> Before;
  DenseMap<const MachineBasicBlock *, Lanes> AtEnd;

  UndefinedLanes() = default;
  UndefinedLanes(const MachineFunction &MF, const LiveIntervals &Intervals) {
    const MachineRegisterInfo &MRI = MF.getRegInfo();
    for (unsigned Index = 0; MRI.subRegLivenessEnabled() && Index < MRI.getNumVirtRegs(); ++Index) {
      Register Reg = Register::index2VirtReg(Index);
      if (MRI.reg_nodbg_empty(Reg) || !Intervals.hasInterval(Reg) || !Intervals.getInterval(Reg).hasSubRanges())
        continue;
      atReads(MRI, Intervals, Reg);
      for (const LiveInterval::SubRange &Range : Intervals.getInterval(Reg).subranges())
        onEdges(MF, Intervals, Reg, Range);
    }
  }

  // Sub-register indices of the class that share no lane, and have only some of these.
  static std::vector<unsigned> indices(const TargetRegisterInfo &TRI, const TargetRegisterClass *Class,
                                       LaneBitmask Lanes) {
    if ((Class->getLaneMask() & ~Lanes).none())
      return {0};
    std::vector<unsigned> Found;
    for (unsigned Narrowest : {32, 0})
      for (unsigned Index = 1; Index < TRI.getNumSubRegIndices() && Lanes.any(); ++Index)
        if ((TRI.getSubRegIndexLaneMask(Index) & ~Lanes).none() && TRI.getSubRegIdxSize(Index) >= Narrowest &&
            TRI.getSubClassWithSubReg(Class, Index) == Class) {
          Lanes &= ~TRI.getSubRegIndexLaneMask(Index);
          Found.push_back(Index);
        }
    return Found;
  }

private:
  void atReads(const MachineRegisterInfo &MRI, const LiveIntervals &Intervals, Register Reg) {
    for (const MachineOperand &MO : MRI.use_nodbg_operands(Reg)) {
      if (MO.isUndef() || MO.isInternalRead() || MO.getParent()->isBundle())
        continue;
      LaneBitmask Read = MO.getSubReg() ? MRI.getTargetRegisterInfo()->getSubRegIndexLaneMask(MO.getSubReg())
                                        : MRI.getMaxLaneMaskForVReg(Reg);
      SlotIndex At = Intervals.getInstructionIndex(*MO.getParent()).getBaseIndex();
      for (const LiveInterval::SubRange &Range : Intervals.getInterval(Reg).subranges())
        if (Range.liveAt(At))
          Read &= ~Range.LaneMask;
      if (Read.any())
        Before[MO.getParent()][Reg.id()] |= Read;
    }
  }

  // Lanes that are live into a block, but not out of one of its predecessors.
  void onEdges(const MachineFunction &MF, const LiveIntervals &Intervals, Register Reg,
               const LiveInterval::SubRange &Range) {
    for (const LiveRange::Segment &Segment : Range)
      for (MachineFunction::const_iterator Block = Intervals.getMBBFromIndex(Segment.start)->getIterator();
           Block != MF.end() && Intervals.getMBBStartIdx(&*Block) < Segment.end; ++Block) {
        if (Intervals.getMBBStartIdx(&*Block) < Segment.start)
          continue;
        for (const MachineBasicBlock *From : Block->predecessors()) {
          if (Intervals.isLiveOutOfMBB(Range, From))
            continue;
          auto Branch = From->getFirstTerminator();
          if (Branch == From->end())
            AtEnd[From][Reg.id()] |= Range.LaneMask;
          else if (!Range.liveAt(Intervals.getInstructionIndex(*Branch).getBaseIndex()))
            Before[&*Branch][Reg.id()] |= Range.LaneMask;
        }
      }
  }
};

} // namespace regproof
