//! Turns a Singer tap's messages into JSON Lines: the records of one stream, byte for byte.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::io::{self, BufRead, Cursor, Read};

use bydawn_core::settings::{Size, suggestion};
use bydawn_core::{Error, Result, shorten};
use serde::Deserialize;
use serde_json::value::RawValue;

const LONGEST_MESSAGE: Size = Size::megabytes(16);
/// How many other streams are remembered, to be named if the job's is not among them.
const MOST_NAMED: usize = 20;

/// The specification allows types and members besides those that it lists.
#[derive(Deserialize)]
struct Message<'a> {
    #[serde(rename = "type", borrow)]
    kind: Cow<'a, str>,
    #[serde(borrow)]
    stream: Option<Cow<'a, str>>,
    #[serde(borrow)]
    record: Option<&'a RawValue>,
}

pub(super) struct StreamRecords<'a, R> {
    messages: R,
    stream: &'a str,
    line: Vec<u8>,
    line_number: u64,
    record: Cursor<Vec<u8>>,
    /// Whether the tap has sent the stream's schema or one of its records.
    has_stream: bool,
    other_streams: BTreeSet<String>,
}

impl<'a, R: BufRead> StreamRecords<'a, R> {
    pub fn new(messages: R, stream: &'a str) -> Self {
        Self {
            messages,
            stream,
            line: Vec::new(),
            line_number: 0,
            record: Cursor::default(),
            has_stream: false,
            other_streams: BTreeSet::new(),
        }
    }

    /// Moves on to the stream's next record. Returns false at the end of the messages.
    fn next_record(&mut self) -> Result<bool> {
        loop {
            self.line.clear();
            self.line_number += 1;
            let length = self.messages.by_ref().take(LONGEST_MESSAGE.0 + 1).read_until(b'\n', &mut self.line)?;
            if length == 0 {
                return if self.has_stream { Ok(false) } else { Err(self.stream_is_missing()) };
            }
            if self.take_line().map_err(|error| error.context(format_args!("line {}", self.line_number)))? {
                return Ok(true);
            }
        }
    }

    /// Returns whether the line was a record of the stream.
    fn take_line(&mut self) -> Result<bool> {
        if self.line.len() as u64 > LONGEST_MESSAGE.0 {
            return Err(Error::lasting(format!("it is longer than {LONGEST_MESSAGE}")));
        }
        if self.line.trim_ascii().is_empty() {
            return Ok(false);
        }
        // A line that cannot be read may be a record, so it is never passed over. The parser's words may quote it.
        let message: Message<'_> = serde_json::from_slice(&self.line).map_err(|_| {
            Error::lasting("it is not a Singer message").with_hint("A tap must write its log to standard error")
        })?;
        let is = |kind: &str| message.kind.eq_ignore_ascii_case(kind);
        if !(is("RECORD") || is("SCHEMA") || is("BATCH")) {
            return Ok(false);
        }
        let stream = message.stream.as_deref().ok_or_else(|| Error::lasting("the message names no stream"))?;
        if stream != self.stream {
            if self.other_streams.len() < MOST_NAMED && !self.other_streams.contains(stream) {
                self.other_streams.insert(shorten(stream, 100).into_owned());
            }
            return Ok(false);
        }
        self.has_stream = true;
        if is("BATCH") {
            let error = Error::lasting("the tap sends its records as files (BATCH), which are not read");
            return Err(error.with_hint("Take `batch_config` out of the tap's configuration"));
        }
        if is("SCHEMA") {
            return Ok(false);
        }
        let record = message.record.map(RawValue::get).filter(|record| record.starts_with('{'));
        let record = record.ok_or_else(|| Error::lasting("the message has no record"))?;
        self.record.set_position(0);
        let text = self.record.get_mut();
        text.clear();
        text.extend_from_slice(record.as_bytes());
        text.push(b'\n');
        Ok(true)
    }

    /// A tap is silent about a stream that it was not told to read, which must not pass for an empty list.
    fn stream_is_missing(&self) -> Error {
        let mut message = format!("the tap sent neither a schema nor a record for the stream `{}`", self.stream);
        if !self.other_streams.is_empty() {
            let names = || self.other_streams.iter().map(String::as_str);
            let listed = names().collect::<Vec<_>>().join("`, `");
            message += &format!(", but has `{listed}`{}", suggestion(self.stream, names()));
        }
        Error::lasting(message).with_hint("Check `stream`, and that the tap's catalog selects it")
    }
}

impl<R: BufRead> Read for StreamRecords<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut filled = self.record.read(buffer)?;
        while filled < buffer.len() && self.next_record()? {
            filled += self.record.read(&mut buffer[filled..])?;
        }
        Ok(filled)
    }
}
