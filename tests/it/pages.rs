//! The pages, as a reader meets them in Chromium.

use crate::browser::{Browser, Label};
use crate::sandbox::{REGPROOF, Ran, Sandbox, has};
use serde_json::json;

const HOSTILE: &str = "</script><img src=x onerror=document.title='owned'>";
/// A desktop's and a phone's.
const WIDTHS: [u32; 2] = [1280, 400];
/// The colour of the followed vreg's current value.
const FOLLOWED: &str = "255,210,63";

/// Writes `page.html` for a wrong listing on x86-64.
fn explain(sandbox: &Sandbox, function: &str) {
    sandbox.feed("explain --html -o page.html -", &format!("target x86_64\n{function}")).exits(1);
}

/// The labels in the chart's row of `place`, from the left.
fn row(browser: &mut Browser, place: &str) -> Vec<Label> {
    let mut labels = browser.labels();
    let name = labels.iter().position(|it| it.text == place && it.x < 20.0);
    let name = labels.remove(name.unwrap_or_else(|| panic!("no row {place} in {labels:?}")));
    labels.retain(|it| (it.y - name.y).abs() < 14.0);
    labels.sort_by(|a, b| a.x.total_cmp(&b.x));
    labels
}

#[track_caller]
fn colour_of(browser: &mut Browser, place: &str, label: &str) -> String {
    let labels = row(browser, place);
    let found = labels.iter().rfind(|it| it.text == label);
    found.unwrap_or_else(|| panic!("no `{label}` in {place}: {labels:?}")).on.clone()
}

/// A value that goes through a slot, `filler` other instructions, and a call that destroys it.
fn listing(filler: usize) -> String {
    let body = "  %t:gpr@rdx = op %u@rcx\n".repeat(9);
    let block = |it| format!("b{it}:\n{body}  br -> b{}, b{it}\n", it + 1);
    let blocks: String = (0..filler / 10).map(block).collect();
    format!(
        "fn \"{HOSTILE}\"(%x:gpr(rax), %u:gpr(rcx)) {{\nentry:\n  + [0] = copy rax\n  + rbx = copy [0]\n  jump -> b0\n{blocks}b{}:\n  call \"{HOSTILE}\" clobbers(rbx)\n  ret %x@rbx\n}}\n",
        filler / 10
    )
}

#[test]
fn a_page_draws_the_failing_path_follows_a_vreg_and_keeps_names_as_text() {
    if !has("chromium") {
        return;
    }
    let sandbox = Sandbox::new();
    let mut browser = Browser::new(&sandbox);
    for filler in [10, 5000] {
        explain(&sandbox, &listing(filler));
        assert!(!sandbox.read("page.html").contains("src=\"http"));
        browser.open("page.html");
        browser.fill("#follow", "%u");
        assert_eq!(browser.texts(".carries").len(), 1);
        browser.click(".vreg");
        let carriers =
            browser.eval("[...document.querySelectorAll('.carries')].map((it) => it.id)");
        assert_eq!(carriers, json!(["L2", "L4", "L5"]));
        assert_eq!(browser.texts("g.taken").len(), filler / 10 + 2);
        assert!(browser.texts("h1")[0].contains(HOSTILE) && browser.texts("img").is_empty());
    }
}

#[test]
fn an_out_of_date_value_has_neither_the_colour_nor_the_label_of_the_current_one() {
    if !has("chromium") {
        return;
    }
    let sandbox = Sandbox::new();
    let mut browser = Browser::new(&sandbox);
    for (change, label) in [
        ("%v@rdi = op", "old %v"),
        ("safepoint roots(rdi)", "stale %v"),
        // The old value lives on in another vreg.
        ("- %w:gpr = copy %v\n%v@rdi = op", "old %v"),
    ] {
        let body = format!("+ rbx = copy rdi\nop\n{change}\nop\nop\nret %v@rbx");
        explain(&sandbox, &format!("fn f(%v:gpr ref(rdi)) {{\nentry:\n{body}\n}}"));
        browser.open("page.html");
        assert_eq!(colour_of(&mut browser, "rdi", "%v"), FOLLOWED);
        assert_eq!(colour_of(&mut browser, "rbx", "%v"), FOLLOWED);
        assert_ne!(colour_of(&mut browser, "rbx", label), FOLLOWED);
        browser.fill("#follow", " ");
        let last = row(&mut browser, "rbx").pop().unwrap();
        assert!(
            last.text != "%v"
                && (last.text == "%w" || last.on != colour_of(&mut browser, "rbx", "%v"))
        );
    }
}

#[test]
fn no_name_is_cut_to_another_at_any_zoom() {
    if !has("chromium") {
        return;
    }
    let sandbox = Sandbox::new();
    let body = "%14:gpr@rbx = op\n%123456:gpr@rbx = op\n".repeat(60);
    let spill = "+ [-100000000] = copy rdi\n+ rcx = copy [-100000000]";
    explain(&sandbox, &format!("fn f(%a:gpr(rdi)) {{\nentry:\n{spill}\n{body}ret %a@rbx\n}}"));
    let mut browser = Browser::new(&sandbox);
    browser.open("page.html");
    let mut seen = std::collections::BTreeSet::new();
    for zoom in 20..70 {
        browser.eval(&format!("zoom.value = {zoom} / 10; zoom.dispatchEvent(new Event('input'))"));
        let labels = browser.labels().into_iter().map(|it| it.text);
        seen.extend(labels.filter(|it| it.starts_with(['%', '['])));
    }
    assert_eq!(Vec::from_iter(seen), ["%123456", "%14", "%a", "[-100000000]"]);
}

#[test]
fn the_row_at_fault_says_what_it_holds() {
    if !has("chromium") {
        return;
    }
    let sandbox = Sandbox::new();
    let mut browser = Browser::new(&sandbox);
    for (body, place, label) in [
        ("ret %a@r15", "r15", "r15 on entry"),
        ("ret %a(any)@[64]", "[64]", "[64] on entry"),
        ("call clobbers(rdi)\nret %a@rdi", "rdi", "garbage"),
        ("%long_name:gpr@rdi = op\nret %a@rdi", "rdi", "%long_name"),
        ("%b:gpr@rax = op\n+ dil = copy al\nret %a@rdi", "rdi", "%b[0:8]"),
        // A broken rule, on one of two paths.
        ("br -> x, y\nx:\nret\ny:\nret %a(rax)@rdi", "rdi", "%a"),
    ] {
        explain(&sandbox, &format!("fn f(%a:gpr(rdi)) {{\nentry:\n{body}\n}}"));
        for width in WIDTHS {
            browser.resize(width);
            browser.open("page.html");
            colour_of(&mut browser, place, label);
            let line = (body.lines().count() + 3).to_string();
            assert!(browser.labels().iter().any(|it| it.text == line), "{body}");
        }
    }
}

#[test]
fn on_a_large_function_the_followed_value_and_the_fault_are_in_view_and_the_chart_zooms() {
    if !has("chromium") {
        return;
    }
    let sandbox = Sandbox::new();
    let spill = |it| format!("%s{it}:gpr@rax = op\n+ [{}] = copy rax\n", 8 * it);
    let (spills, filler) = ((0..200).map(spill).collect::<String>(), "op\n".repeat(2000));
    let lost = format!("+ [4000] = copy rdi\ncall clobbers(rdi)\n{spills}call clobbers([4000]:64)");
    let body = format!("{lost}\n{filler}%late:gpr@r9 = op\ncall clobbers(r9)\n{filler}ret %a@rbx");
    explain(&sandbox, &format!("fn f(%a:gpr(rdi)) {{\nentry:\n{body}\n}}"));
    let mut browser = Browser::new(&sandbox);
    let lines = |browser: &mut Browser| -> Vec<u32> {
        browser.labels().iter().filter_map(|it| it.text.parse().ok()).collect()
    };
    for width in WIDTHS {
        browser.resize(width);
        browser.open("page.html");
        browser.fits_its_width();
        assert_eq!(colour_of(&mut browser, "[4000]", "%a"), FOLLOWED);
        colour_of(&mut browser, "rbx", "rbx on entry");
        browser.click("#fault");
        assert!(lines(&mut browser).iter().all(|&line| line > 4300));
        for (vreg, place) in [("%s150", "[1200]"), ("%late", "r9")] {
            browser.fill("#follow", vreg);
            assert_eq!(colour_of(&mut browser, place, vreg), FOLLOWED);
        }
        let mut span_after = |button| {
            browser.click(button);
            let lines = lines(&mut browser);
            lines.last().unwrap() - lines[0]
        };
        let (whole, closer) = (span_after("#whole"), span_after("#closer"));
        assert!(whole > 3000 && closer < whole * 2 / 3 && span_after("#farther") == whole);
    }
}

#[test]
fn back_returns_to_the_line_and_the_value_that_were_shown() {
    if !has("chromium") {
        return;
    }
    let sandbox = Sandbox::new();
    explain(&sandbox, &listing(500));
    let mut browser = Browser::new(&sandbox);
    browser.open("page.html");
    assert!(browser.shows("#listing .note.fault"));
    browser.click("header li a");
    browser.arrives_at("#L2");
    assert!(browser.shows("#L2") && !browser.shows("#listing .note.fault"));
    browser.fill("#follow", "%t");
    browser.click("header li.destroyed a");
    browser.back();
    browser.arrives_at("#L2");
    assert_eq!(colour_of(&mut browser, "rdx", "%t"), FOLLOWED);
    browser.back();
    browser.arrives_at("page.html");
    assert!(browser.shows("#listing .note.fault"));
    assert_eq!(colour_of(&mut browser, "rbx", "%x"), FOLLOWED);
}

/// Goes from the index to each finding's page and back, both ways. Gives the findings' kinds.
fn visit_findings(
    browser: &mut Browser,
    terminal: &str,
    mut visit: impl FnMut(&mut Browser),
) -> Vec<String> {
    for width in WIDTHS {
        browser.resize(width);
        browser.open("findings/index.html");
        browser.fits_its_width();
        let kinds = browser.texts(".finding .verdict");
        assert_eq!(kinds.len(), terminal.matches("\n    seen ").count());
        for (index, message) in browser.texts(".finding .message").into_iter().enumerate() {
            assert!(
                terminal.contains(&format!(": {}: {message}\n", kinds[index])),
                "{message}\n{terminal}"
            );
            let link = format!(".finding:nth-of-type({}) > a", index + 1);
            let page = browser.eval(&format!("document.querySelector('{link}').href"));
            browser.click(&link);
            browser.arrives_at(page.as_str().unwrap());
            browser.fits_its_width();
            assert_eq!(browser.texts("#headline"), [message]);
            let replay = browser.texts("#replay").remove(0);
            assert!(terminal.contains(&format!("again: {replay}\n")), "{replay}\n{terminal}");
            assert!(browser.shows("#back") && browser.texts("img").is_empty());
            visit(browser);
            if width == WIDTHS[0] {
                browser.back()
            } else {
                browser.click("#back")
            }
            browser.arrives_at("index.html");
        }
    }
    browser.texts(".finding .verdict")
}

#[test]
fn every_finding_has_a_page_with_the_terminal_s_message_its_replay_command_and_a_way_back() {
    if !has("chromium") {
        return;
    }
    let sandbox = Sandbox::new();
    let script = |name, answer: &str| {
        sandbox.write(
            name,
            format!("echo '{{\"features\": []}}'\nwhile read -r _; do\n{answer}\ndone"),
        );
        format!("--command 'sh {name}' --size 2 --cases 1")
    };
    let mut browser = Browser::new(&sandbox);
    for (allocator, kind) in [
        ("--allocator faulty:swap-cycle --cases 20".into(), "wrong"),
        (script("refuses", &format!("cat <<END\n{{\"refused\": \"{HOSTILE}\"}}\nEND")), "refused"),
        (script("crashes", &format!("echo \"{HOSTILE}\" >&2; exit 1")), "panic"),
        (script("babbles", "echo not JSON"), "wrong"),
        (script("hangs", "sleep 600").replace("--cases 1", "--time 1s --timeout 1"), "hang"),
    ] {
        let terminal = sandbox.run(&format!("fuzz {allocator} --seed 1 --html")).exits(1).out;
        let kinds = visit_findings(&mut browser, &terminal, |_| {});
        assert!(kinds.contains(&kind.into()), "{kinds:?}");
        assert!(browser.texts("img").is_empty() && !browser.texts(".bars").is_empty());
        let links = browser.eval("[...document.links].map((it) => it.getAttribute('href'))");
        for link in links.as_array().unwrap() {
            assert!(sandbox.path("findings").join(link.as_str().unwrap()).is_file(), "{link}");
        }
    }
}

#[test]
fn a_page_of_llvm_s_shows_the_pass_and_the_instruction_at_fault_without_scrolling() {
    if !has("chromium") || !has("llvm-config-22") {
        return;
    }
    let sandbox = Sandbox::new();
    let mut browser = Browser::new(&sandbox);
    let fuzz =
        "fuzz --allocator llvm-fast --target aarch64 --cases 20 --seed 3 --timeout 60 --html";
    let ran = sandbox.program(REGPROOF, fuzz).env("LLVM_CONFIG", "llvm-config-22").output();
    let terminal = Ran::from(ran.unwrap()).exits(1).out;
    visit_findings(&mut browser, &terminal, |browser| {
        let (message, story) =
            (browser.texts("#headline").remove(0), browser.texts("#evidence pre"));
        let at_fault = message.split('`').nth(1).unwrap();
        let line = story.iter().position(|it| it.ends_with(&format!("after: {at_fault}"))).unwrap();
        assert!(story[0].contains("prologepilog"), "{story:?}");
        assert!(browser.shows("#headline"));
        assert!(browser.shows(&format!("#evidence pre:nth-child({})", line + 1)));
    });
}

#[test]
fn a_listing_of_llvm_s_starts_with_what_its_comments_say_of_the_fault() {
    if !has("chromium") {
        return;
    }
    let sandbox = Sandbox::new();
    let (before, after) =
        ("BL @g, implicit %0", format!("BL @g{}", ", implicit killed $x1".repeat(12)));
    let listing = format!(
        "target llvm {{\nreg x0..x99 : 64\nclass gpr = x0..x99\n}}\nfn f(%0:gpr(x0)) {{ ; after LLVM's greedy\nentry:\nBL %0@x1 clobbers({}) ; {before}  ==>  {after}\nret\n}}",
        (0..100).map(|it| format!("x{it}")).collect::<Vec<_>>().join(", ")
    );
    sandbox.feed("explain --html -o page.html -", &listing).exits(1);
    let mut browser = Browser::new(&sandbox);
    for width in WIDTHS {
        browser.resize(width);
        browser.open("page.html");
        assert_eq!(browser.texts("#llvm dd"), ["greedy", before, &after]);
        assert!(browser.shows("#llvm") && !browser.texts("#L7")[0].contains("x99"));
        browser.click(".folded");
        assert!(browser.texts("#L7")[0].contains("x98, x99)"));
        browser.fits_its_width();
    }
}
