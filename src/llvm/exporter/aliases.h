// Finds the memory accesses whose order a scheduler has changed, and which of those cannot overlap.
//
// The answers come from the accesses themselves, which a scheduler leaves as they were, and never
// from the scheduler's graph of dependences.
#pragma once

#include "wire.h"

#include "llvm/Analysis/AliasAnalysis.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/CodeGen/MachineFrameInfo.h"
#include "llvm/CodeGen/MachineFunction.h"
#include "llvm/CodeGen/PseudoSourceValue.h"

namespace regproof {

// A load or a store, with its origin.
using Access = std::pair<MachineInstr *, uint32_t>;

// The distinct objects that an instruction may touch. None if they are not all known.
inline SmallVector<const void *, 4> objectsOf(const MachineInstr &MI) {
  SmallVector<const void *, 4> Objects;
  for (const MachineMemOperand *Operand : MI.memoperands()) {
    SmallVector<Value *, 4> Values;
    const MachineFrameInfo &Frame = MI.getMF()->getFrameInfo();
    // The arguments of a tail call overlap those of its caller.
    if (const PseudoSourceValue *Pseudo = Operand->getPseudoValue(); Pseudo && !Pseudo->isAliased(&Frame) && !Frame.hasTailCall())
      Objects.push_back(Pseudo);
    else if (Operand->getValue() && getUnderlyingObjectsForCodeGen(Operand->getValue(), Values) && !Values.empty())
      Objects.append(Values.begin(), Values.end());
    else
      return {};
  }
  return Objects;
}

inline bool areDisjoint(const MachineInstr &A, const MachineInstr &B, AAResults &Aliases) {
  auto OfA = objectsOf(A), OfB = objectsOf(B);
  if (!OfA.empty() && !OfB.empty() && none_of(OfA, [&](const void *It) { return is_contained(OfB, It); }))
    return true;
  return !A.mayAlias(&Aliases, B, /*UseTBAA=*/true) || !B.mayAlias(&Aliases, A, /*UseTBAA=*/true);
}

// The origins of each such pair, the one that was earlier first.
inline Words disjointPairs(ArrayRef<Access> Before, ArrayRef<Access> After, AAResults &Aliases) {
  DenseMap<uint32_t, size_t> Positions;
  for (size_t Index = 0; Index < Before.size(); ++Index)
    Positions[Before[Index].second] = Index;
  Words Pairs;
  // An insertion sort back into the old order meets each pair that has changed places.
  std::vector<Access> Sorted;
  for (const Access &Late : After) {
    if (!Positions.count(Late.second))
      continue;
    auto Place = Sorted.end();
    for (; Place != Sorted.begin() && Positions[Place[-1].second] > Positions[Late.second]; --Place)
      if (const Access &Early = Place[-1]; (Early.first->mayStore() || Late.first->mayStore()) && areDisjoint(*Late.first, *Early.first, Aliases))
        Pairs << Late.second << Early.second;
    Sorted.insert(Place, Late);
  }
  return Pairs;
}

} // namespace regproof
