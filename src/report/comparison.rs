//! Allocators side by side, on the functions that every one of them got right.

use super::Table;
use crate::campaign::{BASELINE, Outcome};
use crate::subject::{Cost, Subject, Traffic};
use serde_json::{Value, json};
use std::fmt;

/// The allocators that the others are given as a ratio to, if they take part.
const YARDSTICKS: [&str; 2] = [BASELINE, "regalloc2-ion"];

#[derive(Default)]
struct Row {
    allocator: String,
    cost: Cost,
    nanos: u64,
    /// The sum of its ratios to the baseline, function by function.
    shares: f64,
    /// The functions that it did not get proved.
    unproved: u64,
}

/// The sums of a comparison.
pub(crate) struct Comparison {
    title: String,
    rows: Vec<Row>,
    functions: u64,
    left_out: u64,
    /// The functions in which the baseline loads or stores anything.
    spilling: u64,
}

impl Comparison {
    pub(crate) fn new(title: String, subjects: &[Subject]) -> Self {
        let rows = subjects.iter().map(|it| Row { allocator: it.name.clone(), ..Row::default() });
        Self { title, rows: rows.collect(), functions: 0, left_out: 0, spilling: 0 }
    }

    /// Adds one function, from each subject's outcome in order.
    pub(crate) fn add(&mut self, outcomes: &[&Outcome]) {
        let is_proved = |outcome: &&Outcome| matches!(outcome, Outcome::Proved { .. });
        let counts = outcomes.len() == self.rows.len() && outcomes.iter().all(is_proved);
        *(if counts { &mut self.functions } else { &mut self.left_out }) += 1;
        let baseline = self.rows.iter().zip(outcomes).find_map(|(row, outcome)| match outcome {
            Outcome::Proved { cost, .. } if row.allocator == BASELINE => {
                Some(cost.weighted.memory())
            }
            _ => None,
        });
        let baseline = baseline.filter(|&traffic| counts && traffic > 0);
        self.spilling += u64::from(baseline.is_some());
        for (row, outcome) in self.rows.iter_mut().zip(outcomes) {
            match outcome {
                Outcome::Proved { cost, nanos } if counts => {
                    row.cost += *cost;
                    row.nanos += nanos;
                    row.shares +=
                        baseline.map_or(0.0, |it| cost.weighted.memory() as f64 / it as f64);
                }
                Outcome::Proved { .. } => {}
                _ => row.unproved += 1,
            }
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.functions == 0
    }

    /// The line of `compare --json`.
    pub(crate) fn json(&self) -> Value {
        let row = |row: &Row| {
            let ratios: Value =
                self.yardsticks().map(|to| (&to.allocator, ratio(row, to))).collect();
            let Traffic { loads, stores, moves } = row.cost.plain;
            json!({
                "allocator": row.allocator,
                "loads": loads,
                "stores": stores,
                "moves": moves,
                "weighted": row.cost.weighted,
                "seconds": row.nanos as f64 / 1e9,
                "unproved": row.unproved,
                "ratios": ratios,
                "mean_ratio": self.mean_ratio(row),
            })
        };
        json!({
            "title": self.title,
            "functions": self.functions,
            "left_out": self.left_out,
            "allocators": self.rows.iter().map(row).collect::<Value>(),
        })
    }

    /// A few deep loop nests make up most of the sums, whereas here each function counts once.
    fn mean_ratio(&self, row: &Row) -> Option<f64> {
        (self.spilling > 0).then(|| row.shares / self.spilling as f64)
    }

    fn yardsticks(&self) -> impl Iterator<Item = &Row> {
        YARDSTICKS.iter().filter_map(|name| self.rows.iter().find(|row| row.allocator == *name))
    }
}

/// The ratio of weighted loads and stores, unless the yardstick has none.
fn ratio(row: &Row, to: &Row) -> Option<f64> {
    let [own, other] = [row, to].map(|row| row.cost.weighted.memory() as f64);
    (other > 0.0).then(|| own / other)
}

impl fmt::Display for Comparison {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}: {} functions", self.title, self.functions)?;
        if self.left_out > 0 {
            write!(f, ", without {} that not every allocator got proved", self.left_out)?;
        }
        let mean = (self.spilling > 0).then(|| format!("mean/{BASELINE}"));
        let ratios: Vec<String> =
            self.yardsticks().map(|to| format!("/{}", to.allocator)).chain(mean).collect();
        let headings =
            ["allocator", "loads", "stores", "moves", "w.loads", "w.stores", "w.moves", "us/fn"];
        let unproved = (self.left_out > 0).then_some("unproved");
        let mut table =
            Table::new(headings.into_iter().chain(ratios.iter().map(|it| &**it)).chain(unproved));
        for row in &self.rows {
            let traffic =
                [row.cost.plain, row.cost.weighted].map(|it| [it.loads, it.stores, it.moves]);
            let micros = row.nanos / self.functions.max(1) / 1000;
            let counts =
                traffic.into_iter().flatten().chain([micros]).map(|count| count.to_string());
            let ratios =
                self.yardsticks().map(|to| ratio(row, to)).chain(self.mean_ratio(row).map(Some));
            let shown = ratios.map(|it| it.map_or("-".into(), |ratio| format!("{ratio:.2}")));
            let unproved = unproved.map(|_| row.unproved.to_string());
            table.row(&row.allocator, counts.chain(shown).chain(unproved));
        }
        writeln!(f, "\n{table}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_heavy_function_decides_the_sums_but_not_the_mean() {
        let rows = ["a", BASELINE].map(|name| Row { allocator: name.into(), ..Row::default() });
        let mut comparison = Comparison {
            title: String::new(),
            rows: rows.into(),
            functions: 0,
            left_out: 0,
            spilling: 0,
        };
        for loads in [[990, 990], [0, 10], [0, 0]] {
            let weighted = loads.map(|loads| Traffic { loads, ..Traffic::default() });
            let [own, baseline] = weighted.map(|weighted| Outcome::Proved {
                cost: Cost { weighted, ..Cost::default() },
                nanos: 0,
            });
            comparison.add(&[&own, &baseline]);
        }
        let row = &comparison.json()["allocators"][0];
        assert_eq!((&row["ratios"][BASELINE], &row["mean_ratio"]), (&json!(0.99), &json!(0.5)));
    }
}
