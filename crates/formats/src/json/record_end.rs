//! Finds where a JSON object or array ends, by its brackets alone.

use crate::scan::{ScanError, ScanResult};
use crate::simd::{Chunk, LANES, offsets};

/// The length of the object or array that begins `text`.
///
/// If it is not valid JSON, the length may be wrong, but it then reaches past the first fault, which the parser finds.
pub(super) fn container_length(text: &[u8]) -> ScanResult<usize> {
    let mut at = 0;
    let mut depth = 0_usize;
    // This has an odd number of bits set if `at` is inside a string.
    let mut quotes_before = 0;
    'text: while at < text.len() {
        let chunk = Chunk::at(text, at);
        let quotes = chunk.matches(*b"\"");
        for offset in offsets(chunk.matches(*b"{}[]\\")) {
            let quotes_before_sign: u32 = quotes_before ^ (quotes & ((1 << offset) - 1));
            match text[at + offset] {
                b'\\' => {
                    quotes_before = quotes_before_sign;
                    at += offset + 2;
                    continue 'text;
                }
                _ if quotes_before_sign.count_ones() % 2 == 1 => {}
                b'{' | b'[' => depth += 1,
                _ if depth > 1 => depth -= 1,
                _ => return Ok(at + offset + 1),
            }
        }
        quotes_before ^= quotes;
        at += LANES;
    }
    Err(ScanError::Incomplete)
}
