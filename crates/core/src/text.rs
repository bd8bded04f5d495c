//! Turns bytes into text. Every feed, and every text file that a user writes, is decoded here.
//!
//! Nothing is guessed: the text is in the encoding that the caller names, unless it begins with a byte-order mark,
//! which wins and is dropped. Bytes that do not fit the encoding are an error, and are never replaced.

use std::path::Path;
use std::{fmt, io};

use encoding_rs::DecoderResult;
pub use encoding_rs::{Encoding, UTF_8};
use memchr::memchr_iter;

/// Decodes a stream, one piece after another. A piece may end in the middle of a character.
pub struct Decoder(encoding_rs::Decoder);

impl Decoder {
    pub fn new(encoding: &'static Encoding) -> Self {
        Self(encoding.new_decoder())
    }

    /// The encoding in use, which a byte-order mark may have changed.
    pub fn encoding(&self) -> &'static Encoding {
        self.0.encoding()
    }

    /// Appends the piece's text to `out`. If some bytes do not fit, it appends the text before them and returns false.
    #[must_use]
    pub fn decode(&mut self, piece: &[u8], is_last: bool, out: &mut String) -> bool {
        let longest = self.0.max_utf8_buffer_length_without_replacement(piece.len());
        out.reserve(longest.expect("a piece that is in memory is far too short to overflow"));
        let (outcome, _) = self.0.decode_to_string_without_replacement(piece, out, is_last);
        outcome == DecoderResult::InputEmpty
    }
}

/// The first place at which a file's bytes do not fit its encoding.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DecodeError {
    pub line: u64,
    pub encoding: &'static Encoding,
}

impl fmt::Display for DecodeError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "line {} is not {} text", self.line, self.encoding.name())
    }
}

impl std::error::Error for DecodeError {}

/// Decodes a whole file's bytes.
pub fn decode(bytes: &[u8], encoding: &'static Encoding) -> Result<String, DecodeError> {
    let mut decoder = Decoder::new(encoding);
    let mut text = String::new();
    if !decoder.decode(bytes, true, &mut text) {
        return Err(DecodeError { line: count_line_breaks(&text) + 1, encoding: decoder.encoding() });
    }
    Ok(text)
}

/// Reads a file that has no `encoding` setting, such as a job file. It is UTF-8 unless a byte-order mark says otherwise.
pub fn read_file(path: &Path) -> io::Result<String> {
    let bytes = std::fs::read(path)?;
    decode(&bytes, UTF_8)
        .map_err(|error| io::Error::new(io::ErrorKind::InvalidData, format!("{error}; save the file as UTF-8")))
}

/// Counts line breaks as an editor does: LF, CRLF and CR are one each.
pub fn count_line_breaks(text: &str) -> u64 {
    let text = text.as_bytes();
    let lone_returns = memchr_iter(b'\r', text).filter(|at| text.get(at + 1) != Some(&b'\n')).count();
    (memchr_iter(b'\n', text).count() + lone_returns) as u64
}

#[cfg(test)]
mod tests {
    use encoding_rs::WINDOWS_1252;

    use super::*;

    #[test]
    fn a_byte_order_mark_wins_and_is_dropped() {
        let utf16: Vec<u8> = "\u{feff}é".encode_utf16().flat_map(u16::to_le_bytes).collect();
        assert_eq!(decode(&utf16, UTF_8).unwrap(), "é");
        assert_eq!(decode("\u{feff}é".as_bytes(), WINDOWS_1252).unwrap(), "é");
    }

    #[test]
    fn the_named_encoding_is_believed() {
        assert_eq!(decode(b"caf\xe9", WINDOWS_1252).unwrap(), "café");
        assert_eq!(decode("é".as_bytes(), WINDOWS_1252).unwrap(), "Ã©");
    }

    #[test]
    fn bytes_that_do_not_fit_are_an_error_with_their_line() {
        for bytes in [&b"a\r\nb\rcaf\xe9\nd"[..], b"a\nb\ncut in the last character: \xc3"] {
            assert_eq!(decode(bytes, UTF_8).unwrap_err().to_string(), "line 3 is not UTF-8 text");
        }
    }
}
