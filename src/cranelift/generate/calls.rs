//! Calls of every kind, with more arguments and results than a case has, so that some go on the stack.

use super::types::{ClifValue, Type};
use super::{Isa, Translation, in_brackets, listed, pick};
use rand::Rng;

pub(super) fn signature(params: &[Type], returns: &[Type], convention: &str) -> String {
    let arrow = if returns.is_empty() { "" } else { " -> " };
    format!("({}){arrow}{} {convention}", listed(params), listed(returns))
}

impl Translation<'_> {
    /// The types of `values`, and sometimes several more like them, in their midst.
    fn widened(&mut self, values: &[ClifValue]) -> Vec<Type> {
        let mut types: Vec<Type> = values.iter().map(|value| value.of).collect();
        for _ in 0..pick(&mut self.dice, &[0, 0, 0, 1, 3, 9]) {
            let of = pick(&mut self.dice, &self.settings.types);
            types.insert(self.dice.random_range(0..=types.len() as u32) as usize, of);
        }
        types
    }

    /// Declares a callee. Gives what follows `call` in an instruction's name, the callee with its
    /// arguments, and its signature's name.
    fn callee(
        &mut self,
        inputs: &[ClifValue],
        returns: &[Type],
        convention: &str,
    ) -> (&'static str, String, String) {
        let (params, number) = (self.widened(inputs), self.declarations.len());
        let args = listed(self.operands(inputs, &params));
        let name = format!("sig{number}");
        self.declarations.push(format!("    {name} = {}", signature(&params, returns, convention)));
        if self.dice.random_ratio(1, 3) {
            let address = self.operand(inputs, 0, Type::I64);
            return ("_indirect", format!("{address}({args})"), name);
        }
        let distance = pick(&mut self.dice, &["", "colocated "]);
        self.declarations.push(format!("    fn{number} = {distance}%g{number} {name}"));
        ("", format!("fn{number}({args})"), name)
    }

    pub(super) fn tail_call(&mut self, inputs: &[ClifValue]) {
        let callee = self.callee(inputs, &self.returns.clone(), "tail");
        self.line(format!("return_{}", plain_call(callee)));
    }

    pub(super) fn call(&mut self, results: &[ClifValue], inputs: &[ClifValue]) {
        let may_throw = self.dice.random_ratio(1, 3);
        let other = match self.settings.isa {
            Isa::X86_64 if !may_throw => "windows_fastcall",
            Isa::Aarch64 => "apple_aarch64",
            _ => "tail",
        };
        let mut convention = pick(&mut self.dice, &["system_v", "system_v", "tail", other]);
        let returns = self.widened(results);
        if returns.is_empty() && self.dice.random_ratio(1, 4) {
            convention = "preserve_all";
        }
        let callee = self.callee(inputs, &returns, convention);
        if may_throw {
            return self.try_call(callee, &returns, results, inputs);
        }
        let mut unnamed = results.iter().copied().peekable();
        let names = returns
            .iter()
            .map(|&of| unnamed.next_if(|it| it.of == of).unwrap_or_else(|| self.new_value(of)));
        let names = listed(names.collect::<Vec<_>>());
        self.line(format!(
            "{names}{}{}",
            if returns.is_empty() { "" } else { " = " },
            plain_call(callee)
        ));
    }

    /// The results are the parameters of the next block. Handlers go there too, or trap.
    fn try_call(
        &mut self,
        (suffix, call, signature): (&str, String, String),
        returns: &[Type],
        results: &[ClifValue],
        inputs: &[ClifValue],
    ) {
        let (next, elsewhere) = (self.new_block(), self.new_block());
        let normal = self.landing(next, results, ("ret", returns), inputs);
        let (mut handlers, mut goes_elsewhere) = (Vec::new(), false);
        if self.dice.random_ratio(1, 4) {
            handlers.push(format!("context {}", self.operand(inputs, 1, Type::I64)));
        }
        for &tag in
            pick(&mut self.dice, &[&[][..], &["default"], &["tag0"], &["tag0", "tag1", "default"]])
        {
            let rejoins = self.dice.random_ratio(1, 2);
            let handler = match rejoins {
                true => self.landing(next, results, ("exn", &[Type::I64; 2]), inputs),
                false => format!("block{elsewhere}(exn{})", pick(&mut self.dice, &[0, 1])),
            };
            goes_elsewhere |= !rejoins;
            handlers.push(format!("{tag}: {handler}"));
        }
        self.line(format!(
            "try_call{suffix} {call}, {signature}, {normal}, [{}]",
            listed(handlers)
        ));
        if goes_elsewhere {
            let thrown = self.new_value(Type::I64);
            self.start(elsewhere, &[thrown]);
            self.keep_alive(&[&[thrown], inputs].concat());
            self.line("trap user2".into());
        }
        self.start(next, results);
    }

    /// An edge to `block`. Each parameter gets any value of its type that the call gives, or else an input.
    fn landing(
        &mut self,
        block: usize,
        params: &[ClifValue],
        (prefix, given): (&str, &[Type]),
        inputs: &[ClifValue],
    ) -> String {
        let args = params.iter().enumerate().map(|(index, param)| {
            let fitting: Vec<usize> =
                (0..given.len()).filter(|&it| given[it] == param.of).collect();
            match fitting.is_empty() || self.dice.random_ratio(1, 8) {
                true => self.operand(inputs, index, param.of).to_string(),
                false => format!("{prefix}{}", pick(&mut self.dice, &fitting)),
            }
        });
        format!("block{block}{}", in_brackets(args.collect::<Vec<_>>()))
    }
}

fn plain_call((suffix, call, signature): (&str, String, String)) -> String {
    if suffix.is_empty() {
        format!("call {call}")
    } else {
        format!("call{suffix} {signature}, {call}")
    }
}
