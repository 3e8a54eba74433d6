//! What makes a frame sound, so that each object and each saved register has storage of its own.
//!
//! Invariant: a rule holds only if it does for every value of vscale, and of the stack pointer on entry.

use super::Subject;
use super::effect::{Effect, Extent};
use super::flow::{Event, Inserted, Kind, Trace};
use super::layout::{Layout, Object};
use super::tables::Exit;
use super::value::{AbstractValue, Bounds, Symbol};
use crate::llvm::facts::{Attributes, Inst};
use crate::llvm::lower::Unsupported;
use crate::llvm::rules::Breach;
use crate::llvm::targets::Row;
use regproof_verify::pair::Side;

/// See the fields of the same names in [`super::Plain`].
pub(super) struct Findings {
    pub(super) breach: Option<Breach>,
    pub(super) doubt: Option<String>,
    pub(super) gap: Option<String>,
}

type Finding = Option<(&'static str, String)>;

struct Rules<'a, 's> {
    subject: &'s Subject<'a>,
    trace: &'s Trace<'a>,
    layout: &'s Layout<'a>,
    bounds: &'s Bounds,
    /// For each symbol and each multiple of vscale: the objects there, the lowest first.
    columns: Vec<Vec<&'s Object<'a>>>,
}

pub(super) fn check(
    subject: &Subject,
    trace: &Trace,
    layout: &Layout,
) -> Result<Findings, Unsupported> {
    let mut sorted: Vec<&Object> = layout.objects.iter().collect();
    let key = |it: &Object| it.extent.address.exact().map(|it| (it.base(), it.scalable, it.bytes));
    sorted.sort_by_key(|it| key(it));
    let column = |it: &Object| {
        key(it).map(|(base, scalable, _)| (base, scalable, it.extent.size.scalable, it.index < 0))
    };
    let columns = sorted.chunk_by(|a, b| column(a) == column(b)).map(<[_]>::to_vec).collect();
    let rules = Rules { subject, trace, layout, bounds: &trace.bounds, columns };
    trace.events().try_for_each(|event| rules.has_meaning(event))?;
    let breach = |inst: &Inst, (rule, cause)| Breach { origin: inst.origin, rule, cause };
    let of_events = || trace.events().find_map(|it| Some(breach(it.inst, rules.event(it)?)));
    let of_objects = rules.objects().map(|(inst, finding)| breach(inst, finding));
    let gap = trace
        .events()
        .find(|it| matches!(it.kind, Kind::Indirect(_)) && rules.released(it).is_some());
    let gap =
        gap.map(|it| subject.about(Side::After, it.inst, "may reach an object after the epilogue"));
    Ok(Findings { breach: of_objects.or_else(of_events), doubt: rules.doubt(), gap })
}

fn name(index: i32) -> String {
    if index < 0 { format!("%fixed-stack[{index}]") } else { format!("%stack.{index}") }
}

impl<'a, 's> Rules<'a, 's> {
    fn has_meaning(&self, event: &Event) -> Result<(), Unsupported> {
        let is_lost = |it: &Effect| matches!(it, Effect::Store(_, extent) if !extent.address.may_be_in_frame());
        let remark = match &event.kind {
            Kind::Inserted(it) if it.effects.iter().any(is_lost) => "stores outside the frame",
            Kind::Exit(old) if self.at_exit(old).is_none() => "leaves in a way that has no meaning",
            &Kind::Object { index, start, .. } if self.is_copied_return_address(index, start) => {
                "reads a copy of the return address"
            }
            _ => return Ok(()),
        };
        Err(Unsupported(self.subject.about(Side::After, event.inst, remark)))
    }

    /// Where x86 realigns the stack before it saves anything, it pushes the return address again.
    fn is_copied_return_address(&self, index: i32, start: AbstractValue) -> bool {
        let is_written = |event: &Event| {
            let is_there =
                |it: &Effect| matches!(it, Effect::Store(_, extent) if extent.address == start);
            matches!(&event.kind, Kind::Inserted(it) if it.effects.iter().any(is_there))
        };
        self.subject.abi.return_address > 0
            && index < 0
            && self.layout.start(index).map(AbstractValue::from) == Some(Symbol::Stack.into())
            && start.has(|it| matches!(it, Symbol::Aligned(_)))
            && self.trace.events().any(is_written)
    }

    fn at_exit(&self, inst: &Inst) -> Option<i64> {
        let Subject { function, before: snapshot, convention, table, .. } = *self.subject;
        (table.at_exit)(&Exit { function, snapshot, convention, inst })
    }

    fn doubt(&self) -> Option<String> {
        let (subject, convention) = (self.subject, self.subject.convention);
        let opaque =
            self.trace.events().find(|it| matches!(&it.kind, Kind::Inserted(it) if it.is_opaque));
        let opaque =
            opaque.map(|it| subject.about(Side::After, it.inst, "is new, and is given no meaning"));
        let is_forbidden = |inst: &&Inst| {
            let mut results = inst.defined();
            matches!(inst.opcode.row, Row::InlineAsm | Row::AsmGoto)
                && results.any(|reg| {
                    convention.unclobberable.iter().any(|&it| subject.machine.overlap(it, reg))
                })
        };
        let code = subject.function.code(subject.after).map(|it| it.1);
        let forbidden =
            code.take_while(|_| !convention.unclobberable.is_empty()).find(is_forbidden);
        let forbidden = forbidden.map(|it| {
            subject.about(Side::After, it, "clobbers a register that LLVM forbids it to")
        });
        let bytes: i64 =
            self.layout.objects.iter().map(|it| it.extent.size.bytes).fold(0, i64::saturating_add);
        let reason = match convention.attributes {
            _ if bytes >> (8 * convention.pointer_bytes - 1).min(62) > 0 => {
                Some("its frame takes half of all addresses")
            }
            it if it.contains(Attributes::NAKED) => {
                Some("the function is naked, and its code is its author's")
            }
            it if it.contains(Attributes::NO_RETURN)
                && self.trace.events().any(|it| matches!(it.kind, Kind::Exit(_))) =>
            {
                Some("the function returns, and is said not to")
            }
            // The pseudo lists the frame pointer as lost, though the longjmp restores it.
            _ if subject
                .function
                .code(subject.after)
                .any(|it| it.1.opcode.name.contains("sjlj_setjmp")) =>
            {
                Some("`__builtin_setjmp` has no meaning for the frame")
            }
            it if it.contains(Attributes::WINDOWS | Attributes::TAKES_FRAME_ADDRESS) => {
                Some("the frame address of Windows has no meaning")
            }
            _ => None,
        };
        opaque.or(forbidden).or(reason.map(Into::into))
    }

    fn are_apart(&self, a: Extent, b: Extent) -> bool {
        self.bounds.is_at_most(a.end(), b.address) || self.bounds.is_at_most(b.end(), a.address)
    }

    /// An object that is not certain to be apart from the extent.
    fn overlapping(
        &self,
        extent: Extent,
        is_other: impl Fn(&Object) -> bool,
    ) -> Option<&'s Object<'a>> {
        self.columns.iter().find_map(|column| {
            // Fixed objects may overlap each other, so their ends are in no order.
            let is_below = |it: &&Object| {
                it.index >= 0 && self.bounds.is_at_most(it.extent.end(), extent.address)
            };
            let near = column[column.partition_point(is_below)..].iter().copied();
            let mut near =
                near.take_while(|it| !self.bounds.is_at_most(extent.end(), it.extent.address));
            near.find(|it| is_other(it) && !self.are_apart(it.extent, extent))
        })
    }

    /// An object that is not certain to lie at or above the address.
    fn below(&self, limit: AbstractValue) -> Option<&'s Object<'a>> {
        let mut lowest = self.columns.iter().map(|it| it[0]);
        lowest.find(|it| !self.bounds.is_at_most(limit, it.extent.address))
    }

    fn objects(&self) -> Option<(&'a Inst, (&'static str, String))> {
        let neighbours = self.columns.iter().flat_map(|it| it.array_windows());
        let mut neighbours =
            neighbours.filter(|[a, b]| a.index >= 0 && !self.are_apart(a.extent, b.extent));
        let overlap = |a: &Object, b: &Object| {
            let [at, other] = [a, b].map(|it| it.extent.address);
            (
                "frame-overlap",
                format!("{}, at {at}, overlaps {}, at {other}", name(a.index), name(b.index)),
            )
        };
        if let Some([a, b]) = neighbours.next() {
            return Some((b.shown_by, overlap(b, a)));
        }
        self.layout.objects.iter().filter(|it| it.index >= 0).find_map(|object| {
            let (name, Extent { address, .. }) = (name(object.index), object.extent);
            let finding = if !self.bounds.is_at_most(
                object.extent.end(),
                AbstractValue::from(Symbol::Stack) + self.subject.abi.home_area,
            ) {
                ("frame-overlap", format!("{name}, at {address}, reaches into the caller's frame"))
            } else if self.bounds.alignment(address) < object.alignment {
                (
                    "alignment",
                    format!("{name}, at {address}, is not aligned to {} bytes", object.alignment),
                )
            } else {
                overlap(object, self.overlapping(object.extent, |it| it.index != object.index)?)
            };
            Some((object.shown_by, finding))
        })
    }

    /// An object that the stack pointer has left unprotected, since the first use of one.
    fn released(&self, event: &Event) -> Option<&'s Object<'a>> {
        self.below(event.ceiling? - self.subject.abi.red_zone)
    }

    fn event(&self, event: &Event) -> Finding {
        let (sp, convention) = (event.sp, self.subject.convention);
        match event.kind {
            Kind::Inserted(ref inserted) => self.inserted(event, inserted),
            Kind::Object { fits: false, .. } => {
                Some(("offset", "its offset cannot be encoded".into()))
            }
            Kind::Object { index, start, is_access: true, .. } => self.access(event, index, start),
            Kind::Overwrites(limit) => {
                let is_dynamic =
                    sp.has(|it| it == Symbol::Dynamic) && !self.subject.abi.allocas_leave_room;
                if is_dynamic && !self.bounds.is_at_most(limit, Symbol::Dynamic.into()) {
                    return Some((
                        "frame-overlap",
                        "its arguments overlap the latest alloca".into(),
                    ));
                }
                let object = self
                    .below(limit)
                    .filter(|_| event.ceiling.is_some())
                    .or(self.released(event))?;
                let (name, at) = (name(object.index), object.extent.address);
                Some((
                    "frame-overlap",
                    format!("it may overwrite all below {limit}, and {name} is at {at}"),
                ))
            }
            Kind::Call { are_arguments_in_place: false } => Some((
                "stack-pointer",
                "the stack pointer has moved since its arguments were stored".into(),
            )),
            Kind::Call { .. } => {
                (self.bounds.alignment(sp) < convention.stack_alignment).then(|| {
                    (
                        "alignment",
                        format!(
                            "the stack pointer is {sp}, and is not aligned to {} bytes",
                            convention.stack_alignment
                        ),
                    )
                })
            }
            Kind::RoomForCalls(room) => (room < convention.most_outgoing)
                .then(|| ("frame-overlap", "the alloca overlaps the arguments of calls".into())),
            Kind::Exit(old) => {
                let wanted = AbstractValue::from(Symbol::Stack) + self.at_exit(old)?;
                (sp != wanted).then(|| {
                    ("stack-pointer", format!("the stack pointer is {sp}, and must be {wanted}"))
                })
            }
            Kind::Reads(_, value)
                if convention.has(Attributes::TAKES_FRAME_ADDRESS)
                    && event.inst.opcode.row == Row::Copy =>
            {
                value
                    .static_address()
                    .is_none()
                    .then(|| ("address", "the frame pointer is not set".into()))
            }
            Kind::Indirect(true) => Some((
                "frame-overlap",
                format!(
                    "it reaches into the frame, and the epilogue has given up {}",
                    name(self.released(event)?.index)
                ),
            )),
            Kind::LoopsUntil(AbstractValue::AtMost(top, stride), limit) => {
                let distance = (AbstractValue::from(top) - limit).constant()?;
                (distance < 0 || !distance.unsigned_abs().is_multiple_of(stride)).then(|| {
                    ("stack-pointer", format!("its loop steps past {limit}, where it should end"))
                })
            }
            _ => None,
        }
    }

    fn access(&self, event: &Event, index: i32, start: AbstractValue) -> Finding {
        if start.exact().is_none_or(|it| Some(it) != self.layout.start(index)) {
            let cause = match (start.exact(), self.layout.start(index).map(AbstractValue::from)) {
                (Some(_), Some(right)) => {
                    format!("it has {} at {start}, and that is at {right}", name(index))
                }
                _ => format!(
                    "it reaches {} through a register that has no one address of the frame",
                    name(index)
                ),
            };
            return Some(("address", cause));
        }
        let highest = event.ceiling.filter(|_| index >= 0).unwrap_or(event.sp);
        (!self.bounds.is_at_most(highest - self.subject.abi.red_zone, start)).then(|| {
            (
                "frame-overlap",
                format!(
                    "{}, at {start}, lies below the stack pointer, which has been {highest}",
                    name(index)
                ),
            )
        })
    }

    fn inserted(&self, event: &Event, inserted: &Inserted) -> Finding {
        if !inserted.fits {
            return Some(("offset", "its immediate cannot be encoded".into()));
        }
        let abi = &self.subject.abi;
        let is_kept = |it: &Object| {
            event
                .ceiling
                .is_some_and(|top| !self.bounds.is_at_most(it.extent.end(), top - abi.red_zone))
        };
        inserted.effects.iter().find_map(|&effect| {
            if let Effect::Destroys(cause) = effect {
                return Some(("value", cause.into()));
            }
            if let Effect::Keyed(key) = effect {
                let first = self.first_key()?;
                let cause = || {
                    format!("the return address is signed at {first}, and authenticated at {key}")
                };
                return (first != key).then(|| ("stack-pointer", cause()));
            }
            if let Effect::Aligned(at, alignment) = effect {
                return (self.bounds.alignment(at) < alignment).then(|| {
                    ("alignment", format!("its address, {at}, is not aligned to {alignment} bytes"))
                });
            }
            let (extent, at) = effect.extent().map(|it| (it, it.address))?;
            let cause = match effect {
                Effect::Store(saved, _) => {
                    let is_dynamic = at.has(|it| it == Symbol::Dynamic);
                    let top = if is_dynamic {
                        Symbol::Dynamic.into()
                    } else {
                        AbstractValue::from(Symbol::Stack) + abi.home_area
                    };
                    let is_protected =
                        |sp: AbstractValue| self.bounds.is_at_most(sp - abi.red_zone, at);
                    let is_in_room = is_dynamic && abi.allocas_leave_room;
                    if !is_in_room && !self.bounds.is_at_most(extent.end(), top) {
                        format!("it writes at {at}, which is not the frame code's to use")
                    } else if saved.is_some()
                        && at.exact().is_some()
                        && !is_protected(event.sp)
                        && !is_protected(inserted.sp_after)
                    {
                        format!(
                            "it saves a register at {at}, below the stack pointer, which is {}",
                            event.sp
                        )
                    } else {
                        format!(
                            "it writes at {at}, over {}",
                            name(self.overlapping(extent, is_kept)?.index)
                        )
                    }
                }
                Effect::Load(..) if event.ceiling.is_some() => {
                    let object =
                        self.overlapping(extent, |_| true).filter(|_| self.is_saved(extent))?;
                    format!(
                        "it restores a register from {at}, which {} overlaps",
                        name(object.index)
                    )
                }
                _ => return None,
            };
            Some(("frame-overlap", cause))
        })
    }

    fn first_key(&self) -> Option<AbstractValue> {
        self.trace.events().find_map(|event| {
            let Kind::Inserted(inserted) = &event.kind else { return None };
            inserted
                .effects
                .iter()
                .find_map(|&it| if let Effect::Keyed(key) = it { Some(key) } else { None })
        })
    }

    fn is_saved(&self, extent: Extent) -> bool {
        let saves = |it: &Effect| matches!(*it, Effect::Store(Some(_), other) if other == extent);
        self.trace
            .events()
            .any(|it| matches!(&it.kind, Kind::Inserted(it) if it.effects.iter().any(saves)))
    }
}
