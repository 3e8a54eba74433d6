// Finds the forms that commuting gives an instruction, by asking the target to commute a clone.
//
// Commuting may change the opcode or an immediate, as for a conditional move or a fused
// multiply-add. Every form is described in terms of the least, so that all get one meaning.
#pragma once

#include "machine.h"

#include <set>

namespace regproof {

class Forms {
public:
  Forms(Wire &Out, Machine &Target) : Out(Out), Target(Target) {}

  // The function is as it was afterwards.
  void describe(MachineInstr &MI) {
    if (!MI.getDesc().isCommutable() || MI.isBundled() || MI.isTerminator() || Seen.count(keyOf(MI)))
      return;
    std::vector<Form> Found = {{cloneBeside(MI, MI), keyOf(MI), {}}};
    Symmetric.clear();
    for (unsigned Index = 0; Index < MI.getNumExplicitOperands(); ++Index)
      Found[0].Sources.push_back(Index);
    for (size_t Next = 0; Next < Found.size() && Next < MostForms; ++Next)
      for (unsigned Second = MI.getNumExplicitDefs(); Second < MI.getNumExplicitOperands(); ++Second)
        for (unsigned First = MI.getNumExplicitDefs(); First < Second; ++First)
          commute(Found, Next, First, Second, MI);
    const Form &Least = *std::min_element(Found.begin(), Found.end(), [](auto &A, auto &B) { return A.Key < B.Key; });
    for (const Form &It : Found)
      if (Seen.insert(It.Key).second)
        write(It, Least);
    for (const Form &It : Found)
      It.Clone->eraseFromParent();
  }

private:
  // Three inputs have six orders.
  static constexpr size_t MostForms = 6;
  // The opcode, and the position and value of each immediate.
  using Shape = std::pair<unsigned, SmallVector<std::pair<unsigned, int64_t>, 4>>;
  struct Form {
    MachineInstr *Clone;
    Shape Key;
    // For each operand, where the first form has it.
    std::vector<uint32_t> Sources;
  };

  Wire &Out;
  Machine &Target;
  std::set<Shape> Seen;
  // The operands of the first form that may change places with no other change.
  std::set<uint32_t> Symmetric;

  static Shape keyOf(const MachineInstr &MI) {
    Shape Key = {MI.getOpcode(), {}};
    for (unsigned Index = 0, Count = MI.getNumExplicitOperands(); Index < Count; ++Index)
      if (MI.getOperand(Index).isImm())
        Key.second.push_back({Index, MI.getOperand(Index).getImm()});
    return Key;
  }

  static MachineInstr *cloneBeside(MachineInstr &Model, MachineInstr &Place) {
    MachineInstr *Clone = Place.getMF()->CloneMachineInstr(&Model);
    Place.getParent()->insert(Place.getIterator(), Clone);
    return Clone;
  }

  void commute(std::vector<Form> &Found, size_t From, unsigned First, unsigned Second, MachineInstr &Place) {
    MachineInstr &Model = *Found[From].Clone;
    if (Second >= Model.getNumExplicitOperands() || !(Model.getOperand(First).isReg() || Model.getOperand(Second).isReg()) ||
        !Model.getDesc().isCommutable() || !Target.TII.findCommutedOpIndices(Model, First, Second))
      return;
    Form New = {cloneBeside(Model, Place), {}, Found[From].Sources};
    if (Target.TII.commuteInstruction(*New.Clone, /*NewMI=*/false, First, Second)) {
      New.Key = keyOf(*New.Clone);
      std::swap(New.Sources[First], New.Sources[Second]);
      New.Sources.resize(New.Clone->getNumExplicitOperands(), Absent);
      auto Same = find_if(Found, [&](const Form &It) { return It.Key == New.Key; });
      if (Same == Found.end())
        return Found.push_back(New);
      std::set<uint32_t> Moved;
      for (auto [Ours, Theirs] : zip(New.Sources, Same->Sources))
        if (Ours != Theirs)
          Moved.insert(Ours);
      if (Moved.size() == 2 && (Symmetric.empty() || any_of(Moved, [&](uint32_t It) { return Symmetric.count(It); })))
        Symmetric.merge(Moved);
    }
    New.Clone->eraseFromParent();
  }

  void write(const Form &From, const Form &Least) {
    Words Record;
    Record << Target.opcode(*From.Clone) << From.Key.second.size();
    for (auto [Index, Value] : From.Key.second)
      (Record << Index).wide(Value);
    Record << Target.opcode(*Least.Clone) << Symmetric.size();
    for (uint32_t Source : Symmetric)
      Record << find(Least.Sources, Source) - Least.Sources.begin();
    Record << Least.Sources.size();
    for (unsigned Index = 0; Index < Least.Sources.size(); ++Index)
      if (const MachineOperand &MO = Least.Clone->getOperand(Index); MO.isImm())
        (Record << Absent).wide(MO.getImm());
      else
        Record << find(From.Sources, Least.Sources[Index]) - From.Sources.begin();
    Out.add(Tag::Form, Record);
  }
};

} // namespace regproof
