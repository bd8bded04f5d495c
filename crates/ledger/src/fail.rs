//! Named crash points, one after each durable step, for tests of recovery.

/// In a debug build, `BYDAWN_CRASH_AT=name:3` ends the process abruptly the third time that it passes that point.
/// With `BYDAWN_CRASH_BY=STOP` it sends itself that signal instead, and goes on when it is woken.
#[cfg(debug_assertions)]
pub fn point(name: &str) {
    use std::sync::LazyLock;
    use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

    static CHOSEN: LazyLock<Option<(String, AtomicU32)>> = LazyLock::new(|| {
        let setting = std::env::var("BYDAWN_CRASH_AT").ok()?;
        let (name, passes) = setting.split_once(':')?;
        Some((name.to_owned(), AtomicU32::new(passes.parse().ok()?)))
    });
    if CHOSEN.as_ref().is_some_and(|(chosen, passes)| chosen == name && passes.fetch_sub(1, SeqCst) == 1) {
        let Ok(signal) = std::env::var("BYDAWN_CRASH_BY") else { std::process::abort() };
        // The signal may take a moment to reach this thread.
        drop(std::process::Command::new("sh").args(["-c", r#"kill "-$0" "$PPID"; sleep 0.3"#, &signal]).status());
    }
}

#[cfg(not(debug_assertions))]
#[inline(always)]
pub fn point(_name: &str) {}
