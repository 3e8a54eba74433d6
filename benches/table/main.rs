//! Prints the table of docs/measurements.md. Each figure is a ratio of two sides in one run.
//!
//! Arguments that end in `.rp` are pairs to time. Any other names a group of rows to run.

mod baseline;
mod growth;
mod measure;
mod shapes;
mod versus;

/// Prints one row of the table.
fn row(measure: &str, figure: impl std::fmt::Display) {
    println!("| {measure} | {figure} |");
}

fn main() -> anyhow::Result<()> {
    let arguments = std::env::args().skip(1).filter(|argument| !argument.starts_with('-'));
    let (files, wanted): (Vec<_>, Vec<_>) = arguments.partition(|it| it.ends_with(".rp"));
    type Group = (&'static str, fn() -> anyhow::Result<()>);
    let groups: [Group; 8] = [
        ("checker", versus::small_functions),
        ("ion", versus::allocators),
        ("fuzz", baseline::fuzz_loop),
        ("huge", versus::huge_function),
        ("loop", versus::fuzz_loops),
        ("workers", growth::workers),
        ("allocators", growth::allocators),
        ("shapes", growth::shapes),
    ];
    if let Some(unknown) = wanted.iter().find(|&name| groups.iter().all(|group| group.0 != name)) {
        anyhow::bail!("`{unknown}` is none of {}", groups.map(|group| group.0).join(", "));
    }
    println!("| measure | figure |\n| --- | --- |");
    for (name, run) in groups {
        if wanted.is_empty() && files.is_empty() || wanted.iter().any(|it| it == name) {
            run()?;
        }
    }
    files.iter().try_for_each(|file| growth::pair_file(file))
}
