//! Standard output, and questions to the user.

use std::io::{self, BufWriter, IsTerminal, Stdout, Write};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use bydawn_core::{Error, OrFail, Result, shorten};
use bydawn_engine::FieldChange;
use bydawn_report::one_line;

static READER_HAS_LEFT: AtomicBool = AtomicBool::new(false);

/// Whether output failed because its reader, such as `head`, wanted no more. That is no error.
pub fn reader_has_left() -> bool {
    READER_HAS_LEFT.load(Relaxed)
}

pub struct Output(Stdout);

impl Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0
            .write(bytes)
            .inspect_err(|error| READER_HAS_LEFT.store(error.kind() == io::ErrorKind::BrokenPipe, Relaxed))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

pub fn stdout() -> BufWriter<Output> {
    BufWriter::new(Output(io::stdout()))
}

pub fn print_json(value: &impl serde::Serialize) -> Result<()> {
    let mut out = stdout();
    serde_json::to_writer(&mut out, value).or_fail("printing")?;
    Ok(writeln!(out).and_then(|()| out.flush())?)
}

/// Asks on the terminal. Without a terminal, the result is a usage error.
pub fn confirm(question: &str) -> Result<bool> {
    if !io::stdin().is_terminal() {
        return Err(Error::usage("nothing was changed").with_hint("To go ahead, add --yes"));
    }
    write!(io::stderr(), "{question} [y/N] ")?;
    let mut answer = String::new();
    io::stdin().read_line(&mut answer)?;
    Ok(["y", "yes"].contains(&answer.trim().to_lowercase().as_str()))
}

/// A value in quotes, or `null`.
pub fn quoted(value: Option<&str>) -> String {
    value.map_or("null".to_owned(), |value| format!("\"{}\"", one_line(&shorten(value, 120))))
}

/// `price: "10.00" → "12.50"`.
pub fn field_change(change: &FieldChange) -> String {
    format!("{}: {} → {}", change.field, quoted(change.old.as_deref()), quoted(change.new.as_deref()))
}
