//! Reads pairs of dumps: from one file that marks each function `before` or `after`, or from two.
//!
//! Invariant: a function that has no partner is an error, so that none goes unjudged.

use super::input::Input;
use crate::report::JudgedPair;
use anyhow::{Result, ensure};
use regproof_verify::{
    Comparison, Dumps, Error, Function, Target, has_pairs, parse_dumps, parse_pairs,
};
use rustc_hash::FxHashMap;
use std::sync::Arc;

/// Where the dumps of some pairs are.
#[derive(Clone, Copy)]
pub(super) struct Pairs<'a> {
    /// None if both dumps are in `after`.
    before: Option<&'a Input>,
    after: &'a Input,
}

impl<'a> Pairs<'a> {
    pub(super) fn new(before: Option<&'a Input>, after: &'a Input) -> Self {
        Self { before, after }
    }

    /// None if `input` is not to be read as dumps.
    pub(super) fn of(before: Option<&'a Input>, input: &'a Input) -> Option<Self> {
        (before.is_some() || has_pairs(&input.text)).then_some(Self::new(before, input))
    }

    pub(super) fn name(self) -> &'a str {
        &self.after.name
    }

    /// The target, and each pair or what is wrong with it.
    pub(super) fn parse(self) -> Result<(Arc<Target>, Vec<Result<Dumps>>)> {
        let Self { before: Some(before), after } = self else {
            let file = self.after.parse_with(parse_pairs)?;
            let pairs = file.functions.into_iter().map(|it| it.map_err(|e| self.after.error(&e)));
            return Ok((file.target, pairs.collect()));
        };
        let (old, new) = (before.parse_with(parse_dumps)?, after.parse_with(parse_dumps)?);
        ensure!(
            old.target.description() == new.target.description(),
            "{} and {} have different targets",
            before.name,
            after.name
        );
        let mut pairs = Vec::new();
        let mut sound = |input: &Input, dumps: Vec<Result<Function, Error>>| -> Vec<Function> {
            let report = |error| pairs.push(Err(input.error(&error)));
            let (dumps, errors): (Vec<_>, Vec<_>) = dumps.into_iter().partition(Result::is_ok);
            errors.into_iter().filter_map(Result::err).for_each(report);
            dumps.into_iter().flatten().collect()
        };
        let (olds, news) = (sound(before, old.functions), sound(after, new.functions));
        // Beside a malformed dump, the one that is left over is no further fault.
        let is_sound = pairs.is_empty();
        let lonely = |dump: Function, own: &Input, other: &Input| {
            let message = format!("{} has no function `{}`", other.name, dump.name.escape_debug());
            is_sound.then(|| Err(own.error(&Error::new(dump.pos, message))))
        };
        let mut olds: FxHashMap<_, _> = olds.into_iter().map(|it| (it.name.clone(), it)).collect();
        pairs.extend(news.into_iter().filter_map(|new| match olds.remove(&new.name) {
            Some(old) => Some(Ok(Dumps::new(old, new))),
            None => lonely(new, after, before),
        }));
        let mut olds = Vec::from_iter(olds.into_values());
        olds.sort_by_key(|dump| dump.pos);
        pairs.extend(olds.into_iter().filter_map(|old| lonely(old, before, after)));
        Ok((new.target, pairs))
    }

    pub(super) fn check(self, target: &Target, dumps: &Dumps) -> Result<Comparison> {
        dumps.check(target).map_err(|error| self.after.error(&error))
    }

    pub(super) fn judged(
        self,
        target: &'a Target,
        dumps: &'a Dumps,
        comparison: &'a Comparison,
    ) -> JudgedPair<'a> {
        let (before, after) = (self.before.unwrap_or(self.after), self.after);
        let sources = [before.source(&dumps.before), after.source(&dumps.after)];
        JudgedPair { files: [&before.name, &after.name], sources, target, dumps, comparison }
    }
}
