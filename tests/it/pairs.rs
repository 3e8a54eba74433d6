//! `check`, `explain` and `reduce` on dumps from before and after a pass.

use crate::sandbox::Sandbox;

const OLD: &str = "fn fill() {
entry:
  rax = pure hash rsi
  trace rax
  br rdx -> first, second
first:
  note rdx
  jump -> start
second:
  note rsi
  jump -> start
start:
  rcx = copy rdi
  jump -> loop
loop:
  store rdi, rcx
  rdi = add rdi, 8
  br rdi -> loop, done
done:
  ret
}
";

/// `OLD` after a copy propagation that misses the write of `rdi` in the loop.
fn wrong() -> String {
    OLD.replace("  rcx = copy rdi\n", "").replace("rdi, rcx", "rdi, rdi")
}

fn pair(after: &str) -> String {
    format!("target x86_64\nbefore {OLD}after {after}")
}

fn with_two_files(after: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("old.rp", format!("target x86_64\n{OLD}"));
    sandbox.write("new.rp", format!("target x86_64\n{after}"));
    sandbox
}

#[test]
fn a_right_pass_is_proved_and_the_verdict_says_what_that_covers() {
    let after = OLD.replace("rcx", "r9");
    Sandbox::new().feed("check -", &pair(&after)).exits(0).says("fill: proved (same effects");
    let row = with_two_files(&after).run("check --json --before old.rp new.rp").exits(0).json();
    assert_eq!((&row["verdict"], &row["not_covered"][0]), (&"proved".into(), &"classes".into()));
}

#[test]
fn a_wrong_pass_is_shown_in_both_dumps() {
    let sandbox = with_two_files(&wrong());
    let row = sandbox.run("check --json --before old.rp new.rp").exits(1).json();
    assert_eq!(
        (&row["rule"], &row["line"], &row["before_line"]),
        (&"value".into(), &16.into(), &17.into())
    );
    let shown = sandbox.run("explain --before old.rp new.rp").exits(1);
    let shown = shown.says("before, old.rp").says("passes on the right value");
    shown.says("after, new.rp").says("makes the wrong value").says("loop (2 times)");
}

#[test]
fn the_page_has_both_dumps_and_keeps_their_text_as_text() {
    let text = pair(&wrong()).replace("  ret\n", "  ret ; </div><script>\n");
    let page = Sandbox::new().feed("explain --html -", &text).exits(1);
    let page = page.says("id=\"before17\"").says("makes the wrong value").says("&lt;script&gt;");
    assert!(!page.out.contains("<script>"));
}

#[test]
fn a_reduced_pair_keeps_its_fault_and_little_else() {
    let sandbox = with_two_files(&wrong());
    let small = sandbox.run("reduce --before old.rp new.rp").exits(0).out;
    assert_eq!(small, sandbox.feed("reduce -", &pair(&wrong())).exits(0).out);
    assert!(["hash", "trace", "note"].iter().all(|it| !small.contains(it)), "{small}");
    sandbox.feed("check -", &small).exits(1).says("rdi = add rdi, 8").says("rcx = copy rdi");
    sandbox.feed("reduce -", &pair(OLD)).exits(2).complains("no pair is wrong");
}

#[test]
fn a_function_without_a_partner_or_with_another_target_is_refused() {
    let sandbox = with_two_files(&OLD.replace("fill", "other"));
    let ran = sandbox.run("check --before old.rp new.rp").exits(2);
    ran.complains("new.rp:2:1: old.rp has no function `other`")
        .complains("old.rp:2:1: new.rp has no function `fill`");
    sandbox.write("new.rp", "target aarch64\nfn fill() {\nb:\nret\n}\n");
    sandbox.run("check --before old.rp new.rp").exits(2).complains("different targets");
}
