//! The examples in the README and in docs/ do what those say.

use crate::sandbox::{ROOT, Sandbox};

fn page(name: &str) -> String {
    std::fs::read_to_string(format!("{ROOT}/{name}")).unwrap()
}

fn pages() -> impl Iterator<Item = String> {
    let docs = std::fs::read_dir(format!("{ROOT}/docs")).unwrap();
    docs.map(|it| format!("docs/{}", it.unwrap().file_name().display())).chain(["README.md".into()])
}

fn blocks<'a>(page: &'a str, language: &'a str) -> impl Iterator<Item = &'a str> {
    page.split("```")
        .skip(1)
        .step_by(2)
        .filter_map(move |it| it.strip_prefix(language)?.strip_prefix('\n'))
}

#[test]
fn every_link_leads_to_a_file() {
    for name in pages() {
        let text = page(&name);
        let links = text.split("](").skip(1).filter_map(|it| it.split([')', '#']).next());
        for link in links.filter(|it| {
            !it.is_empty() && (it.contains('/') || it.contains('.')) && !it.contains([' ', ':'])
        }) {
            assert!(
                std::path::Path::new(ROOT).join(&name).with_file_name(link).exists(),
                "{name}: {link}"
            );
        }
    }
}

#[test]
fn no_line_is_wider_than_120_columns() {
    let mut wide = Vec::new();
    for name in pages() {
        let mut in_code = false;
        for (index, line) in page(&name).lines().enumerate() {
            in_code ^= line.starts_with("```");
            // Neither a code sample nor a lone link can be wrapped.
            if !in_code && line.trim().contains(' ') && line.chars().count() > 120 {
                wide.push(format!("{name}:{}", index + 1));
            }
        }
    }
    assert!(wide.is_empty(), "{wide:#?}");
}

#[test]
fn every_command_has_only_flags_that_exist() {
    let (sandbox, mut commands) = (Sandbox::new(), 0);
    for name in pages() {
        let text = page(&name);
        for line in
            blocks(&text, "sh").flat_map(str::lines).filter_map(|it| it.strip_prefix("regproof "))
        {
            let words = shlex::split(line).unwrap();
            let help = sandbox.run(&format!("{} --help", words[0])).exits(0).out;
            let own = words.iter().take_while(|word| !["--", "|", "&&"].contains(&word.as_str()));
            own.filter(|word| word.starts_with("--"))
                .for_each(|flag| assert!(help.contains(flag), "{name}: {line}"));
            commands += 1;
        }
    }
    assert!(commands > 20, "{commands}");
}

#[test]
fn the_readme_s_finding_is_what_a_replay_prints() {
    let readme = page("README.md");
    let replayed = Sandbox::new()
        .run(&format!("replay '{ROOT}/corpus/regalloc2/fastalloc-stack-result.rp'"))
        .exits(1)
        .out;
    let shown = blocks(&readme, "text").next().unwrap();
    shown.lines().for_each(|line| assert!(replayed.contains(line.trim()), "{line}\n{replayed}"));
}

#[test]
fn the_listing_of_the_page_on_failures_is_explained_as_it_says() {
    let text = page("docs/failures.md");
    let explained =
        Sandbox::new().feed("check -", blocks(&text, "rp").next().unwrap()).exits(1).out;
    assert_eq!(explained.trim_end(), blocks(&text, "text").next().unwrap().trim_end());
}

#[test]
fn the_protocol_s_example_reply_allocates_its_example_request() {
    let text = page("docs/your-allocator.md");
    let one_line = |block: &str| serde_json::from_str::<serde_json::Value>(block).unwrap();
    let [first, request, reply] =
        <[_; 3]>::try_from(blocks(&text, "json").map(one_line).collect::<Vec<_>>()).unwrap();
    let sandbox = Sandbox::new();
    let blocks = &request["function"]["blocks"];
    sandbox.write("a.py", format!("import json\nprint('{first}', flush=True)\nassert json.loads(input())['function']['blocks'] == json.loads('{blocks}')\nprint('{reply}')"));
    sandbox.write("f.rp", "target toy {\nreg r0 r1 : 64\nclass gpr = r0 r1\n}\nfn f(%a:gpr(r0)) {\nentry:\n%b:gpr(tied 0) = add %a, 1\nret %b(r1)\n}");
    let listing = sandbox.run("alloc --command 'python3 a.py' f.rp").exits(0).out;
    sandbox.feed("check -", &listing).exits(0);
}

#[test]
fn every_feature_is_defined() {
    let text = page("docs/generator.md");
    for feature in regproof::Feature::ALL {
        assert!(text.contains(&format!("\n| `{}` | ", feature.name())), "{feature:?}");
    }
}

#[test]
fn each_shell_gets_completions() {
    for shell in ["bash", "zsh", "fish"] {
        Sandbox::new().run(&format!("completions {shell}")).exits(0).says("llvm-config");
    }
}
