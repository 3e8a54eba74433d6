//! Compiles CLIF and Wasm with Cranelift, and exports what regalloc2 was given and what it gave.
//! It judges nothing, so no change to the judges rebuilds it.
//!
//! A request is a line `FORMAT TRIPLE ALGORITHM LENGTH SETTING…`, and then that many bytes.
//! `wire.rs` has the replies.

mod clif;
mod export;
mod wasm;
mod wire;

use std::error::Error;
use std::io::{Read, Write, stdin, stdout};
use std::panic::{AssertUnwindSafe, catch_unwind};
use target_lexicon::Triple;
use wire::Tag;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

struct Request<'a> {
    triple: Triple,
    /// The value of the setting `regalloc_algorithm`.
    algorithm: &'a str,
    /// Each is `NAME` or `NAME=VALUE`.
    settings: &'a [&'a str],
}

fn send(tag: Tag, payload: impl AsRef<[u8]>) {
    let payload = payload.as_ref();
    let frame = [&[tag as u8][..], &(payload.len() as u32).to_le_bytes(), payload].concat();
    let mut out = stdout().lock();
    if out.write_all(&frame).and_then(|()| out.flush()).is_err() {
        std::process::exit(0);
    }
}

/// Reports one function, so that its failure does not hide those after it. False if it failed.
fn compiling(name: &str, variant: &str, compile: impl FnOnce() -> Result<()>) -> bool {
    send(Tag::Function, format!("{variant}\n{name}"));
    let compiled = catch_unwind(AssertUnwindSafe(compile));
    if let Ok(Err(error)) = &compiled {
        send(Tag::Error, error.to_string());
    }
    send(Tag::Compiled, "");
    matches!(compiled, Ok(Ok(())))
}

fn serve(format: &str, request: &Request, input: &[u8]) -> Result<()> {
    match format {
        "clif" => clif::compile(request, std::str::from_utf8(input)?),
        "wasm" => wasm::compile(request, &wat::parse_bytes(input)?),
        "smith" => wasm::compile(request, &wasm::generate(input)?),
        "smith-text" => {
            send(Tag::Text, wasmprinter::print_bytes(wasm::generate(input)?)?);
            Ok(())
        }
        _ => Err(format!("there is no format `{format}`").into()),
    }
}

fn serve_all() -> Result<()> {
    let mut line = String::new();
    while stdin().read_line(&mut line)? > 0 {
        let words: Vec<&str> = line.split_whitespace().collect();
        let [format, triple, algorithm, length, settings @ ..] = &words[..] else {
            return Err("a request is cut short".into());
        };
        let mut input = vec![0; length.parse()?];
        stdin().read_exact(&mut input)?;
        let request = Request { triple: triple.parse()?, algorithm, settings };
        if let Ok(Err(error)) = catch_unwind(|| serve(format, &request, &input)) {
            send(Tag::Error, error.to_string());
        }
        send(Tag::End, "");
        line.clear();
    }
    Ok(())
}

fn main() -> Result<()> {
    // Cranelift's lowering has very large frames when it is not optimised.
    const STACK_BYTES: usize = 64 << 20;
    regalloc2::ALLOCATE.get_or_init(|| export::allocate);
    std::panic::set_hook(Box::new(|panic| {
        let place = panic.location().map(|it| format!("{}:{}", it.file(), it.line()));
        let message = panic.payload_as_str().unwrap_or_default();
        send(Tag::Panic, format!("{}\n{message}", place.unwrap_or_default()));
    }));
    let server = std::thread::Builder::new().stack_size(STACK_BYTES);
    let served = server.spawn(|| serve_all().map_err(|error| error.to_string()))?.join();
    Ok(served.map_err(|_| "the helper panicked")??)
}
