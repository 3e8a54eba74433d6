// Notes which pseudo each new instruction stands for, while a pass expands pseudos.
//
// Such a pass goes through a block in order, puts code beside a pseudo, and then removes the pseudo.
// This is a hint: no verdict trusts it.
#pragma once

#include "instructions.h"

namespace regproof {

class Expansions : MachineFunction::Delegate {
public:
  Expansions(MachineFunction &MF, Instructions &Code) : MF(MF), Code(Code) { MF.setDelegate(this); }

  // Stops listening. It gives the origin of each new instruction, and then that of its pseudo.
  Words finish() {
    MF.resetDelegate(this);
    Words Pairs;
    for (auto [MI, Pseudo] : Pseudos)
      if (uint32_t Origin = Code.originOf(*MI))
        Pairs << Origin << Pseudo;
    return Pairs;
  }

private:
  MachineFunction &MF;
  Instructions &Code;
  DenseMap<const MachineInstr *, uint32_t> Pseudos;

  void MF_HandleInsertion(MachineInstr &) override {}
  void MF_HandleRemoval(MachineInstr &MI) override {
    uint32_t Pseudo = Code.originOf(MI) ? Code.originOf(MI) : Pseudos.lookup(&MI);
    Pseudos.erase(&MI);
    auto Claim = [&](const MachineInstr *New) {
      return Pseudo && New && !Code.originOf(*New) && Pseudos.try_emplace(New, Pseudo).second;
    };
    for (const MachineInstr *New = MI.getPrevNode(); Claim(New);)
      New = New->getPrevNode();
    for (const MachineInstr *New = MI.getNextNode(); Claim(New);)
      New = New->getNextNode();
  }
};

} // namespace regproof
