//! Reads and writes the rarer clauses of an instruction.
//!
//! Each starts with a word and `(`, which no operand does, so none takes a name from a register.

use super::Cursor;
use super::operand::OperandReader;
use super::print::{commas, group};
use crate::error::fail;
use crate::{Clauses, DerivedRoot, Error, Inst, Reach, Target};
use std::fmt::{self, Formatter};
use std::sync::Arc;

/// Whether any clause with a list starts here.
pub(super) fn is_next(cursor: &Cursor) -> bool {
    const WORDS: [&str; 11] = [
        "clobbers", "roots", "unwinds", "commutes", "same", "ignores", "reads", "writes",
        "touches", "derived", "lanes",
    ];
    cursor.sees(1, "(") && WORDS.iter().any(|word| cursor.sees(0, word))
}

/// Reads a clause into `inst` if one is next, and says whether one was.
pub(super) fn read<'a>(
    operands: &OperandReader<'a, '_>,
    cursor: &mut Cursor<'a>,
    inst: &mut Inst,
) -> Result<bool, Error> {
    let pos = cursor.pos();
    if cursor.eat("commutes") {
        if inst.clauses_mut().commutes.replace(two_inputs(cursor)?).is_some() {
            fail!(pos, "an instruction has one `commutes` at most");
        }
    } else if cursor.eat("exchanged") {
        inst.clauses_mut().exchanged = true;
    } else if cursor.eat("same") {
        inst.clauses_mut().same.push(two_inputs(cursor)?);
    } else if cursor.eat("ignores") {
        let ignores = &mut inst.clauses_mut().ignores;
        cursor.parenthesised(|cursor| input(cursor).map(|index| ignores.push(index)))?;
        ignores.sort_unstable();
    } else if cursor.eat("reads") {
        regions(cursor, &mut inst.clauses_mut().reads)?;
    } else if cursor.eat("writes") {
        regions(cursor, inst.clauses_mut().writes.get_or_insert_default())?;
    } else if cursor.eat("touches") {
        regions(cursor, inst.clauses_mut().touches.get_or_insert_default())?;
    } else if cursor.eat("lanes") {
        cursor.expect("(")?;
        let reach = match cursor.eat("all") {
            true => Reach::WholeWave,
            false => Reach::Lane(cursor.number("`all` or a lane's number", 0..=u32::MAX)?),
        };
        if inst.clauses_mut().reach.replace(reach).is_some() {
            fail!(pos, "an instruction has one `lanes` at most");
        }
        cursor.expect(")")?;
    } else if cursor.eat("derived") {
        cursor.parenthesised(|cursor| {
            let pointer = operands.location(cursor)?;
            cursor.expect("from")?;
            let root = DerivedRoot::new(pointer, operands.location(cursor)?);
            inst.clauses_mut().derived.push(root);
            Ok(())
        })?;
    } else {
        return Ok(false);
    }
    Ok(true)
}

fn input(cursor: &mut Cursor) -> Result<u16, Error> {
    cursor.number("an input's number", 0..=u16::MAX)
}

fn two_inputs(cursor: &mut Cursor) -> Result<(u16, u16), Error> {
    cursor.expect("(")?;
    let first = input(cursor)?;
    cursor.expect(",")?;
    let second = input(cursor)?;
    cursor.expect(")").map(|()| (first.min(second), first.max(second)))
}

/// `(NAMES)`. Their order means nothing, so the list is left sorted.
pub(super) fn regions(cursor: &mut Cursor, list: &mut Vec<Arc<str>>) -> Result<(), Error> {
    cursor
        .place_list(|cursor| cursor.word("a region's name").map(|name| list.push(name.into())))?;
    list.sort_unstable();
    list.dedup();
    Ok(())
}

/// Writes all but the stack map's.
pub(super) fn print(f: &mut Formatter, clauses: &Clauses) -> fmt::Result {
    clauses.commutes.iter().try_for_each(|(a, b)| write!(f, " commutes({a}, {b})"))?;
    f.write_str(if clauses.exchanged { " exchanged" } else { "" })?;
    clauses.same.iter().try_for_each(|(a, b)| write!(f, " same({a}, {b})"))?;
    group(f, " ignores", clauses.ignores.iter())?;
    match clauses.reach {
        Some(Reach::WholeWave) => f.write_str(" lanes(all)")?,
        Some(Reach::Lane(lane)) => write!(f, " lanes({lane})")?,
        None => {}
    }
    group(f, " reads", clauses.reads.iter())?;
    clauses.touches.iter().try_for_each(|regions| write!(f, " touches({})", commas(regions)))?;
    clauses.writes.iter().try_for_each(|regions| write!(f, " writes({})", commas(regions)))
}

pub(super) fn print_derived(
    f: &mut Formatter,
    target: &Target,
    roots: &[DerivedRoot],
) -> fmt::Result {
    let entry = |it: &DerivedRoot| {
        format!("{} from {}", it.pointer.display(target), it.base.display(target))
    };
    group(f, " derived", roots.iter().map(entry))
}
