// Generates code as llc does, with llc's flags, and writes down each function after each pass that
// changes it. It builds against LLVM 14 to 22.
//
// Standard input has a request for each module: `p` and a path, or `t` and the module itself, each
// after its length and a space. The facts of each end with a record of its status.

#include "pipeline.h"

#include "llvm/Analysis/TargetLibraryInfo.h"
#include "llvm/CodeGen/CommandFlags.h"
#include "llvm/CodeGen/LinkAllCodegenComponents.h"
#include "llvm/CodeGen/MIRParser/MIRParser.h"
#include "llvm/CodeGen/MachineModuleInfo.h"
#include "llvm/CodeGen/TargetPassConfig.h"
#include "llvm/IR/DiagnosticInfo.h"
#include "llvm/IR/DiagnosticPrinter.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/Verifier.h"
#include "llvm/IRReader/IRReader.h"
#include "llvm/InitializePasses.h"
#include "llvm/Support/InitLLVM.h"
#include "llvm/Support/Signals.h"
#include "llvm/Support/SourceMgr.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetLoweringObjectFile.h"
#if LLVM_VERSION_MAJOR >= 16
#include "llvm/Bitcode/BitcodeReader.h"
#endif
#if LLVM_VERSION_MAJOR >= 22
#include "llvm/Analysis/RuntimeLibcallInfo.h"
#endif

using namespace regproof;

namespace {

codegen::RegisterCodeGenFlags CodeGenFlags;
cl::opt<char> OptLevel("O", cl::Prefix, cl::ZeroOrMore, cl::init('2'));
cl::opt<std::string> TripleFlag("mtriple", cl::ZeroOrMore);
cl::opt<std::string> Language("x");
cl::list<std::string> RunPasses("run-pass", cl::CommaSeparated, cl::ZeroOrMore);
cl::list<std::string> Picked("regproof-passes", cl::CommaSeparated, cl::ZeroOrMore);
cl::opt<bool> ModulesAreAlike("regproof-modules-are-alike");
cl::opt<bool> NoVerify("disable-verify");
cl::opt<bool> NoLibraryCalls("disable-simplify-libcalls");

// Takes those of llc's flags that only concern its output. Some versions have them in the library.
void acceptOutputFlags() {
  for (const char *Name : {"o", "I", "split-dwarf-file", "split-dwarf-output", "binutils-version",
                           "pass-remarks-output", "pass-remarks-filter", "pass-remarks-format"})
    if (!cl::getRegisteredOptions().count(Name))
      new cl::list<std::string>(StringRef(Name), cl::ZeroOrMore);
  for (const char *Name : {"asm-verbose", "no-integrated-as", "preserve-as-comments", "show-mc-encoding",
                           "dwarf-directory", "compile-twice", "discard-value-names", "try-experimental-debuginfo-iterators"})
    if (!cl::getRegisteredOptions().count(Name))
      new cl::opt<bool>(StringRef(Name), cl::ZeroOrMore);
}

Wire Out;
Snapshots Output(Out);

struct Diagnostics : DiagnosticHandler {
  bool handleDiagnostics(const DiagnosticInfo &Info) override {
    if (Info.getSeverity() == DS_Remark)
      return true;
    Failed |= Info.getSeverity() == DS_Error;
    DiagnosticPrinterRawOStream Printer(errs());
    errs() << LLVMContext::getDiagnosticMessagePrefix(Info.getSeverity()) << ": ";
    Info.print(Printer);
    errs() << "\n";
    return true;
  }
};

#if LLVM_VERSION_MAJOR >= 20
using Generator = TargetMachine;
#else
using Generator = LLVMTargetMachine;
#endif

// By triple. A machine remembers what its first module asked for, such as a code model or an ABI.
std::map<std::string, std::unique_ptr<Generator>> Machines;

// Null, once the cause is printed, if this LLVM has no such target.
Generator *machineFor(StringRef ModuleTriple) {
  std::string Name = TripleFlag.empty() ? ModuleTriple.str() : Triple::normalize(TripleFlag);
  if (Machines.count(Name))
    return Machines[Name].get();
  Triple TT(Name.empty() ? LLVM_DEFAULT_TARGET_TRIPLE : Name);
  std::string Error;
  const Target *Found = TargetRegistry::lookupTarget(codegen::getMArch(), TT, Error);
  if (!Found)
    return fail(Error), nullptr;
  TargetOptions Options = codegen::InitTargetOptionsFromCodeGenFlags(TT);
#if LLVM_VERSION_MAJOR >= 18
  auto Level = static_cast<CodeGenOptLevel>(OptLevel - '0');
#else
  auto Level = static_cast<CodeGenOpt::Level>(OptLevel - '0');
#endif
#if LLVM_VERSION_MAJOR >= 21
  const Triple &Named = TT;
#else
  const std::string &Named = TT.getTriple();
#endif
  Machines[Name].reset(static_cast<Generator *>(
      Found->createTargetMachine(Named, codegen::getCPUStr(), codegen::getFeaturesStr(), Options,
                                 codegen::getExplicitRelocModel(), codegen::getExplicitCodeModel(), Level)));
  return Machines[Name].get();
}

bool addNamedPasses(Pipeline &Passes, Generator &TM, MachineModuleInfoWrapperPass *Info) {
  TargetPassConfig *Config = TM.createPassConfig(Passes);
  Config->setDisableVerify(NoVerify);
  Passes.add(Config);
  Passes.add(Info);
  for (const std::string &Name : RunPasses) {
    if (Name == "none")
      continue;
    const PassInfo *Named = PassRegistry::getPassRegistry()->getPassInfo(Name);
    if (!Named || !Named->getNormalCtor())
      return fail("run-pass " + Name + " is not registered");
    Passes.add(Named->getNormalCtor()());
    Config->addMachinePostPasses("After " + Name);
  }
  Config->setInitialized();
  return true;
}

bool compile(std::unique_ptr<MemoryBuffer> Input) {
  LLVMContext Context;
  Context.setDiagnosticHandler(std::make_unique<Diagnostics>());
  // The target's data layout must be there while the file is parsed.
  Generator *TM = nullptr;
  auto Layout = [&](StringRef ModuleTriple, auto...) {
    if (!(TM = machineFor(ModuleTriple)))
      exit(1);
    return TM->createDataLayout().getStringRepresentation();
  };
  auto SetAttributes = [](Function &F) {
    codegen::setFunctionAttributes(codegen::getCPUStr(), codegen::getFeaturesStr(), F);
  };
  SMDiagnostic Error;
  std::unique_ptr<MIRParser> Mir;
  std::unique_ptr<Module> M;
  if (Language == "mir" || (Language.empty() && Input->getBufferIdentifier().take_back(4) == ".mir")) {
    if (!(Mir = createMIRParser(std::move(Input), Context, SetAttributes)) || !(M = Mir->parseIRModule(Layout)))
      return false;
  } else {
#if LLVM_VERSION_MAJOR >= 16
    M = parseIR(*Input, Error, Context, ParserCallbacks(Layout));
#else
    M = parseIR(*Input, Error, Context, Layout);
#endif
  }
  if (!M)
    return Error.print(nullptr, errs()), false;
  if (!TM)
    M->setDataLayout(Layout(Triple(M->getTargetTriple()).str()));
#if LLVM_VERSION_MAJOR >= 21
  M->setTargetTriple(TM->getTargetTriple());
#else
  M->setTargetTriple(TM->getTargetTriple().str());
#endif
#if LLVM_VERSION_MAJOR >= 15
  if (M->getCodeModel() && !codegen::getExplicitCodeModel())
    TM->setCodeModel(*M->getCodeModel());
#endif
#if LLVM_VERSION_MAJOR >= 18
  if (auto Threshold = codegen::getExplicitLargeDataThreshold())
    TM->setLargeDataThreshold(*Threshold);
#endif
  if (!NoVerify && verifyModule(*M, &errs()))
    return fail("the input module is broken");
  for (Function &F : *M)
    SetAttributes(F);

  Pipeline Passes;
  TargetLibraryInfoImpl Library(TM->getTargetTriple());
  if (NoLibraryCalls)
    Library.disableAllFunctions();
  Passes.add(new TargetLibraryInfoWrapperPass(Library));
#if LLVM_VERSION_MAJOR >= 22
  const TargetOptions &Options = TM->Options;
  Passes.add(new RuntimeLibraryInfoWrapper(TM->getTargetTriple(), Options.ExceptionModel, Options.FloatABIType,
                                           Options.EABIVersion, Options.MCOptions.ABIName, Options.VecLib));
#endif
  auto *Info = new MachineModuleInfoWrapperPass(TM);
  raw_null_ostream Nowhere;
  if (RunPasses.empty()) {
    if (TM->addPassesToEmitFile(Passes, Nowhere, nullptr, codegen::getFileType(), NoVerify, Info))
      return fail("the target cannot generate this type of file");
  } else if (!Mir) {
    return fail("run-pass is for .mir files only");
  } else if (!addNamedPasses(Passes, *TM, Info)) {
    return false;
  }
  TM->getObjFileLowering()->Initialize(Info->getMMI().getContext(), *TM);
  return !(Mir && Mir->parseMachineFunctions(*M, Info->getMMI())) &&
         Passes.run(*M, Output, {Mir != nullptr, !RunPasses.empty(), Picked});
}

} // namespace

int main(int Count, char **Arguments) {
  InitLLVM Lifetime(Count, Arguments);
  InitializeAllTargets();
  InitializeAllTargetMCs();
  InitializeAllAsmPrinters();
  InitializeAllAsmParsers();
  PassRegistry &Registry = *PassRegistry::getPassRegistry();
  for (auto Initialize : {initializeCore, initializeCodeGen, initializeScalarOpts, initializeVectorization,
                          initializeTransformUtils, initializeAnalysis, initializeTarget})
    Initialize(Registry);
  acceptOutputFlags();
  cl::ParseCommandLineOptions(Count, Arguments, "llc's flags\n");
  if (OptLevel < '0' || OptLevel > '3')
    return fail("invalid optimization level"), 1;
  for (const std::string &Name : Picked)
    if (!Registry.getPassInfo(Name))
      return fail("--passes names " + Name + ", and this LLVM has no such pass"), 1;
  // A pass that crashes may do so because of a fault in an earlier one, which can still be shown.
  sys::AddSignalHandler([](void *) { Out.flush(); }, nullptr);
  atexit([] { Out.flush(); });

  char Kind;
  for (size_t Length; scanf("%zu %c", &Length, &Kind) == 2;) {
    std::string Bytes(Length, 0);
    if (fread(Bytes.data(), 1, Length, stdin) != Length)
      return 1;
    Failed = false;
    Output.startModule();
    if (!ModulesAreAlike)
      Machines.clear();
    auto Input = Kind == 't' ? MemoryBuffer::getMemBufferCopy(Bytes, "-") : MemoryBuffer::getFile(Bytes);
    bool Compiled = Input ? compile(std::move(*Input)) : fail(Bytes + ": " + Input.getError().message());
    errs().flush();
    Out.add(Tag::Done, Words() << Compiled);
    Out.flush();
  }
}
