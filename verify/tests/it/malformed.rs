//! A malformed file is told where it is at fault, and why.
//!
//! In each text, `^` stands before the place that the error must name.

use regproof_verify::{Error, check, parse};

const TARGET: &str = "target t {
  reg r0..r3 sp : 64
  reg w0 = r0[0:32]
  class gpr = r0..r3
  class half = w0
  class r1 = r1 r2
  stable sp
}
";

fn first_error(text: &str) -> Option<Error> {
    let judged = parse(text).and_then(|file| {
        file.functions.iter().try_for_each(|listing| check(&file.target, listing).map(drop))
    });
    judged.err()
}

fn assert_refused(frame: &str, cases: &[(&str, &str)]) {
    let mut faults = Vec::new();
    for (part, cause) in cases {
        let text = frame.replace("PART", part);
        let (before, after) = text.split_once('^').unwrap();
        let line = before.split('\n').count();
        let column = before.rsplit('\n').next().unwrap().chars().count() + 1;
        let message = first_error(&format!("{before}{after}")).map(|error| error.to_string());
        let place = format!("{line}:{column}: ");
        if !message.as_ref().is_some_and(|text| text.starts_with(&place) && text.contains(cause)) {
            faults.push(format!("{part:.80}: expected {place}{cause}, found {message:?}"));
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn a_misspelt_name_gets_the_nearest() {
    let frame = format!("{TARGET}fn f(%total:gpr(r0)) {{\nentry:\nPART\nfinish:\nret\n}}");
    let cases = [
        ("op %total@^spp -> finish", "`sp`?"),
        ("%b:^gpt@r0 = op -> finish", "`gpr`?"),
        ("op ^%totla@r0 -> finish", "`%total`?"),
        ("op -> ^finsih", "`finish`?"),
    ];
    assert_refused(&frame, &cases);
    assert_refused("PART", &[("target ^aarch46", "`aarch64`?")]);
}

#[test]
fn a_value_that_no_allocation_could_keep_is_refused() {
    let cases = [
        ("lanes l of v : 64\nreg ^p = v l", "destroys another"),
        ("reg w = v[0:32] zeroing\nreg h = v[32:64]\nreg ^p = w h", "destroys another"),
    ];
    assert_refused("target t {\nreg v : 64\nPART\n}", &cases);
    let frame = format!("{TARGET}fn f() {{\nentry:\nPART\nnext:\nret\n}}");
    assert_refused(&frame, &[("^$sp = op -> next, next without(0)", "reserved register")]);
}

#[test]
fn files() {
    let cases = [
        ("^", "the file is empty"),
        ("^fn f() {", "expected `target`"),
        ("target ^sparc", "not a built-in target"),
        ("target ^\"t.rp\"", "cannot be read from another file"),
        ("^target t {\nreg a : 1", "no closing `}`"),
        ("target t {\n} ^x", "expected the end of the line"),
        ("target x86_64\n^target riscv64", "one target"),
        ("target x86_64\n^}", "expected `fn`"),
        ("target x86_64^\rfn f() {", "carriage return"),
        ("; a comment^\rtarget x86_64", "carriage return"),
        ("target x86_64 ^# comment", "unexpected character '#'"),
        ("target x86_64\n^\u{feff}", "U+FEFF"),
    ];
    assert_refused("PART", &cases);
}

#[test]
fn targets() {
    let long_range = format!("reg ^a{}..a1 : 8", "0".repeat(70_000));
    let long_name = format!("reg ^{} : 8", "a".repeat(256));
    let cases = [
        ("^register a : 8", "not a statement"),
        ("reg a : ^0", "within the limits 1 and 8192"),
        ("reg a : ^8193", "within the limits 1 and 8192"),
        ("reg a^", "expected `:` and a width"),
        ("reg ^r1 : 8", "declared twice"),
        ("reg ^7 : 8", "would read as an immediate"),
        ("reg ^a3..a1 : 8", "runs backwards"),
        ("reg ^a0..b1 : 8", "must differ in one number"),
        ("reg ^a0..a4000000000 : 8", "past the limit of 65535 registers"),
        ("reg ^a0..a99999999999999999999 : 8", "too large"),
        (&long_range, "past the limit of 255 bytes"),
        (&long_name, "past the limit of 255 bytes"),
        ("reg a = ^a", "unknown register `a`"),
        ("reg a = r0^[8:65]", "outside `r0`"),
        ("reg a = r0^[8:8]", "has no bits"),
        ("reg ^a = r0 r0[0:8]", "overlap"),
        ("reg b : 8192\nreg ^a = b r0", "past the limit of 8192"),
        ("reg a b = ^r0", "2 views need as many registers"),
        ("reg a : 8\nclass ^c = r0 a", "mixes widths"),
        ("class ^c = r0 r0", "twice"),
        ("class c = r0\nclass ^c = r1", "declared twice"),
        ("class ^c : 3 of r0 r1", "no members"),
        ("reserved ^R0", "unknown register `R0`"),
        ("constant r0 = ^0x10000000000000000", "too wide"),
        ("constant r0 = 0\nconstant r0 = ^1", "a second value"),
        ("slot_align ^3", "not a power of two"),
        ("class c = r0\nframe_base ^r1 reach [0:8] via c", "must be `stable`"),
        ("bank a = r0\nbank ^b = r0", "in two banks"),
        ("no_copy ^a -> frame", "unknown bank"),
        ("class ^c = r0\nbank a = r0 r1\nno_copy a -> frame", "no way to spill"),
    ];
    assert_refused("target t {\nreg r0 r1 : 64\nPART\n}", &cases);
}

#[test]
fn headers() {
    let cases = [
        ("fn f(%a:gpr^) {", "where the parameter arrives"),
        ("fn f(^%a(r0)) {", "%a has no class"),
        ("fn f(%a:^fpr(r0)) {", "unknown class `fpr`"),
        ("^fn f(%a:gpr(w0)) {", "has 64 bits"),
        ("^fn f(%a:gpr(r0), %a(r2)) {", "a parameter twice"),
        ("^fn f(%a:gpr([sp + 8])) {", "only an allocated operand"),
        ("^fn f(%a:gpr(r0)) {\nvreg %a counter", "both a parameter and a counter"),
        ("^fn f() preserves(sp) {", "`sp` is reserved"),
        ("^fn f() preserves(r0) reserved(w0) {", "`r0` is reserved"),
        ("fn f() reserved(^[0]) {", "nothing gives this frame location's width"),
        ("fn f() frame[8:^0] {", "the frame's end"),
        ("^fn f() lowered {", "needs a target with a `frame_base`"),
        ("fn f()^", "or `{`"),
        ("fn f() {\nvreg ^%a:gpr", "nothing writes %a"),
        ("fn f() {\nvreg %a:gpr ^hot", "not a flag"),
        ("fn f() {\nvreg ^%a:gpr counter pinned(w0)", "of another width"),
        ("fn f() {\n^ret", "expected a block's label"),
        ("^fn f() {\n}\nfn g() {", "no blocks"),
        ("^fn f() {\nentry:\nret\nfn g() {", "no closing `}`"),
        ("fn f() {\nentry:\nret\n}\n^fn f() {", "defined twice"),
        ("fn f() {\n^first(%p:gpr):\njump -> entry", "entry block cannot have parameters"),
    ];
    assert_refused(&format!("{TARGET}PART\nentry:\nret\n}}"), &cases);
}

#[test]
fn blocks() {
    let cases = [
        ("^use %a@r0", "must end with successors"),
        ("ret\n^nop", "nothing may follow `ret`"),
        ("^ret -> entry", "has no successors"),
        ("^\"ret\"", "must end with successors"),
        ("^+ ret", "never `+` or `-`"),
        ("^- jump -> entry", "never `+` or `-`"),
        ("jump -> entry\n^+ r0 = copy r1", "only `+ edge` lines"),
        ("jump -> entry\n^+ edge 1: r0 = copy r1", "there is no edge 1"),
        ("jump -> entry\n^edge 0: nop", "only inserted code"),
        ("jump -> entry\n^+ edge 0: ret", "no terminator"),
        ("^+ edge 0: r0 = copy r1\njump -> entry", "there is no edge 0"),
        ("jump -> ^Entry", "unknown block `Entry`"),
        ("jump ->^", "a successor's label"),
        ("ret\n^entry:\nret", "defined twice"),
        ("ret\n^lost:\njump -> lost", "no path reaches block `lost`"),
        ("jump -> next\n^next:", "is empty"),
        ("^jump -> entry(%a)", "takes 0 arguments, and is given 1"),
        ("^jump -> next(%a@r0)\nnext(%p:gpr):\nret", "no constraint and no location"),
        ("^jump -> next($r0)\nnext(%p:gpr):\nret", "a vreg or an immediate"),
        ("^jump -> next(%a)\nnext(%p:half):\nret", "differ in width"),
        ("jump -> next(1, 2)\n^next(%p:gpr, %p):\nret", "a parameter twice"),
        ("^%b:gpr@r1 = add %a@r0, 1 safepoint\nret", "only an opaque instruction with effects"),
        ("^call roots([sp + 8]:64)\nret", "a plain offset"),
        ("^+ call unwinds(entry)\nret", "never `+` or `-`"),
        ("call unwinds(^nowhere)\nret", "unknown block `nowhere`"),
        ("^%b:gpr(also)@r1 = load\nret", "repeats the vreg and bits"),
        ("^%b:gpr(also)@r1, %b@r2 = load\nret", "come last"),
        ("^%b:gpr@r1, %b(also)@r2 = copy %a@r0\nret", "no result with `also`"),
        ("^use %a(also)@r0\nret", "are for results"),
        ("^%b:gpr@r1, %b(also)@r2 = try -> entry without(0)", "both places"),
        ("^jump -> entry without(0)", "does not have"),
    ];
    assert_refused(&format!("{TARGET}fn f(%a:gpr(r0)) {{\nentry:\nPART\n}}"), &cases);
}

#[test]
fn operands() {
    let huge = format!("use ^0x1{}", "0".repeat(2048));
    let cases = [
        ("^use %a", "has no `@location`"),
        ("use ^%b:gpr@r0", "nothing writes %b"),
        ("use ^%a:half@w0", "already has the class `gpr`"),
        ("use %a@^r9", "unknown register `r9`"),
        ("use %a@r0 ^%a@r0", "expected the end of the line"),
        ("use %a@r0,^", "expected an operand"),
        ("^use %a[32:65]@r0", "outside %a"),
        ("use %a@^r0[0:65]", "outside `r0`"),
        ("use %a@[^536870912]", "within the limits"),
        ("use %a@[0]:^0", "within the limits"),
        ("^use %a@[0]:8193", "past the limit of 8192 bits"),
        ("^use %a@[sp + 8]", "needs a target with a `frame_base`"),
        ("use $r0^@r0", "has no `@`"),
        ("^use r0", "only inserted code"),
        ("use \"é\", ^\"x", "not closed"),
        ("use ^\"\\x41\"", "JSON's escapes"),
        ("use ^12ab", "not a decimal or 0x number"),
        (&huge, "at most 8192 bits"),
        ("use %a(^soon)@r0", "not a constraint"),
        ("use %a(r0, ^r2)@r0", "conflicts"),
        ("use %a(^r1)@r1", "ambiguous"),
        ("^use %a(early)@r0", "are for results"),
        ("^use %a(tied 0)@r0", "are for results"),
        ("^%a(late)@r0 = op", "are for inputs"),
        ("^%a(const)@r0 = op", "are for inputs"),
        ("^%a(tied 1)@r0 = op %a@r0", "no such input"),
        ("^%a(tied 0)@r0 = op 7", "is a constant"),
        ("^%a@r0, %a[0:8]@r2[0:8] = op", "the same bits of %a"),
        ("^7 = op", "cannot be a result"),
        ("^+ r2 = copy %a@r0", "names locations bare"),
        ("^+ $r2 = copy r0", "names locations bare"),
        ("^+ [0] = copy [8]", "nothing gives this frame location's width"),
        ("^+ [0] = imm 1", "nothing gives this frame location's width"),
        ("call clobbers(^[0])", "nothing gives this frame location's width"),
        ("^call clobbers([0]:16777217)", "a clobber is past the limit"),
    ];
    assert_refused(&format!("{TARGET}fn f(%a:gpr(r0)) {{\nentry:\n\tPART\nret\n}}"), &cases);
}

#[test]
fn clauses_literals_and_loads() {
    let too_many = format!("^op %a@r0 ignores({})", ["0"; 257].join(", "));
    let cases = [
        ("^op %a@r0, 1 commutes(0, 1)", "is a constant"),
        ("^op %a@r0 commutes(0, 1)", "no such input"),
        ("^op %a@r0 commutes(0, 0)", "two inputs of one width"),
        ("^op %a@r0, %a[0:32]@w0 same(0, 1)", "two inputs of one width"),
        ("^op %a@r0, $r2 commutes(0, 1)", "two vregs of one class"),
        ("^%a@r0 = sub %a@r0, %a@r0 commutes(0, 1)", "`sub` do not commute"),
        ("^op %a@r0, %a@r0 commutes(0, 1) safepoint", "not of a safepoint"),
        ("^op %a@r0, %a@r0 commutes(0, 1) ignores(1)", "not in `same` or `ignores`"),
        ("op %a@r0, %a@r0 commutes(0, 1) ^commutes(0, 1)", "one `commutes` at most"),
        ("op %a@r0 commutes(0^)", "expected `,`"),
        ("^op %a@r0, %a@r0 exchanged", "that `commutes` can be `exchanged`"),
        ("^%a@r0 = not %a@r0 ignores(0)", "only an opaque instruction `ignores`"),
        ("%a@r0 = pure f %a@r0 ignores(0)\n^%a@r0 = pure f %a@r0", "as on line 11"),
        (&too_many, "past the limit of 256"),
        ("^%a@r0 = load reads(heap)", "after `pure`"),
        ("^%a@r0 = pure load writes(heap)", "with effects `writes`"),
        ("store writes(^\"heap\")", "a region's name"),
        ("store ^7@r0", "needs a class"),
        ("^store 7:gpr", "7:gpr has no `@location`"),
        ("^7:gpr@r0 = op", "7 cannot be a result"),
        ("^%a(memory)@r0 = op", "are for inputs"),
        ("^op %a(memory, late)@r0", "both `memory` and `late`"),
        ("op %a(memory)@{load r0^}", "expected `reads`"),
        ("^op %a(memory)@{load r0 reads()}", "at least one region"),
        ("^op %a(memory)@{load [0]:64 reads(heap)}", "bare registers and constants"),
        ("^call derived(r2 from r0)", "only a safepoint"),
        ("call roots(r0) derived(r2 ^r0)", "expected `from`"),
    ];
    assert_refused(&format!("{TARGET}fn f(%a:gpr(r0)) {{\nentry:\nPART\nret\n}}"), &cases);
    let cases = [
        ("^fn f() stable(r0) reserved(w0) {", "cannot be in `stable`"),
        ("^fn f() pushes {", "needs a target with a `frame_base`"),
        ("fn f(%p:gpr(r0)) {\nvreg ^%d:gpr counter derived(%p)", "not a `ref` of its width"),
        ("fn f(%p:gpr ref(r0)) {\nvreg ^%d:half counter derived(%p)", "not a `ref` of its width"),
        ("fn f(^%p:gpr ref(r0)) {\nvreg %p derived(%p)", "both `ref` and `derived`"),
    ];
    assert_refused(&format!("{TARGET}PART\nentry:\nret\n}}"), &cases);
    let cases = [
        ("class c = r0\npairs c reach [0:8]\npairs ^c reach [0:8]", "given twice"),
        ("reg b : 1\nclass c = b\npairs ^c reach [0:8]", "not whole bytes"),
        ("clobbers r0 on ^cmp", "not a known opcode"),
        ("clobbers r0 on add in ^r1", "expected `frame`"),
    ];
    assert_refused("target t {\nreg r0 r1 : 64\nPART\n}", &cases);
}

#[test]
fn no_word_of_a_clause_takes_a_name_from_an_opcode_a_register_or_a_class() {
    let words = "commutes exchanged same ignores reads writes derived from memory pushes stable pairs clobbering";
    for word in words.split(' ') {
        let as_register = format!(
            "target t {{\nreg a {word} : 8\nreg both = a {word}\nclass c = a {word}\n}}
            fn {word}(%{word}:c({word})) {{\n{word}:\n+ a = copy {word}\n+ {word} = pure {word} a\n{word} %{word}(a)@a
            %r:c({word})@{word} = {word}\nret %r({word})@{word}\n}}"
        );
        let as_class = format!(
            "target t {{\nreg a b : 8\nclass c = a b\nclass {word} = b\n}}
            fn f(%v:c(a)) {{\nentry:\nret %v({word})@a\n}}"
        );
        for (text, rule) in [(as_register, None), (as_class, Some("class"))] {
            let file = parse(&text).unwrap_or_else(|error| panic!("{error}\n{text}"));
            let verdict = check(&file.target, &file.functions[0]).unwrap();
            assert_eq!(
                (verdict.is_proved(), verdict.failure().map(|it| it.rule)),
                (rule.is_none(), rule),
                "{text}"
            );
        }
    }
}

#[test]
fn a_bad_shape_is_an_error_in_the_original_and_wrong_in_inserted_code() {
    let shapes = "copy | $r0 = copy | $r0 = copy $w0 | $r0 = copy $r1, $r2 | $r0 = swap $r1
        | $r1, $w0 = swap $r1, $w0 | $r0 = imm $r1 | imm 1 | $r0, $r1 = imm 1 | $r0 = undef 1
        | $r0 = add $r1 | $r0 = sub $r1, $w0 | $r0 = mul $w0, $r1 | $r0, $r1 = and $r1, $r2
        | $r0 = or 1, 2, 3 | $r0 = not $w0 | $r0 = smul $r1, $w0 | $r0 = umul $w0, $r1
        | $r0 = shl $w0, 1 | $r0 = bset $r1 | $r0 = clz | $w0 = zext $r1 | $w0 = sext $r1
        | $w0 = extract $r1, 33 | $w0 = extract $r1, -1 | $w0 = extract $r1, $r2
        | $w0 = extract 5, 0 | $w0 = extract $r1, \"x\" | $r0 = insert $r1, $w0, 33
        | $r0 = insert $r1, 5, 0 | $r0 = insert 5, $w0, 0 | $r0 = insert $w0, $w0, 0";
    let frame = format!("{TARGET}fn f() {{\nentry:\nPART\nret\n}}");
    for shape in shapes.split('|').map(str::trim) {
        for mark in ["", "- "] {
            assert_refused(&frame, &[(&format!("^{mark}{shape}"), "` takes ")]);
        }
        let file = parse(&frame.replace("PART", &format!("+ {}", shape.replace('$', "")))).unwrap();
        let verdict = check(&file.target, &file.functions[0]).unwrap();
        assert_eq!(verdict.failure().map(|failure| failure.rule), Some("shape"), "{shape}");
    }
}

#[test]
fn a_mask_refuses_a_tuple_of_a_scalar_and_a_vector() {
    let frame = "target t {
  reg s0 exec v0..v2 : 8
  reg mixed = s0 v2
  reg wide = v0 v1
  class vgpr = v0..v2
  stable exec
  bank scalar = s0 exec
  bank vector vector = v0..v2
}
fn f() mask(exec) {
entry:
  PART
  ret
}";
    assert_refused(frame, &[("^+ mixed = copy wide", "part scalar and part vector")]);
}
