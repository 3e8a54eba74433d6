//! Compiles the functions of Wasm modules with Wasmtime's translator and its default settings.

use crate::{Request, Result, compiling};
use arbitrary::Unstructured;
use wasmtime_environ::wasmparser::{Parser, Payload, Validator, WasmFeatures};
use wasmtime_environ::{
    Collector, Compiler, FuncKey, ModuleEnvironment, ModuleTypesBuilder, StaticModuleIndex,
    Tunables,
};

/// What Wasmtime sets unless it is told otherwise.
const SETTINGS: [&str; 6] = [
    "opt_level=speed",
    "enable_verifier=false",
    "enable_probestack",
    "probestack_strategy=inline",
    "enable_multi_ret_implicit_sret",
    "preserve_frame_pointers",
];

/// `wasm` is a module, or a component with modules in it.
pub(crate) fn compile(request: &Request, wasm: &[u8]) -> Result<()> {
    let mut tunables = Tunables::default_for_target(&request.triple)?;
    tunables.collector = Some(Collector::Copying);
    tunables.gc_heap_reservation = tunables.memory_reservation;
    tunables.gc_heap_guard_size = tunables.memory_guard_size;
    let mut builder = wasmtime_cranelift::builder(Some(request.triple.clone()))?;
    builder.set_tunables(tunables.clone())?;
    for setting in SETTINGS.iter().chain(request.settings) {
        match setting.split_once('=') {
            Some((name, value)) => builder.set(name, value)?,
            None => builder.enable(setting)?,
        }
    }
    builder.set("regalloc_algorithm", request.algorithm)?;
    let mut modules = Vec::new();
    if Parser::is_component(wasm) {
        for payload in Parser::new(0).parse_all(wasm) {
            if let Payload::ModuleSection { unchecked_range, .. } = payload? {
                modules.push(wasm.get(unchecked_range).ok_or("a module is cut short")?);
            }
        }
    } else {
        modules.push(wasm);
    }
    let compiler = builder.build()?;
    let mut numbered = (0..).map(StaticModuleIndex::from_u32).zip(modules);
    numbered.try_for_each(|(index, module)| compile_module(&*compiler, &tunables, index, module))
}

fn compile_module(
    compiler: &dyn Compiler,
    tunables: &Tunables,
    index: StaticModuleIndex,
    wasm: &[u8],
) -> Result<()> {
    let features = WasmFeatures::WASM3 | WasmFeatures::WIDE_ARITHMETIC;
    let (mut parser, mut validator) = (Parser::new(0), Validator::new_with_features(features));
    parser.set_features(features);
    let mut types = ModuleTypesBuilder::new(&validator);
    let environment = ModuleEnvironment::new(tunables, &mut validator, &mut types, index);
    let mut module = environment.translate(parser, wasm).map_err(|error| format!("{error:#}"))?;
    let stages = compiler.inlining_compiler().ok_or("Cranelift compiles in two stages")?;
    for (defined, input) in std::mem::take(&mut module.function_body_inputs) {
        let function = module.module.func_index(defined);
        let mut name = format!("wasm[{}]::function[{}]", index.as_u32(), function.as_u32());
        if let Some(own) = module.debuginfo.name_section.func_names.get(&function) {
            name += &format!("::{own}");
        }
        compiling(&name, "", || {
            let (key, body) = (FuncKey::DefinedWasmFunction(index, defined), input.body.clone());
            let clif = compiler.compile_function(&module, key, input, &types, &name);
            let mut clif = clif.map_err(|error| with_causes(&error))?;
            Ok(stages.finish_compiling(&mut clif, Some(body), &name)?)
        });
    }
    Ok(())
}

/// By itself, the outermost error says only which stage has failed.
fn with_causes(error: &dyn std::error::Error) -> String {
    let causes = std::iter::successors(Some(error), |it| it.source());
    causes.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}

/// The module that wasm-smith makes of a fuzzer's bytes.
pub(crate) fn generate(bytes: &[u8]) -> Result<Vec<u8>> {
    use wasm_smith::InstructionKind::*;
    let mut bytes = Unstructured::new(bytes);
    // A module has only some kinds of instruction, so that the rarer ones meet.
    let mut kinds = vec![NumericInt, Variable, MemoryInt];
    for kind in [Numeric, Vector, Reference, Parametric, Table, Memory, Control, Aggregate] {
        kinds.extend(bytes.ratio(3, 4)?.then_some(kind));
    }
    // Small limits on all else leave most of the bytes for code. A maximum counts the imports too.
    let config = wasm_smith::Config {
        allowed_instructions: wasm_smith::InstructionKinds::new(&kinds),
        disallow_traps: bytes.ratio(1, 3)?,
        gc_enabled: kinds.iter().any(|kind| matches!(kind, Aggregate)) && bytes.arbitrary()?,
        wide_arithmetic_enabled: true,
        max_imports: 2,
        min_types: 3,
        max_types: 12,
        min_funcs: 4,
        max_funcs: 6,
        min_memories: 1,
        max_memories: 3,
        min_globals: 2,
        max_globals: 6,
        max_tags: 3,
        max_exports: 0,
        max_data_segments: 1,
        max_element_segments: 1,
        max_elements: 2,
        max_instructions: 1000,
        ..Default::default()
    };
    let module = wasm_smith::Module::new(config, &mut bytes);
    Ok(module.map_err(|error| format!("wasm-smith made no module: {error}"))?.to_bytes())
}
