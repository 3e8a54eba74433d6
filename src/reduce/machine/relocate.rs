//! Finds the registers and classes that a function names, and moves it to a smaller target.

use super::Sketch;
use regproof_verify::{ClassId, Function, Location, Operand, PReg, Target};

/// A use that a function has for a part of its target.
pub(super) enum TargetUse {
    Class(ClassId),
    /// It has an operand or a parameter there.
    Needed(PReg),
    /// It clobbers, preserves or reserves the register or has a root there, and need not if that is gone.
    Listed(PReg),
}

pub(super) fn mentions(function: &Function) -> Vec<TargetUse> {
    let mut mentions = Vec::new();
    map_mentions(&mut function.clone(), &mut |mention| {
        let index = mention.index();
        mentions.push(mention);
        Some(index)
    });
    mentions
}

impl TargetUse {
    fn index(&self) -> usize {
        match *self {
            Self::Class(class) => class.index(),
            Self::Needed(reg) | Self::Listed(reg) => reg.index(),
        }
    }
}

/// Renumbers `function` for `target`, which is what is left of `sketch`. None if that lacks
/// something that it needs.
pub(super) fn relocate(sketch: &Sketch, target: &Target, function: &mut Function) -> Option<()> {
    function.limits.retain_mut(|limit| {
        let class = &sketch.classes[limit.class.index()];
        if class.members.iter().all(|reg| sketch.registers[reg.index()].index.is_none()) {
            // The limit counts positions, and those have moved.
            let beyond = sketch.original.beyond_limit(*limit).filter(|&reg| sketch.keeps(reg));
            limit.count = u32::try_from(class.members.len() - beyond.count()).unwrap_or(u32::MAX);
        }
        !class.dropped
    });
    map_mentions(function, &mut |mention| match mention {
        TargetUse::Class(class) => {
            let class = Some(&sketch.classes[class.index()]).filter(|class| !class.dropped)?;
            target.class_named(&class.name).map(ClassId::index)
        }
        TargetUse::Needed(reg) | TargetUse::Listed(reg) => {
            let reg = Some(&sketch.registers[reg.index()]).filter(|reg| !reg.dropped)?;
            target.register_named(&reg.name).map(PReg::index)
        }
    })
}

/// Gives the new number of a register or class, or None if it is gone.
type Numbering<'a> = dyn FnMut(TargetUse) -> Option<usize> + 'a;

fn map_register(reg: &mut PReg, kind: fn(PReg) -> TargetUse, map: &mut Numbering) -> Option<()> {
    map(kind(*reg)).map(|index| *reg = PReg::new(index))
}

fn map_class(class: &mut ClassId, map: &mut Numbering) -> Option<()> {
    map(TargetUse::Class(*class)).map(|index| *class = ClassId::new(index))
}

fn map_location(at: &mut Location, kind: fn(PReg) -> TargetUse, map: &mut Numbering) -> Option<()> {
    if let Some(reg) = at.register() {
        *at = Location::in_register(PReg::new(map(kind(reg))?), at.bits())?;
    } else if let Some((base, displacement)) = at.address() {
        *at = Location::based(PReg::new(map(kind(base))?), displacement, at.width())?;
    }
    Some(())
}

fn map_mentions(function: &mut Function, map: &mut Numbering) -> Option<()> {
    use TargetUse::{Listed, Needed};
    function.preserves.retain_mut(|reg| map_register(reg, Listed, map).is_some());
    function.reserved.retain_mut(|location| map_location(location, Listed, map).is_some());
    function.stable.retain_mut(|reg| map_register(reg, Listed, map).is_some());
    function.mask.iter_mut().try_for_each(|reg| map_register(reg, Needed, map))?;
    function.limits.iter_mut().try_for_each(|limit| map_class(&mut limit.class, map))?;
    function.params.iter_mut().try_for_each(|it| map_location(&mut it.location, Needed, map))?;
    for vreg in &mut function.vregs {
        map_class(&mut vreg.class, map)?;
        vreg.pinned.iter_mut().try_for_each(|reg| map_register(reg, Needed, map))?;
    }
    for inst in function.insts_mut() {
        inst.clobbers.retain_mut(|location| map_location(location, Listed, map).is_some());
        inst.roots.retain_mut(|location| map_location(location, Listed, map).is_some());
        // The roots are done, and every other location is needed.
        let roots = std::mem::take(&mut inst.roots);
        inst.locations_mut().try_for_each(|at| map_location(at, Needed, map))?;
        inst.roots = roots;
        for operand in inst.operands_mut() {
            match operand {
                Operand::Physical(reg) => map_register(reg, Needed, map)?,
                Operand::Virtual(operand) => {
                    let constraints = &mut operand.constraints;
                    constraints
                        .fixed
                        .iter_mut()
                        .try_for_each(|at| map_location(at, Needed, map))?;
                    constraints.class.iter_mut().try_for_each(|class| map_class(class, map))?;
                }
                _ => {}
            }
        }
    }
    Some(())
}
