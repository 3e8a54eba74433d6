//! Writes a freestanding program round one function: it calls it with many arguments, stands in for all
//! that it calls, and prints what it saw.
//!
//! Invariant: what it prints depends on no address, so all right builds of the function agree on it.

use std::fmt::Write;

pub(super) const ROUNDS: usize = 24;
const MEMORY: usize = 4096;
/// Enough to fill the callee-saved registers.
const LIVE_VALUES: usize = 12;

/// How a program of one architecture asks Linux to write and to exit, and what emulates it.
pub(super) struct System {
    /// The starts of its triples.
    names: &'static [&'static str],
    pub(super) qemu: &'static str,
    /// A triple with the same pointers and order of bytes, whose back end is another.
    pub(super) sibling: Option<&'static str>,
    word: &'static str,
    instruction: &'static str,
    /// For the number of the call, and for three arguments.
    registers: [&'static str; 4],
    write_and_exit: [u32; 2],
}

const POWERPC: System = System {
    names: &["powerpc64le", "ppc64le"],
    qemu: "ppc64le",
    sibling: Some("x86_64-linux"),
    word: "i64",
    instruction: "sc",
    registers: ["r0", "r3", "r4", "r5"],
    write_and_exit: [4, 1],
};
const RISCV: System = System {
    names: &["riscv64"],
    qemu: "riscv64",
    instruction: "ecall",
    registers: ["x17", "x10", "x11", "x12"],
    write_and_exit: [64, 93],
    ..POWERPC
};
const NARROW: System = System { sibling: Some("i686-linux"), word: "i32", ..POWERPC };
const SYSTEMS: [System; 9] = [
    System {
        names: &["x86_64"],
        qemu: "x86_64",
        sibling: Some("aarch64-linux"),
        instruction: "syscall",
        registers: ["rax", "rdi", "rsi", "rdx"],
        write_and_exit: [1, 60],
        ..POWERPC
    },
    System {
        names: &["i386", "i686"],
        qemu: "i386",
        sibling: Some("armv7-linux-gnueabihf"),
        instruction: "int $$128",
        registers: ["eax", "ebx", "ecx", "edx"],
        ..NARROW
    },
    System {
        names: &["aarch64"],
        qemu: "aarch64",
        instruction: "svc 0",
        registers: ["x8", "x0", "x1", "x2"],
        ..RISCV
    },
    RISCV,
    System { names: &["riscv32"], qemu: "riscv32", sibling: NARROW.sibling, word: "i32", ..RISCV },
    System {
        names: &["armv", "thumbv", "arm-"],
        qemu: "arm",
        instruction: "svc 0",
        registers: ["r7", "r0", "r1", "r2"],
        ..NARROW
    },
    POWERPC,
    System { names: &["powerpc-", "ppc32"], qemu: "ppc", sibling: None, ..NARROW },
    System {
        names: &["s390x"],
        qemu: "s390x",
        sibling: None,
        instruction: "svc 0",
        registers: ["r1", "r2", "r3", "r4"],
        ..POWERPC
    },
];

impl System {
    /// None unless Linux runs its programs.
    pub(super) fn of(triple: &str) -> Option<&'static Self> {
        let is_elf = !["windows", "apple", "darwin", "aix", "mingw", "_be"]
            .iter()
            .any(|it| triple.contains(it));
        SYSTEMS.iter().find(|it| {
            is_elf && it.names.iter().any(|name| [triple, "-"].concat().starts_with(name))
        })
    }

    fn call(&self, number: u32, arguments: &str) -> String {
        let (word, [first, a, b, c]) = (self.word, self.registers);
        format!(
            "call void asm sideeffect \"{}\", \"{{{first}}},{{{a}}},{{{b}}},{{{c}}},~{{memory}}\"({word} {number}, {arguments})",
            self.instruction
        )
    }
}

/// The head of a function, as `opt` prints it.
struct Head<'a> {
    /// Its convention, the attributes of its result, and that type.
    prefix: String,
    result: &'a str,
    name: &'a str,
    /// Each with its attributes, and without its name.
    parameters: Vec<&'a str>,
}

/// The pieces between the separators that no bracket encloses, up to a bracket that closes none.
fn pieces(text: &str, separator: char) -> Vec<&str> {
    let (mut depth, mut start, mut all) = (0, 0, Vec::new());
    for (at, c) in text.char_indices().chain([(text.len(), ')')]) {
        depth += i32::from("([{<".contains(c)) - i32::from(")]}>".contains(c));
        if depth < 0 || depth == 0 && c == separator {
            all.push(text[start..at].trim());
            start = at + 1;
        }
        if depth < 0 {
            break;
        }
    }
    all.retain(|it| !it.is_empty());
    all
}

impl<'a> Head<'a> {
    fn read(line: &'a str) -> Option<Self> {
        const LINKAGE: [&str; 11] = [
            "define",
            "declare",
            "dso_local",
            "hidden",
            "protected",
            "internal",
            "private",
            "weak",
            "weak_odr",
            "linkonce_odr",
            "extern_weak",
        ];
        let (start, rest) = line.split_at(line.find(" @")?);
        let (name, rest) = rest.trim_start().split_once('(')?;
        let words = pieces(start, ' ');
        let prefix =
            words.iter().copied().filter(|it| !LINKAGE.contains(it) && !it.starts_with('!'));
        let unnamed = |it: &'a str| {
            it.rsplit_once(" %").filter(|it| !it.1.contains([')', ' '])).map_or(it, |it| it.0)
        };
        let parameters = pieces(rest, ',').into_iter().map(unnamed).collect();
        Some(Self {
            prefix: Vec::from_iter(prefix).join(" "),
            result: words.last()?,
            name,
            parameters,
        })
    }
}

fn type_of(parameter: &str) -> &str {
    pieces(parameter, ' ').first().copied().unwrap_or_default()
}

fn integer_width(of: &str) -> Option<u32> {
    of.strip_prefix('i')?.parse().ok()
}

/// The line that makes `to` the low 64 bits of an integer.
fn as_word(to: &str, of: &str, value: &str) -> Option<String> {
    let how = ["zext", "bitcast", "trunc"][(integer_width(of)?.cmp(&64) as i8 + 1) as usize];
    Some(format!("  {to} = {how} {of} {value} to i64\n"))
}

fn argument(of: &str, round: usize, position: usize) -> String {
    const NUMBERS: [u32; 11] = [5, 0, 1, 2, 9, 77, 3, 4, 1, 0, 100];
    let number = NUMBERS[(round + position * (1 + round / NUMBERS.len())) % NUMBERS.len()];
    match of {
        "ptr" => format!("getelementptr (i8, ptr @driver.memory, i32 {})", 256 * (position % 8)),
        "i1" => (number % 2).to_string(),
        "float" | "double" => format!("{number}.0"),
        _ if integer_width(of).is_some() => number.to_string(),
        _ => "zeroinitializer".into(),
    }
}

/// The call of a round, as a person would write it.
pub(super) fn shown_call(module: &str, function: &str, round: usize) -> Option<String> {
    let head = definition(module, function)?;
    let shown = |(at, it): (usize, &&str)| {
        if type_of(it) == "ptr" { "zeroed memory".into() } else { argument(type_of(it), round, at) }
    };
    Some(format!(
        "{function}({})",
        Vec::from_iter(head.parameters.iter().filter(|it| **it != "...").enumerate().map(shown))
            .join(", ")
    ))
}

fn definition<'a>(module: &'a str, function: &str) -> Option<Head<'a>> {
    let mut heads = module.lines().filter(|it| it.starts_with("define ")).filter_map(Head::read);
    heads.find(|it| it.name.trim_matches(['@', '"']) == function)
}

/// A function that adds its integers to the checksum, and gives a small number.
fn stand_in(head: &Head, returns: bool) -> String {
    let named =
        |(at, it): (usize, &&str)| if *it == "..." { "...".into() } else { format!("{it} %p{at}") };
    let parameters = Vec::from_iter(head.parameters.iter().enumerate().map(named)).join(", ");
    let mut text = format!(
        "define {} {}({parameters}) #0 {{\n  call void @driver.mix(i64 {})\n",
        head.prefix,
        head.name,
        head.name.len()
    );
    for (at, parameter) in head.parameters.iter().enumerate() {
        let word = as_word(&format!("%w{at}"), type_of(parameter), &format!("%p{at}"));
        text.extend(word.map(|it| format!("{it}  call void @driver.mix(i64 %w{at})\n")));
    }
    text + &match head.result {
        _ if !returns => {
            "  call void @driver.print(i64 0)\n  call void @driver.exit()\n  unreachable\n}\n"
                .into()
        }
        "void" => "  ret void\n}\n".into(),
        of => format!("  ret {of} {}\n}}\n", argument(of, 1, 0)),
    }
}

/// It prints two numbers of eight bytes for each round: the result, and the checksum so far.
pub(super) fn module(system: &System, module: &str, function: &str) -> Option<String> {
    let (word, [write, exit], callee) =
        (system.word, system.write_and_exit, definition(module, function)?);
    let mut text = String::new();
    let mut regions = vec!["@driver.memory"];
    let lines: Vec<&str> = [""].into_iter().chain(module.lines()).collect();
    for &[comment, line] in lines.array_windows() {
        if line.starts_with("target ") || line.starts_with('%') && line.contains(" = type ") {
            writeln!(text, "{line}").ok()?;
        } else if line.starts_with('@') && line.contains(" = external ") {
            regions.push(line.split_once(" = ")?.0);
        } else if line.starts_with("declare ") && !line.contains(" @llvm.") {
            text += &stand_in(&Head::read(line)?, !comment.contains("noreturn"));
        }
    }
    let attribute = |name: &str| {
        module
            .split_once(name)
            .and_then(|it| Some(format!("{name}{}\"", it.1.split_once('"')?.0)))
            .unwrap_or_default()
    };
    let machine = ["\"target-features\"=\"", "\"target-cpu\"=\""].map(attribute).join(" ");
    let (print, leave) = (
        system.call(write, &format!("{word} 1, ptr %out, {word} 16")),
        system.call(exit, &format!("{word} 0, {word} 0, {word} 0")),
    );
    let sums: String =
        regions.iter().map(|it| format!("  call void @driver.sum(ptr {it})\n")).collect();
    regions.iter().for_each(|it| {
        text += &format!("{it} = global [{} x i8] zeroinitializer, align 256\n", 16 * MEMORY)
    });
    write!(
        text,
        "{}",
        include_str!("driver.ll")
            .replace("WORD", word)
            .replace("PRINT", &print)
            .replace("EXIT", &leave)
            .replace("SUMS", &sums)
            .replace("MEMORY", &MEMORY.to_string())
    )
    .ok()?;
    writeln!(
        text,
        "attributes #0 = {{ nounwind noinline {machine} }}\ndeclare {} {}({})",
        callee.prefix,
        callee.name,
        callee.parameters.join(", ")
    )
    .ok()?;
    let fixed: Vec<&str> = callee.parameters.iter().copied().filter(|&it| it != "...").collect();
    let signature = if fixed.len() < callee.parameters.len() {
        format!(" ({})", Vec::from_iter(callee.parameters.iter().map(|it| type_of(it))).join(", "))
    } else {
        String::new()
    };
    text += "define void @driver.run() #0 {\n";
    for round in 0..ROUNDS {
        (0..LIVE_VALUES)
            .for_each(|it| text += &format!("  %live{round}.{it} = call {word} @driver.next()\n"));
        let arguments = fixed
            .iter()
            .enumerate()
            .map(|(at, it)| format!("{it} {}", argument(type_of(it), round, at)));
        let assigned =
            if callee.result == "void" { String::new() } else { format!("%r{round} = ") };
        writeln!(
            text,
            "  {assigned}call {}{signature} {}({})",
            callee.prefix,
            callee.name,
            Vec::from_iter(arguments).join(", ")
        )
        .ok()?;
        text += &as_word(&format!("%w{round}"), callee.result, &format!("%r{round}"))
            .unwrap_or(format!("  %w{round} = add i64 0, 0\n"));
        for it in 0..LIVE_VALUES {
            text += &as_word(&format!("%kept{round}.{it}"), word, &format!("%live{round}.{it}"))?;
            writeln!(text, "  call void @driver.mix(i64 %kept{round}.{it})").ok()?;
        }
        writeln!(text, "  call void @driver.print(i64 %w{round})").ok()?;
    }
    Some(text + "  ret void\n}\n")
}
