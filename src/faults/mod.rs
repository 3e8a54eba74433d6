//! Planted faults: mistakes that allocators really make, to show that a campaign would find them.
//!
//! A fault wraps one of our allocators and changes what that is told or what it returns, or has
//! its core make a mistake.
//!
//! Invariants: a fault makes its one mistake wherever the occasion arises, whether or not it does
//! harm there; it never asks a judge; and its listing is of the function that it was given.

mod catalogue;
mod clauses;
mod code;
mod edges;
mod graft;
mod input;
mod jit;
mod lanes;
mod machine;
mod moves;
mod operands;
mod remat;
mod slots;

use crate::allocate::{CoreFault, ours_with};
use crate::subject::Kind;
use crate::terminal::unknown_name;
use crate::{Allocator, Features, Refusal, Stats};
pub(crate) use catalogue::FAULTS;
use regproof_verify::{Function, Target, parse_target, validate};
use std::sync::{Arc, Mutex, PoisonError};

/// What a fault's name is preceded by, as the name of an allocator.
pub(crate) const PREFIX: &str = "faulty:";

type Rewrite = fn(&Target, &mut Function);

/// How a mistake is made.
#[derive(Clone, Copy)]
enum Mistake {
    /// The allocator overlooks something about the function.
    Input(Rewrite),
    /// It overlooks something about the machine: each line of the description is rewritten.
    Machine(fn(&Target, &str) -> String),
    /// A later step of it goes wrong.
    Output(Rewrite),
    /// The first, and then the second.
    Both(Rewrite, Rewrite),
    /// Its core goes wrong, which the check of the core's contract turns into a refusal.
    Core(CoreFault),
    /// It panics on such a function.
    Panic(fn(&Function) -> bool),
    /// It never returns from such a function.
    Hang(fn(&Function) -> bool),
}

/// One planted fault.
pub(crate) struct Fault {
    pub(crate) name: &'static str,
    /// The mistake, in a line.
    pub(crate) summary: &'static str,
    /// The name of the allocator that makes it.
    host: &'static str,
    mistake: Mistake,
}

impl Fault {
    /// The allocator that has it, as it is without it.
    pub(crate) fn host(&self) -> Option<Box<dyn Allocator>> {
        self.host_with(None)
    }

    fn host_with(&self, fault: Option<CoreFault>) -> Option<Box<dyn Allocator>> {
        ours_with(fault).into_iter().find(|host| host.name() == self.host)
    }

    /// The kind of finding that it leads to.
    pub(crate) fn kind(&self) -> Kind {
        match self.mistake {
            Mistake::Core(_) => Kind::Refused,
            Mistake::Panic(_) => Kind::Panic,
            Mistake::Hang(_) => Kind::Hang,
            _ => Kind::Wrong,
        }
    }
}

/// The fault of this name, with or without [`PREFIX`], or an error that lists them all.
pub(crate) fn find(name: &str) -> anyhow::Result<&'static Fault> {
    let name = name.strip_prefix(PREFIX).unwrap_or(name);
    let found = FAULTS.iter().find(|fault| fault.name == name);
    found.ok_or_else(|| unknown_name("fault", name, FAULTS.iter().map(|fault| fault.name)))
}

/// The allocator that has the fault of this name, which is given without [`PREFIX`].
pub(crate) fn named(name: &str) -> Option<Box<dyn Allocator>> {
    let fault = FAULTS.iter().find(|fault| fault.name == name)?;
    let host = match fault.mistake {
        Mistake::Core(planted) => fault.host_with(Some(planted))?,
        _ => fault.host()?,
    };
    let name = format!("{PREFIX}{name}");
    Some(Box::new(Faulty { name, mistake: fault.mistake, host, misread: Mutex::default() }))
}

struct Faulty {
    name: String,
    mistake: Mistake,
    host: Box<dyn Allocator>,
    /// The latest misread description and its target. Reducing a case asks for one many times.
    misread: Mutex<Option<(String, Arc<Target>)>>,
}

impl Faulty {
    /// Allocates what `doctor` makes of `function`, and passes that off as a listing of `function`.
    fn allocate_doctored(
        &self,
        target: &Target,
        function: &Function,
        doctor: Rewrite,
        stats: &mut Stats,
    ) -> Result<Function, Refusal> {
        let mut doctored = function.clone();
        doctor(target, &mut doctored);
        // A vreg that the change leaves unused is an error only if it has a place in a file.
        doctored.vregs.iter_mut().for_each(|vreg| vreg.pos = Default::default());
        let listing = validate(target, &doctored).ok();
        match listing.and_then(|()| self.host.allocate(target, &doctored, stats).ok()) {
            Some(listing) => Ok(graft::onto(function, listing)),
            None => self.host.allocate(target, function, stats),
        }
    }

    /// The target with each line rewritten, if that changes it and it still makes sense.
    fn misread(
        &self,
        target: &Target,
        rewrite: fn(&Target, &str) -> String,
    ) -> Option<Arc<Target>> {
        let truth = target.description();
        let text: String = truth.lines().map(|line| rewrite(target, line.trim()) + "\n").collect();
        if text.split_whitespace().eq(truth.split_whitespace()) {
            return None;
        }
        let mut latest = self.misread.lock().unwrap_or_else(PoisonError::into_inner);
        if latest.as_ref().is_none_or(|(known, _)| *known != text) {
            *latest = parse_target(&text).ok().map(|misread| (text, misread));
        }
        let (_, misread) = latest.as_ref()?;
        (misread.registers().len() == target.registers().len()).then(|| misread.clone())
    }
}

impl Allocator for Faulty {
    fn name(&self) -> &str {
        &self.name
    }

    fn features(&self) -> Features {
        self.host.features()
    }

    fn allocate(
        &self,
        target: &Target,
        function: &Function,
        stats: &mut Stats,
    ) -> Result<Function, Refusal> {
        let mut listing = match self.mistake {
            Mistake::Input(doctor) | Mistake::Both(doctor, _) => {
                self.allocate_doctored(target, function, doctor, stats)?
            }
            Mistake::Machine(rewrite) => {
                let misread = self.misread(target, rewrite);
                let listing = misread.and_then(|t| self.host.allocate(&t, function, stats).ok());
                listing.map_or_else(|| self.host.allocate(target, function, stats), Ok)?
            }
            Mistake::Panic(trips) if trips(function) => {
                panic!("planted fault: no register is left for a fixed input")
            }
            // Parked, so that the thread which a campaign abandons costs nothing.
            Mistake::Hang(trips) if trips(function) => loop {
                std::thread::park();
            },
            _ => self.host.allocate(target, function, stats)?,
        };
        if let Mistake::Output(spoil) | Mistake::Both(_, spoil) = self.mistake {
            spoil(target, &mut listing);
        }
        Ok(listing)
    }
}
