//! One instruction as IR: arithmetic where LLVM has it, and otherwise empty inline assembly with
//! the same constraints.

use super::Translation;
use super::extras::Extra;
use super::targets::Type;
use super::values::IrValue;
use regproof_verify::{Inst, Known, Location, Opcode, Operand, VirtualOperand};

/// What an assembly statement returns: its name and type, and the type of each result.
pub(super) struct Results(String, Vec<Type>);

impl Translation<'_> {
    pub(super) fn inst(&mut self, inst: &Inst) {
        if let Some((extra, mut dice)) = Extra::of(inst) {
            return self.extra(extra, &mut dice);
        }
        if self.arithmetic(inst).is_some() {
            return;
        }
        if matches!(inst.opcode.name(), "call" | "invoke") {
            self.line("  call void @callee()".into());
        }
        if inst.operands().any(|it| it.as_virtual().is_some()) || !inst.clobbers.is_empty() {
            let results = self.assembly(inst, None);
            self.take_results(inst, &results);
        }
    }

    /// None if `inst` is for inline assembly.
    fn arithmetic(&mut self, inst: &Inst) -> Option<()> {
        let types: Option<Vec<Type>> =
            inst.results.iter().map(|it| Some(self.operand_type(it.as_virtual()?))).collect();
        let (types, has_vregs) = (types?, inst.inputs.iter().any(|it| it.as_virtual().is_some()));
        let of = *types.first()?;
        let is_float = matches!(of, Type::Float | Type::Double);
        let values = match &inst.opcode {
            Opcode::Known(Known::Copy | Known::Imm) => {
                inst.inputs.iter().zip(types).map(|(it, of)| self.read_as(it, of)).collect()
            }
            Opcode::Known(Known::Swap) => {
                inst.inputs.iter().rev().zip(types).map(|(it, of)| self.read_as(it, of)).collect()
            }
            Opcode::Known(Known::Undef) => vec![IrValue { name: "undef".into(), of }],
            Opcode::Known(Known::Zext | Known::Extract) => vec![self.read_as(&inst.inputs[0], of)],
            Opcode::Known(
                known
                @ (Known::Add | Known::Sub | Known::Mul | Known::And | Known::Or | Known::Xor),
            ) => {
                let name = match known {
                    Known::Add | Known::Sub | Known::Mul if is_float => {
                        format!("f{}", known.name())
                    }
                    _ if is_float => return None,
                    _ => known.name().into(),
                };
                let [a, b] = [0, 1].map(|index| self.read_as(&inst.inputs[index], of));
                vec![self.emit(of, format!("{name} {a}, {}", b.name))]
            }
            Opcode::Pure(_) if !has_vregs && types.len() == 1 => {
                let address =
                    format!("getelementptr (i8, ptr @table, i64 {})", 64 * (self.names % 32));
                vec![self.emit(of, format!("load {of}, ptr {address}, !invariant.load !{{}}"))]
            }
            _ => return None,
        };
        inst.results.iter().zip(values).for_each(|(result, value)| self.write(result, value));
        Some(())
    }

    /// The constraint of `operand`, and the register that it is fixed to if LLVM can name that.
    fn constraint(&self, operand: &VirtualOperand) -> (String, Option<Location>) {
        let (target, of) = (self.target, self.operand_type(operand));
        let fixed = operand
            .constraints
            .fixed
            .filter(|at| at.width() == of.width() && operand.bits.is_none());
        let named = fixed.and_then(|at| self.register(target[target.as_whole(at)?].name()));
        let class = &target[operand.constraints.class.unwrap_or(self.function[operand.vreg].class)];
        named.map_or_else(
            || (self.class(class.name(), class.width()).1.into(), None),
            |name| (name, fixed),
        )
    }

    /// A register to leave for `operand`, if `inst` clobbers its whole class. To LLVM a clobber
    /// is early, so no allocation of that would be right.
    fn spared(&self, inst: &Inst, operand: &VirtualOperand) -> Option<Location> {
        let class = operand.constraints.class.unwrap_or(self.function[operand.vreg].class);
        let members = || self.target.allocatable(class).map(|it| self.target.whole(it));
        let is_clobbered = |at| inst.clobbers.iter().any(|&it| self.target.overwrites(it, at));
        members()
            .next()
            .filter(|_| self.constraint(operand).1.is_none() && members().all(is_clobbered))
    }

    /// With `labels`, an asm goto.
    pub(super) fn assembly(&mut self, inst: &Inst, labels: Option<&[String]>) -> Results {
        let (mut constraints, mut types, mut fixed) = (Vec::new(), Vec::new(), Vec::new());
        let results = inst.results.iter().filter_map(Operand::as_virtual);
        for result in results.clone() {
            let (constraint, at) = self.constraint(result);
            let is_early = result.constraints.early && result.constraints.tied.is_none();
            constraints.push(format!("={}{constraint}", if is_early { "&" } else { "" }));
            types.push(self.operand_type(result));
            fixed.extend(at);
        }
        let mut arguments = Vec::new();
        for (index, operand) in inst.inputs.iter().enumerate() {
            let Some(input) = operand.as_virtual() else { continue };
            let tied =
                results.clone().position(|it| it.constraints.tied.map(usize::from) == Some(index));
            let (constraint, at) = self.constraint(input);
            // LLVM leaves it to the author not to ask for one register twice.
            if tied.is_none()
                && at.is_some_and(|at| fixed.iter().any(|&other| self.target.overwrites(other, at)))
            {
                continue;
            }
            fixed.extend(at);
            let of = tied.map_or(self.operand_type(input), |result| types[result]);
            let mut value = self.read_as(operand, of);
            // LLVM 22 may never end folding what it knows of a tuple into its fixed registers.
            if self.description.is_kernel && of.width() > 32 && at.is_some() && tied.is_none() {
                let bank = if constraint.starts_with("{s") { "s" } else { "v" };
                value = self.emit(of, format!("call {of} asm \"\", \"={bank},0\"({value})"));
            }
            constraints.push(tied.map_or(constraint, |result| result.to_string()));
            arguments.push(value.to_string());
        }
        let indirect = labels.map_or(&[][..], |labels| &labels[1..]);
        constraints.extend(indirect.iter().map(|_| "!i".into()));
        fixed.extend(inst.operands().filter_map(|it| self.spared(inst, it.as_virtual()?)));
        let is_free = |at: &&Location| {
            !fixed.iter().any(|&other| {
                self.target.overwrites(**at, other) || self.target.overwrites(other, **at)
            })
        };
        let apart = inst.clobbers.iter().enumerate().filter(|&(index, &at)| {
            !inst.clobbers[..index].iter().any(|&other| self.target.overwrites(other, at))
        });
        let clobbered = apart
            .map(|(_, at)| at)
            .filter(is_free)
            .filter_map(|at| self.register(self.target[at.register()?].name()));
        constraints.extend(clobbered.map(|name| format!("~{name}")));

        let listed: Vec<String> = types.iter().map(Type::to_string).collect();
        self.names += 1;
        let (name, returned) = (
            format!("%t{}", self.names),
            match &listed[..] {
                [] => "void".into(),
                [only] => only.clone(),
                _ => format!("{{ {} }}", listed.join(", ")),
            },
        );
        let assigned = if types.is_empty() { String::new() } else { format!("{name} = ") };
        let call = format!(
            "{returned} asm sideeffect \"\", \"{}\"({})",
            constraints.join(","),
            arguments.join(", ")
        );
        let indirect: Vec<String> =
            indirect.iter().map(|label| format!("label %{label}")).collect();
        self.line(match labels {
            Some(labels) => format!(
                "  {assigned}callbr {call} to label %{} [{}]",
                labels[0],
                indirect.join(", ")
            ),
            None => format!("  {assigned}call {call}"),
        });
        Results(if types.len() > 1 { format!("{returned} {name}") } else { name }, types)
    }

    pub(super) fn take_results(&mut self, inst: &Inst, Results(all, types): &Results) {
        let results = inst.results.iter().filter(|it| it.as_virtual().is_some());
        for (index, (result, &of)) in results.zip(types).enumerate() {
            let value = match types.len() {
                1 => IrValue { name: all.clone(), of },
                _ => self.emit(of, format!("extractvalue {all}, {index}")),
            };
            self.write(result, value);
        }
    }
}
