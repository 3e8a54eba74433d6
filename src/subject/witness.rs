//! A witness in the form that `check --json` and every bridge give it.

use regproof_verify::{Function, Witness};
use serde_json::{Value, json};

/// The field `witness` of `check --json`.
pub(crate) fn witness_json(function: &Function, witness: &Witness) -> Value {
    let mut fields = json!({
        "path": labels(function, witness),
        "edges": witness.edges,
        "expected": witness.expected.to_string(),
        "found": witness.found.to_string(),
        "defined": witness.defined.to_string(),
    });
    if let Some(lane) = &witness.lane {
        let steps = lane.masks.iter();
        let steps = steps.map(|(site, mask)| json!([function[*site].pos.line, mask.to_string()]));
        (fields["lane"], fields["masks"]) = (lane.index.into(), steps.collect());
    }
    fields
}

fn labels<'a>(listing: &'a Function, witness: &Witness) -> Vec<&'a str> {
    witness.path.iter().map(|&block| &*listing[block].label).collect()
}
