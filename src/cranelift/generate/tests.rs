use super::*;
use crate::cranelift::{Algorithm, Format, Helper, Request, helper_program};

/// What Cranelift says of each function of `text` that it does not compile.
fn complaints(helper: &mut Helper, isa: Isa, text: &str) -> Vec<String> {
    let (format, algorithm, bytes) = (Format::Clif, Algorithm::SinglePass, text.as_bytes());
    let (request, mut said) =
        (Request { format, isa, algorithm, settings: &[], bytes }, Vec::new());
    let of_file = helper.compile(&request, |it| said.extend(it.trouble.map(|it| it.to_string())));
    said.extend(of_file.unwrap().map(|it| it.to_string()));
    said
}

/// An operation that a target lacks would waste each case that has it.
#[test]
fn every_target_lowers_each_operation_and_conversion_that_it_is_given() {
    let (mut helper, mut lacking) =
        (Helper::start(&helper_program().unwrap()).unwrap(), Vec::new());
    let (function, mut types) = (Function::new("f"), Vec::from(Type::USUAL));
    types.dedup();
    for settings in Isa::ALL.into_iter().flat_map(Settings::plain) {
        for &of in &types {
            let mut compile = |operations: &[operations::Operation]| {
                let mut this = Translation::new(&function, &settings);
                let params = [this.base, this.new_value(of), this.new_value(of)];
                this.returns.clear();
                this.start(0, &params);
                let mut results =
                    Vec::from_iter(types.iter().map(|&to| this.converted(params[1], to)));
                for &operation in operations {
                    let result = *results.push_mut(this.new_value(of));
                    this.operation(operation, result, &params[1..], 0);
                }
                this.keep_alive(&results);
                this.line("return".into());
                complaints(&mut helper, settings.isa, &this.finish(&params))
            };
            let all = operations::giving(of, &settings);
            if !compile(&all).is_empty() {
                let each = all.iter().flat_map(|&it| compile(&[it]).pop().map(|said| (it, said)));
                let target = settings.header();
                lacking.extend(each.map(|it| format!("{target}{of} {it:?}")));
            }
        }
    }
    assert!(lacking.is_empty(), "{}", lacking.join("\n"));
}

#[test]
fn an_instruction_keeps_its_operation_when_another_goes() {
    let clif = |body: &str| {
        let text = format!("target x86_64\nfn f(%a:gpr(rdi)) {{\nentry:\n{body}\nret\n}}");
        let function = &regproof_verify::parse(&text).unwrap().functions[0];
        let text = clif(function, &Settings::choose(Isa::X86_64, "f"));
        text.replace(|c: char| c.is_ascii_digit(), "")
    };
    let kept = "%c:gpr = op %a, %a\nop %c";
    let (whole, reduced) = (clif(&format!("%b:gpr = op %a\nop %b\n{kept}")), clif(kept));
    let body = reduced.rsplit_once(":\n").unwrap().1;
    assert!(
        body.contains(" = ") && whole.ends_with(body) && whole.len() > reduced.len(),
        "{whole}{reduced}"
    );
}
