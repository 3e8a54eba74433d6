// Collects llc's pipeline, and runs it with a probe after each step that is to be judged.
//
// A step is one pass, or an allocator with the rewriter that follows it.
#pragma once

#include "snapshots.h"

#include "llvm/CodeGen/MachineFunctionPass.h"
#include "llvm/CodeGen/Passes.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/PassInfo.h"
#include "llvm/PassRegistry.h"

namespace regproof {

// After an error, such as running out of registers, LLVM goes on with any code.
inline bool Failed;

inline bool fail(const Twine &Message) {
  errs() << "error: " << Message << "\n";
  return false;
}

struct Probe : MachineFunctionPass {
  static inline char ID;
  Snapshots &Output;
  Words Passes;
  bool IsFirst = false, IsLast = false, AsksAliases = false, NeedsConvention = false, PrecedesExpansion = false;

  Probe(Snapshots &Output, Words Passes) : MachineFunctionPass(ID), Output(Output), Passes(std::move(Passes)) {}
  StringRef getPassName() const override { return "Export facts"; }
  void getAnalysisUsage(AnalysisUsage &Usage) const override {
    if (AsksAliases)
      Usage.addRequired<AAResultsWrapperPass>();
    Usage.setPreservesAll();
    MachineFunctionPass::getAnalysisUsage(Usage);
  }
  const LiveIntervals *intervals() {
#if LLVM_VERSION_MAJOR >= 19
    auto *Wrapper = getAnalysisIfAvailable<LiveIntervalsWrapperPass>();
    return Wrapper ? &Wrapper->getLIS() : nullptr;
#else
    return getAnalysisIfAvailable<LiveIntervals>();
#endif
  }
  bool runOnMachineFunction(MachineFunction &MF) override {
    if (Failed)
      return false;
    if (IsFirst)
      Output.startFunction(MF);
    Output.take(MF, Passes, intervals(), AsksAliases ? &getAnalysis<AAResultsWrapperPass>().getAAResults() : nullptr);
    if (NeedsConvention)
      Output.describeConvention(MF);
    if (PrecedesExpansion)
      Output.watchExpansions(MF);
    if (IsLast)
      Output.endFunction();
    return false;
  }
};

class Pipeline : public legacy::PassManagerBase {
public:
  // What the user has said of the pipeline's ends, and of the passes to judge.
  struct Choice {
    bool StartsInMir, NamesEveryPass;
    ArrayRef<std::string> Picked;
  };

  void add(Pass *P) override { Passes.push_back(P); }

  bool run(Module &M, Snapshots &Output, Choice Chosen) {
    std::vector<Step> Steps = steps(Chosen);
    if (Steps.empty())
      return fail(Chosen.Picked.empty() ? "no pass runs on machine code with this target and these flags"
                                        : "none of the passes that --passes names runs with this target and these flags");
    legacy::PassManager Manager;
    size_t Next = 0;
    auto RunUpTo = [&](size_t End) {
      for (; Next < End; ++Next)
        Manager.add(Passes[Next]);
    };
    Probe *Latest = nullptr;
    bool HasConvention = false;
    for (const Step &It : Steps) {
      if (bool IsFirst = &It == &Steps.front(); IsFirst || any_of(seq(Next, It.Begin), [&](size_t At) { return transforms(At); })) {
        auto *Start = new Probe(Output, Words() << 0);
        Start->IsFirst = IsFirst;
        RunUpTo(It.Begin);
        Manager.add(Latest = Start);
      }
      bool Expands = name(It.End - 1).contains_insensitive("pseudo"), MakesFrame = name(It.End - 1) == "prologepilog";
      Latest->PrecedesExpansion = Expands;
      auto *End = Latest = new Probe(Output, It.Names);
      End->NeedsConvention = MakesFrame || (Expands && !HasConvention);
      HasConvention |= End->NeedsConvention;
      End->IsLast = &It == &Steps.back();
      End->AsksAliases = It.Schedules;
      RunUpTo(It.End);
      Manager.add(End);
    }
    // Later passes bear on nothing that is judged, unless they tell callers which registers a function uses.
    for (size_t Index = Next; Index < Passes.size(); ++Index)
      if (title(Index).contains("Register Usage Information Collector") || (Index == Next && verifies(Index)))
        RunUpTo(Index + 1);
    for (Pass *Unused : drop_begin(Passes, Next))
      if (Unused->getAsImmutablePass())
        Manager.add(Unused);
      else
        delete Unused;
    Manager.add(createFreeMachineFunctionPass());
    Manager.run(M);
    return !Failed;
  }

private:
  struct Step {
    size_t Begin, End;
    Words Names;
    bool Schedules;
  };
  std::vector<Pass *> Passes;

  const PassInfo *info(size_t Index) { return PassRegistry::getPassRegistry()->getPassInfo(Passes[Index]->getPassID()); }
  StringRef title(size_t Index) { return Passes[Index]->getPassName(); }
  // As -run-pass spells it, if it can.
  StringRef name(size_t Index) { return info(Index) ? info(Index)->getPassArgument() : title(Index); }
  bool allocates(size_t Index) { return title(Index).contains("Register Allocator") && !rewrites(Index); }
  bool rewrites(size_t Index) { return name(Index) == "virtregrewriter" || name(Index) == "regallocfast"; }
  bool verifies(size_t Index) { return name(Index) == "machineverifier"; }
  bool prints(size_t Index) {
    return title(Index).contains("Assembly Printer") || name(Index) == "mir-printer" || title(Index) == "Free MachineFunction";
  }
  bool transforms(size_t Index) {
    return !Passes[Index]->getAsImmutablePass() && !(info(Index) && info(Index)->isAnalysis()) && !verifies(Index) &&
           name(Index) != "machineinstr-printer";
  }

  template <typename Test> size_t first(size_t Index, Test Holds) {
    while (Index < Passes.size() && !Holds(Index))
      ++Index;
    return Index;
  }
  size_t find(StringRef Name) { return first(0, [&](size_t At) { return name(At) == Name; }); }
  size_t nextTransform(size_t Index) { return first(Index, [&](size_t At) { return transforms(At); }); }

  // From PHI elimination to the expansion of pseudos, unless the user has named other ends or passes.
  std::pair<size_t, size_t> range(Choice Chosen) {
    size_t Selected = find("finalize-isel"), Phis = find("phi-node-elimination"), Pseudos = find("postrapseudos");
    size_t None = Passes.size(), Begin = Selected < None ? Selected + 1 : Chosen.StartsInMir ? nextTransform(0) : Phis;
    if (Phis < None && !Chosen.StartsInMir && Chosen.Picked.empty())
      Begin = Phis;
    if (Chosen.NamesEveryPass)
      Begin = nextTransform(0);
    // A pass over the whole module would come between the steps of a function.
    size_t End = first(Begin, [&](size_t At) { return prints(At) || (transforms(At) && Passes[At]->getPassKind() == PT_Module); });
    if (Pseudos < End && !Chosen.NamesEveryPass && find("mir-printer") == None && Chosen.Picked.empty()) {
      size_t Next = nextTransform(Pseudos + 1);
      End = Next < End && name(Next).contains("pseudo") ? Next + 1 : Pseudos + 1;
    }
    return {Begin, End};
  }

  std::vector<Step> steps(Choice Chosen) {
    auto [Begin, End] = range(Chosen);
    // A pipeline that stops after the allocator has not yet written its choices into the code.
    bool IsPending = false;
    for (size_t Index = Begin; Index < End; ++Index)
      IsPending = allocates(Index) || (IsPending && !rewrites(Index));
    if (IsPending)
      Passes.insert(Passes.begin() + End++, createVirtRegRewriter(/*ClearVirtRegs=*/false));
    std::vector<Step> Steps;
    // The allocator whose choices the next rewriter applies. It shares the blame, whatever runs between.
    size_t Allocator = End;
    for (size_t Index = nextTransform(Begin); Index < End; Index = nextTransform(Index + 1)) {
      size_t Start = Index, Next = nextTransform(Index + 1);
      if (allocates(Index)) {
        Allocator = Index;
        if (Next < End && rewrites(Next))
          Index = Next;
      }
      SmallVector<size_t, 2> Members = {Index};
      if (rewrites(Index) && Allocator < End)
        Members.insert(Members.begin(), std::exchange(Allocator, End));
      Words Names;
      Names << Members.size();
      for (size_t Member : Members)
        Names.text(name(Member)).text(title(Member));
      // Slot colouring relies on what only the allocator's input shows.
      bool IsNeeded = rewrites(Index) && is_contained(Chosen.Picked, "stack-slot-coloring");
      // Where shrink-wrapping has put the prologue shows only once there is one.
      IsNeeded |= name(Index) == "prologepilog" && is_contained(Chosen.Picked, "shrink-wrap");
      if (Chosen.Picked.empty() || IsNeeded || any_of(Members, [&](size_t At) { return is_contained(Chosen.Picked, name(At)); }))
        Steps.push_back({Start, Index + 1, Names, name(Index).contains_insensitive("sched")});
    }
    return Steps;
  }
};

} // namespace regproof
