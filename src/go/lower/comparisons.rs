//! x86's comparisons with memory, which `flagalloc` splits in order to repeat them.
//!
//! Each means a load, which is an event, and then a pure comparison, whether it is split or not.

use super::Lowering;
use crate::go::facts::{Meaning, SsaValue};
use regproof_verify::pair::Place;

/// The name of a comparison with memory, such as `CMPLconstloadidx4`.
struct Name<'a> {
    letter: &'a str,
    width: u32,
    has_constant: bool,
    /// Such as `idx4`, or nothing.
    addressing: &'a str,
}

impl<'a> Name<'a> {
    fn of(opcode: &'a str) -> Option<Self> {
        let (letter, rest) = opcode.strip_prefix("CMP")?.split_at_checked(1)?;
        let (operand, addressing) = rest.split_once("load")?;
        let width = 8 << "BWLQ".find(letter)?;
        let has_constant = operand == "const";
        (has_constant || operand.is_empty()).then_some(Self {
            letter,
            width,
            has_constant,
            addressing,
        })
    }
}

impl Lowering<'_> {
    /// False, with nothing lowered, unless `value` is such a comparison.
    pub(super) fn load_and_compare(
        &mut self,
        value: &SsaValue,
        flags: &[Place],
        inputs: &[Place],
    ) -> bool {
        let function = self.step.function;
        let whole = function.meaning(function.form(value));
        let name = Name::of(whole.opcode).filter(|_| function.machine.is_x86());
        let Some(Name { letter, width, has_constant, addressing }) = name else { return false };
        let (address, other) =
            inputs.split_at(inputs.len().saturating_sub(usize::from(!has_constant)));
        // The constant is in the high half of `AuxInt`, and the offset in the low.
        let offset = if has_constant { (whole.aux_int as i32).into() } else { whole.aux_int };
        let unused = 64 - width.min(32);
        let constant = (whole.aux_int >> 32) << unused >> unused;

        let opcode = &format!("MOV{letter}load{addressing}");
        let load = self.pair.effect(&Meaning { opcode, aux_int: offset, ..whole }.to_string());
        let loaded = self.pair.variable(width);
        self.pair.event(load, &[loaded], address);

        let tests = whole.aux_int >> 32 == 0 && function.machine.architecture == "amd64";
        let (opcode, aux_int, inputs) = match (has_constant, tests) {
            (false, _) => (&format!("CMP{letter}"), 0, [&[loaded], other].concat()),
            (true, true) => (&format!("TEST{letter}"), 0, vec![loaded, loaded]),
            (true, false) => (&format!("CMP{letter}const"), constant, vec![loaded]),
        };
        let comparison = Meaning { opcode, aux_int, aux: "", variable: None };
        let comparison = self.pair.pure(&comparison.to_string());
        self.pair.apply(comparison, flags, &inputs);
        true
    }
}
