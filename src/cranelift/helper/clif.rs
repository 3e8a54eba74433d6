//! Compiles a CLIF file with the settings that it names.

use crate::{Request, Result, compiling};
use cranelift_codegen::isa::{self, OwnedTargetIsa};
use cranelift_codegen::settings::{self, Configurable, Flags, SetError, SettingKind};
use cranelift_codegen::{CodegenError, Context};
use cranelift_reader::{IsaSpec, ParseOptions, parse_test};
use target_lexicon::Triple;

pub(crate) fn compile(request: &Request, text: &str) -> Result<()> {
    let file = parse_test(text, ParseOptions::default())?;
    let (flags, named) = match &file.isa_spec {
        IsaSpec::None(flags) => (flags, &[][..]),
        IsaSpec::Some(isas) => (isas[0].flags(), &isas[..]),
    };
    let fits = |triple: &Triple| {
        std::mem::discriminant(&triple.architecture)
            == std::mem::discriminant(&request.triple.architecture)
    };
    let own = named.iter().filter(|isa| fits(isa.triple()));
    let mut isas = own
        .map(|isa| configured(request, isa::Builder::from_target_isa(&**isa), isa.flags()))
        .collect::<Result<Vec<_>>>()?;
    if isas.is_empty() {
        isas.push(configured(request, isa::lookup(request.triple.clone())?, flags)?);
    }
    for (index, isa) in isas.iter().enumerate() {
        let variant = if isas.len() > 1 { format!("#{}", index + 1) } else { String::new() };
        for (function, _) in &file.functions {
            compiling(&function.name.to_string(), &variant, || {
                let mut context = Context::for_function(function.clone());
                match context.compile(&**isa, &mut Default::default()).map_err(|it| it.inner) {
                    Ok(_) => Ok(()),
                    Err(CodegenError::Verifier(errors)) => Err(errors.to_string().into()),
                    Err(error) => Err(error.into()),
                }
            });
        }
    }
    Ok(())
}

/// The target, with the request's settings over the file's.
fn configured(request: &Request, mut isa: isa::Builder, flags: &Flags) -> Result<OwnedTargetIsa> {
    let mut shared = settings::builder();
    for flag in flags.iter().filter(|flag| flag.kind() != SettingKind::Preset) {
        shared.set(flag.name, &flag.value_string())?;
    }
    for setting in request.settings {
        match apply(&mut shared, setting) {
            Err(SetError::BadName(_)) => apply(&mut isa, setting)?,
            other => other?,
        }
    }
    shared.set("regalloc_algorithm", request.algorithm)?;
    Ok(isa.finish(Flags::new(shared))?)
}

fn apply(builder: &mut impl Configurable, setting: &str) -> settings::SetResult<()> {
    match setting.split_once('=') {
        Some((name, value)) => builder.set(name, value),
        None => builder.enable(setting),
    }
}
