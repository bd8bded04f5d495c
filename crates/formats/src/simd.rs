//! Searches for tags, keys and cells, most of which are too short to repay a call to `memchr` or `memcmp`.

use wide::u8x16;

/// How many bytes are compared at once.
pub(crate) const LANES: usize = 16;

/// The next [`LANES`] bytes of a text, or as many as it has left.
#[derive(Clone, Copy)]
pub(crate) struct Chunk {
    bytes: u8x16,
    /// Near the end of the text its last bytes are loaded, of which this many lie before the chunk.
    skipped: usize,
}

impl Chunk {
    /// `at` must not be past the end of the text.
    #[inline(always)]
    pub fn at(text: &[u8], at: usize) -> Self {
        let rest = &text[at..];
        match rest.first_chunk() {
            Some(&bytes) => Self { bytes: u8x16::from_array(bytes), skipped: 0 },
            None => Self { bytes: u8x16::from_array(last_bytes(text)), skipped: LANES - rest.len() },
        }
    }

    /// Has bit `n` set if the chunk's byte `n` is one of `wanted`.
    #[inline(always)]
    pub fn matches<const N: usize>(self, wanted: [u8; N]) -> u32 {
        let found = wanted.iter().fold(u8x16::splat(0), |found, &byte| found | self.bytes.simd_eq(u8x16::splat(byte)));
        found.to_bitmask() >> self.skipped
    }
}

/// The end of a text, with zeros before it if it is too short.
#[inline(always)]
fn last_bytes(text: &[u8]) -> [u8; LANES] {
    #[cold]
    fn padded(text: &[u8]) -> [u8; LANES] {
        let mut bytes = [0; LANES];
        bytes[LANES - text.len()..].copy_from_slice(text);
        bytes
    }

    text.last_chunk().copied().unwrap_or_else(|| padded(text))
}

/// The offsets of the bits that are set, from the lowest.
#[inline(always)]
pub(crate) fn offsets(mut bits: u32) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lowest = (bits != 0).then(|| bits.trailing_zeros() as usize);
        bits &= bits.wrapping_sub(1);
        lowest
    })
}

/// The first offset from `at` on that has one of the `wanted` bytes.
#[inline(always)]
pub(crate) fn find<const N: usize>(text: &[u8], mut at: usize, wanted: [u8; N]) -> Option<usize> {
    let mut rest = text.get(at..)?;
    while rest.len() >= LANES {
        let found = Chunk::at(rest, 0).matches(wanted);
        if found != 0 {
            return Some(at + found.trailing_zeros() as usize);
        }
        rest = &rest[LANES..];
        at += LANES;
    }
    offsets(Chunk::at(text, at).matches(wanted)).next().map(|offset| at + offset)
}

pub(crate) fn count(text: &[u8], wanted: u8) -> usize {
    (0..text.len()).step_by(LANES).map(|at| offsets(Chunk::at(text, at).matches([wanted])).count()).sum()
}

#[inline(always)]
pub(crate) fn starts_with(text: &[u8], prefix: &[u8]) -> bool {
    text.get(..prefix.len()).is_some_and(|start| is_same(start, prefix))
}

/// Compares short texts by their first and last few bytes, which overlap.
#[inline(always)]
pub(crate) fn is_same(left: &[u8], right: &[u8]) -> bool {
    #[inline(always)]
    fn has_same_ends<const N: usize>(left: &[u8], right: &[u8]) -> bool {
        left.first_chunk::<N>() == right.first_chunk() && left.last_chunk::<N>() == right.last_chunk()
    }

    match left.len() {
        length if length != right.len() => false,
        8..=16 => has_same_ends::<8>(left, right),
        4..8 => has_same_ends::<4>(left, right),
        17..=32 => has_same_ends::<16>(left, right),
        2..4 => has_same_ends::<2>(left, right),
        _ => left == right,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn they_agree_with_the_plain_searches_at_every_length_and_place() {
        for length in 0..40 {
            for place in 0..length {
                for byte in [0, b'<', b'&', b'=', 0xbc] {
                    let plain = vec![b'='; length];
                    let mut marked = plain.clone();
                    marked[place] = byte;
                    for from in 0..length + 2 {
                        let expected = (from..length).find(|&at| matches!(marked[at], b'<' | b'&'));
                        assert_eq!(find(&marked, from, *b"<&"), expected);
                    }
                    assert_eq!(count(&marked, 0), usize::from(byte == 0));
                    assert_eq!(count(&marked, b'='), length - usize::from(byte != b'='));
                    assert_eq!(starts_with(&marked, &plain), byte == b'=');
                    assert!(starts_with(&marked, &plain[..place]) && !starts_with(&plain[..place], &plain));
                }
            }
        }
    }
}
