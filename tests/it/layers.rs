//! The modules of `src` form the layers that docs/architecture.md lists, with no circle.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|it| !it.is_empty())
}

/// From the top down. Each may use only those after it.
fn documented_order() -> Vec<&'static str> {
    let page = include_str!("../../docs/architecture.md");
    let table = page.lines().skip_while(|it| !it.starts_with("| layer |")).skip(2);
    let cells = table.take_while(|it| it.starts_with('|')).filter_map(|it| it.split('|').nth(2));
    cells.flat_map(words).collect()
}

/// The first name of each path that starts at the crate's root, outside comments and unit tests.
fn roots_of_paths(source: &str) -> BTreeSet<String> {
    let code = source.lines().take_while(|it| *it != "mod tests {");
    let code: String = code.filter(|it| !it.trim_start().starts_with("//")).collect();
    let mut roots = BTreeSet::new();
    for path in code.split("crate::").skip(1) {
        let Some(group) = path.strip_prefix('{') else {
            roots.extend(words(path).next().map(String::from));
            continue;
        };
        let members = group.split(';').next().unwrap().split(',');
        roots.extend(members.filter_map(|it| words(it).next().map(String::from)));
    }
    roots
}

#[test]
fn each_module_uses_only_those_below_it() {
    let (order, source) = (documented_order(), Path::new(ROOT).join("src"));
    let root = std::fs::read_to_string(source.join("lib.rs")).unwrap();
    let mut homes = BTreeMap::from_iter(order.iter().map(|&it| (it, it)));
    for export in root.split("pub use ").skip(1) {
        let mut names = words(export.split(';').next().unwrap());
        let module = names.next().unwrap();
        names.for_each(|name| _ = homes.entry(name).or_insert(module));
    }
    let (mut uses, mut upward) = (0, Vec::new());
    for file in walkdir::WalkDir::new(&source).into_iter().map(|it| it.unwrap().into_path()) {
        let name = file.strip_prefix(&source).unwrap().to_str().unwrap();
        // `trial` serves unit tests alone, and Cranelift's helper is a program of its own.
        let is_apart =
            |it| matches!(it, "tests" | "trial" | "helper") && name != "bridge/helper.rs";
        if !name.ends_with(".rs")
            || matches!(name, "lib.rs" | "main.rs")
            || words(name).any(is_apart)
        {
            continue;
        }
        let rank = |module| order.iter().position(|&it| it == module);
        let own =
            rank(words(name).next().unwrap()).unwrap_or_else(|| panic!("{name} has no layer"));
        for root in roots_of_paths(&std::fs::read_to_string(&file).unwrap()) {
            let Some(used) = homes.get(&*root).and_then(|it| rank(it)) else { continue };
            uses += 1;
            upward.extend((used < own).then(|| format!("{name} uses {}", order[used])));
        }
    }
    assert!(uses > 200 && upward.is_empty(), "{uses} uses, and upward: {upward:#?}");
}
