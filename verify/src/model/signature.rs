//! What makes two pure opaque instructions the same operation.

use super::{Constant, Function, Inst, Opcode, Operand};
use crate::Target;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Signature<'a> {
    name: &'a str,
    /// The width of each input. A constant has none: it is part of the operation.
    inputs: Vec<(Option<u32>, Option<&'a Constant>)>,
    pub(crate) results: Vec<u32>,
}

impl<'a> Signature<'a> {
    /// None unless `inst` is pure and opaque.
    pub(crate) fn of(target: &Target, function: &Function, inst: &'a Inst) -> Option<Self> {
        let Opcode::Pure(name) = &inst.opcode else { return None };
        let width = |operand: &Operand| function.operand_width(target, operand);
        Some(Self {
            name,
            inputs: inst.inputs.iter().map(|input| (width(input), input.as_constant())).collect(),
            results: inst.first_results().iter().filter_map(width).collect(),
        })
    }
}
