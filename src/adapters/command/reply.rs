//! Reads the child's reply into a listing.
//!
//! Only the reply's shape is checked here. Whether its allocation makes sense is for the judges.

use crate::{Case, Listing, Refusal};
use anyhow::{Context, Result, bail, ensure};
use regproof_verify::{
    BitRange, BlockId, Constant, FoldedLoad, Function, Inst, Integer, Location, Opcode, Operand,
    PReg, Place, Reach, Site, Target, parse,
};
use serde::Deserialize;
use std::collections::BTreeSet;
use std::sync::Arc;

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Reply {
    Blocks(Vec<BlockReply>),
    Listing(String),
    Refused(String),
    Unsupported(String),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct BlockReply {
    insts: Vec<InstReply>,
    #[serde(default)]
    edges: Vec<Vec<Edit>>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct InstReply {
    results: Vec<Option<At>>,
    inputs: Vec<Option<At>>,
    before: Vec<Edit>,
    after: Vec<Edit>,
    roots: Vec<At>,
    derived: Vec<Derived>,
    exchanged: bool,
    removed: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Edit {
    op: String,
    results: Vec<At>,
    #[serde(default)]
    inputs: Vec<At>,
    #[serde(default)]
    clobbers: Vec<At>,
    #[serde(default)]
    opaque: bool,
    #[serde(default)]
    reads: Vec<String>,
    lanes: Option<Lanes>,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase", expecting = "`lanes` is \"all\" or a number")]
enum Lanes {
    All,
    #[serde(untagged)]
    One(u32),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Derived {
    at: At,
    base: At,
}

#[derive(Deserialize)]
#[serde(untagged, deny_unknown_fields, expecting = "expected a location or a constant")]
enum At {
    Register(String),
    Bits { reg: String, bits: [u32; 2] },
    Frame { frame: i32, width: u32, base: Option<String> },
    Small { int: i64 },
    Large { int: u64 },
    Digits { int: String },
    Symbol { symbol: String },
    Load { load: String, inputs: Vec<At>, reads: Vec<String> },
}

/// What `line` says of `case`. The outer error is for a line that does not follow the protocol.
pub(super) fn read(case: &Case, line: &[u8]) -> Result<Result<Function, Refusal>> {
    Ok(match serde_json::from_slice(line)? {
        Reply::Blocks(blocks) => Ok(listing(case, &blocks)?),
        Reply::Listing(text) => Ok(listing_from_text(&case.target, &text)?),
        Reply::Refused(reason) => Err(Refusal::new(reason)),
        Reply::Unsupported(reason) => Err(Refusal::unsupported(reason)),
    })
}

fn listing_from_text(target: &Target, text: &str) -> Result<Function> {
    let header = target.header();
    let file = parse(&format!("{header}{text}")).map_err(|error| {
        let line = (error.pos.line as usize).saturating_sub(header.lines().count());
        anyhow::anyhow!("line {line} of the listing: {}", error.message)
    })?;
    let only = <[Function; 1]>::try_from(file.functions).ok();
    only.map(|[function]| function).context("a listing is one function")
}

/// In the order in which the text has them.
fn regions(names: &[String]) -> Vec<Arc<str>> {
    BTreeSet::from_iter(names).into_iter().map(|name| name.as_str().into()).collect()
}

fn same_count(what: &str, given: usize, wanted: usize) -> Result<()> {
    ensure!(given == wanted, "it has {given} {what} where the function has {wanted}");
    Ok(())
}

fn listing(case: &Case, blocks: &[BlockReply]) -> Result<Function> {
    let mut reader = Reader { case, listing: Listing::new(&case.function) };
    same_count("blocks", blocks.len(), case.function.blocks.len())?;
    for (id, block) in case.function.block_ids().zip(blocks) {
        reader.block(id, block).with_context(|| format!("in block {}", id.index()))?;
    }
    Ok(reader.listing.finish())
}

struct Reader<'a> {
    case: &'a Case,
    listing: Listing,
}

impl Reader<'_> {
    fn block(&mut self, id: BlockId, reply: &BlockReply) -> Result<()> {
        let block = &self.case.function[id];
        same_count("instructions", reply.insts.len(), block.insts.len())?;
        let ends_well = reply.insts.last().is_none_or(|terminator| terminator.after.is_empty());
        ensure!(ends_well, "a terminator has code `after` it, which belongs in `edges`");
        for (index, inst) in reply.insts.iter().enumerate() {
            self.inst(Site::new(id, None, index), inst)
                .with_context(|| format!("at instruction {index}"))?;
        }
        if !reply.edges.is_empty() {
            same_count("edges", reply.edges.len(), block.edges.len())?;
        }
        for (edge, code) in reply.edges.iter().enumerate() {
            for edit in code {
                self.listing.on_edge(id, edge, self.edit(edit)?);
            }
        }
        Ok(())
    }

    fn inst(&mut self, site: Site, reply: &InstReply) -> Result<()> {
        let inst = &self.case.function[site];
        if reply.removed {
            self.listing.remove(site);
        } else {
            for (index, at) in self.places("results", &inst.results, &reply.results)? {
                self.listing.place_result(site, index, at);
            }
            for (index, at) in self.places("inputs", &inst.inputs, &reply.inputs)? {
                self.listing.place_input(site, index, at);
            }
        }
        ensure!(inst.safepoint || reply.roots.is_empty(), "it has `roots`, and is no safepoint");
        for root in &reply.roots {
            self.listing.root(site, self.location(root)?);
        }
        ensure!(
            inst.safepoint || reply.derived.is_empty(),
            "it has `derived`, and is no safepoint"
        );
        for Derived { at, base } in &reply.derived {
            self.listing.derived(site, self.location(at)?, self.location(base)?);
        }
        if reply.exchanged && !reply.removed {
            ensure!(inst.clauses().commutes.is_some(), "it is `exchanged`, and does not commute");
            self.listing.exchange(site);
        }
        for edit in &reply.before {
            self.listing.before(site, self.edit(edit)?);
        }
        for edit in &reply.after {
            self.listing.after(site, self.edit(edit)?);
        }
        Ok(())
    }

    /// The place of each vreg among `operands`, with its index.
    fn places(
        &self,
        what: &str,
        operands: &[Operand],
        given: &[Option<At>],
    ) -> Result<Vec<(usize, Place)>> {
        same_count(what, given.len(), operands.len())?;
        let mut places = Vec::new();
        for (index, (operand, at)) in operands.iter().zip(given).enumerate() {
            match (operand.as_virtual(), at) {
                (Some(_), Some(at)) => places.push((index, self.place(at)?)),
                (Some(_), None) => bail!("{what}[{index}] is a vreg, and has no place"),
                (None, Some(_)) => bail!("{what}[{index}] is not a vreg, so its place is null"),
                (None, None) => {}
            }
        }
        Ok(places)
    }

    fn bare(&self, operands: &[At]) -> Result<Vec<Operand>> {
        let operand = |at| match self.place(at)? {
            Place::Constant(constant) => Ok(constant.into()),
            _ => self.location(at).map(Operand::from),
        };
        operands.iter().map(operand).collect()
    }

    fn edit(&self, edit: &Edit) -> Result<Inst> {
        let opcode = match Opcode::named(&edit.op).known() {
            Some(known) if !edit.opaque => known.into(),
            _ => Opcode::Pure(edit.op.as_str().into()),
        };
        let mut inst = Inst::inserted(opcode, self.bare(&edit.results)?, self.bare(&edit.inputs)?);
        if !edit.reads.is_empty() {
            inst.clauses_mut().reads = regions(&edit.reads);
        }
        if let Some(lanes) = &edit.lanes {
            inst.clauses_mut().reach = Some(match *lanes {
                Lanes::All => Reach::WholeWave,
                Lanes::One(lane) => Reach::Lane(lane),
            });
        }
        inst.clobbers = edit.clobbers.iter().map(|at| self.location(at)).collect::<Result<_>>()?;
        Ok(inst)
    }

    fn place(&self, at: &At) -> Result<Place> {
        let digits = |text: &str| {
            let value = Integer::parse(text).with_context(|| format!("`{text}` is not an integer"));
            value.map(Constant::Int)
        };
        Ok(Place::Constant(match at {
            At::Small { int } => Constant::from(*int),
            At::Large { int } => digits(&int.to_string())?,
            At::Digits { int } => digits(int)?,
            At::Symbol { symbol } => Constant::Symbol(symbol.as_str().into()),
            At::Load { load, inputs, reads } => {
                return Ok(FoldedLoad::new(
                    load.as_str().into(),
                    self.bare(inputs)?,
                    regions(reads),
                )
                .into());
            }
            _ => return self.location(at).map(Place::Location),
        }))
    }

    fn location(&self, at: &At) -> Result<Location> {
        let whole = |name| self.register(name).map(|reg| self.case.target.whole(reg));
        let location = match *at {
            At::Register(ref name) => Some(whole(name)?),
            At::Bits { ref reg, bits: [lo, hi] } => {
                let whole = whole(reg)?;
                BitRange::new(lo, hi).and_then(|bits| whole.slice(bits))
            }
            At::Frame { frame, width, base: None } => Location::frame(frame, width),
            At::Frame { frame, width, base: Some(ref base) } => {
                Location::based(self.register(base)?, frame, width)
            }
            _ => bail!("a constant or a load stands where a location must"),
        };
        location.context("a location is empty, or lies outside its register or the frame")
    }

    fn register(&self, name: &str) -> Result<PReg> {
        self.case
            .target
            .register_named(name)
            .with_context(|| format!("there is no register `{name}`"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn answer(line: &str) -> Result<String> {
        let text = "target t {\n reg r s p : 8\n class g = r s\n stable p\n frame_base p reach [-8:8] via g\n}
            fn f() {\na:\n %v:g = imm 1\n go %v(const), 2 -> b\nb:\n ret\n}";
        let mut file = parse(text).unwrap();
        let case = Case::new(file.target, file.functions.remove(0));
        Ok(read(&case, line.as_bytes())??.display(&case.target).to_string())
    }

    const GOOD: &str = r#"{"blocks": [{"insts": [{"removed": true},
        {"inputs": [{"int": "0x1"}, null], "before": [{"op": "f", "results": [{"reg": "r", "bits": [0, 4]}]}]}],
        "edges": [[{"op": "copy", "results": [{"frame": -1, "width": 8, "base": "s"}], "inputs": ["r"]}]]},
        {"insts": [{}]}]}"#;

    #[test]
    fn each_part_of_a_reply_lands_in_the_listing_as_it_would_from_text() {
        let expected = "fn f() {\na:\n  - %v:g = imm 1\n  + r[0:4] = pure f\n  go %v(const)@1, 2 -> b\n  \
            + edge 0: [s - 1]:8 = copy r\nb:\n  ret\n}\n";
        assert_eq!(answer(GOOD).unwrap(), expected);
        assert_eq!(
            answer(&serde_json::json!({"listing": expected}).to_string()).unwrap(),
            expected
        );
    }

    #[test]
    fn loads_derived_pointers_and_exchanged_inputs_go_out_and_come_back_proved() {
        let text = "target x86_64
            fn f(%p:gpr ref(rbx), %x:gpr(rdi)) stable(rbp) pushes {
              vreg %d:gpr derived(%p)
            a:
              %v:gpr = pure load %p, 8 reads(heap)
              %d = add %p, %v(memory)
              %y:gpr(tied 0) = op %x, %v, 7:gpr, 7:gpr commutes(0, 1) same(2, 3) ignores(3) writes()
              call safepoint
              ret %d, %y
            }";
        let mut file = parse(text).unwrap();
        let case = Case::new(file.target, file.functions.remove(0));
        let sent = &super::super::request::request(&case, false)["function"];
        let (insts, vregs) = (&sent["blocks"][0]["insts"], &sent["vregs"]);
        let of_op = ["commutes", "same", "ignores", "writes"].map(|field| &insts[2][field]);
        let others = [&sent["stable"], &sent["pushes"], &vregs[2]["derived"], &vregs[5]["literal"]];
        let of_load = [&insts[0]["reads"], &insts[1]["inputs"][1]["memory"], &insts[3]["writes"]];
        assert_eq!(
            serde_json::json!([of_op, others, of_load]).to_string(),
            r#"[[[0,1],[[2,3]],[3],[]],[["rbp"],true,0,{"int":7}],[["heap"],true,null]]"#
        );

        let reply = r#"{"blocks": [{"insts": [{"removed": true},
            {"results": ["r12"], "inputs": ["rbx", {"load": "load", "inputs": ["rbx", {"int": 8}], "reads": ["heap"]}]},
            {"before": [{"op": "load", "results": ["rsi"], "inputs": ["rbx", {"int": 8}], "reads": ["heap"]},
                        {"op": "imm", "results": ["rcx"], "inputs": [{"int": 7}]}],
             "results": ["rsi"], "inputs": ["rsi", "rdi", "rcx", "rcx"], "exchanged": true},
            {"roots": ["rbx"], "derived": [{"at": "r12", "base": "rbx"}]},
            {"inputs": ["r12", "rsi"]}]}]}"#;
        let listing = read(&case, reply.as_bytes()).unwrap().unwrap();
        let verdict =
            regproof_verify::check_against(&case.target, &case.function, &listing).unwrap();
        assert!(verdict.is_proved(), "{verdict:?}");
    }

    #[test]
    fn a_reply_of_the_wrong_shape_is_told_what_is_wrong() {
        for (from, to, complaint) in [
            (r#"{"insts": [{}]}"#, r#"{"insts": []}"#, "0 instructions where the function has 1"),
            (r#"{"int": "0x1"}"#, "null", "inputs[0] is a vreg"),
            (", null]", r#", "r"]"#, "inputs[1] is not a vreg"),
            ("before", "after", "belongs in `edges`"),
            ("before", "befor", "unknown field `befor`"),
            (r#"[{}]"#, r#"[{"roots": ["r"]}]"#, "is no safepoint"),
            (r#"[{}]"#, r#"[{"derived": [{"at": "r", "base": "s"}]}]"#, "is no safepoint"),
            (r#"[{}]"#, r#"[{"exchanged": true}]"#, "does not commute"),
            ("[0, 4]", "[0, 9]", "outside its register"),
            (r#"["r"]"#, r#"["q"]"#, "no register `q`"),
            (r#""edges": ["#, r#""edges": [[], "#, "2 edges"),
        ] {
            let error = format!("{:#}", answer(&GOOD.replace(from, to)).unwrap_err());
            assert!(error.contains(complaint), "{error}");
        }
    }
}
