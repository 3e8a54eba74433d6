//! Catches a panic with the place that it came from, and keeps it off the terminal.

use crate::subject::{Kind, Symptom};
use std::cell::{Cell, RefCell};
use std::panic::{self, AssertUnwindSafe};
use std::path::Path;
use std::sync::Once;

thread_local! {
    static CATCHING: Cell<bool> = const { Cell::new(false) };
    static PLACE: RefCell<Option<String>> = const { RefCell::new(None) };
}

/// Runs `work`. If it panics, that is a symptom of this `kind`, whose cause is the file and line.
pub(crate) fn catching<T>(kind: Kind, work: impl FnOnce() -> T) -> Result<T, Symptom> {
    static HOOK: Once = Once::new();
    HOOK.call_once(install_hook);
    let outer = CATCHING.replace(true);
    let result = panic::catch_unwind(AssertUnwindSafe(work));
    CATCHING.set(outer);
    let place = PLACE.take();
    result.map_err(|payload| {
        let owned = payload.downcast_ref::<String>().map(String::as_str);
        let text = owned.or(payload.downcast_ref::<&str>().copied()).unwrap_or("no message");
        let place = place.unwrap_or_else(|| "an unknown place".into());
        Symptom::new(kind, &place, format!("panicked at {place}: {text}"))
    })
}

/// Panics outside [`catching`] still reach the earlier hook, such as libFuzzer's, which aborts.
fn install_hook() {
    let earlier = panic::take_hook();
    panic::set_hook(Box::new(move |info| {
        if cfg!(panic = "abort") || !CATCHING.get() {
            return earlier(info);
        }
        PLACE.set(info.location().map(|at| format!("{}:{}", short_path(at.file()), at.line())));
    }));
}

/// The file and its folder. What is above them differs from machine to machine.
fn short_path(file: &str) -> String {
    let parts: Vec<_> = Path::new(file).iter().map(|part| part.to_string_lossy()).collect();
    parts[parts.len().saturating_sub(2)..].join("/")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn two_panics_with_one_message_have_different_causes() {
        let first = catching(Kind::Panic, || panic!("no register")).unwrap_err();
        let second = catching(Kind::Panic, || panic!("no register")).unwrap_err();
        assert!(first.cause.starts_with("campaign/panics.rs:"), "{}", first.cause);
        assert!(first.message.ends_with(": no register"));
        assert_ne!(first.cause, second.cause);
    }
}
