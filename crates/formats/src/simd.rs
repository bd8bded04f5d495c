//! Searches for tags, keys and cells, most of which are too short to repay a call to `memchr` or `memcmp`.

use wide::u8x16;

/// How many bytes are compared at once.
pub(crate) const LANES: usize = 16;

/// Has bit `n` set if the byte at `at + n` is one of `wanted`, for `n` below [`LANES`] and within the text.
#[inline(always)]
pub(crate) fn matches<const N: usize>(text: &[u8], at: usize, wanted: [u8; N]) -> u32 {
    let compare = |bytes: &[u8; LANES]| {
        let bytes = u8x16::from_array(*bytes);
        wanted.iter().fold(u8x16::splat(0), |found, &byte| found | bytes.simd_eq(u8x16::splat(byte))).to_bitmask()
    };
    let rest = text.get(at..).unwrap_or_default();
    match (rest.first_chunk(), text.last_chunk()) {
        (Some(bytes), _) => compare(bytes),
        // Near the end of the text, its last bytes are compared, and the bits for those before `at` are dropped.
        (None, Some(bytes)) => compare(bytes) >> (LANES - rest.len()),
        (None, None) => matches_one_by_one(rest, &wanted),
    }
}

#[cold]
fn matches_one_by_one(text: &[u8], wanted: &[u8]) -> u32 {
    text.iter().rev().fold(0, |found, byte| found << 1 | u32::from(wanted.contains(byte)))
}

/// The first offset from `at` on that has one of the `wanted` bytes.
#[inline(always)]
pub(crate) fn find<const N: usize>(text: &[u8], mut at: usize, wanted: [u8; N]) -> Option<usize> {
    while at < text.len() {
        match matches(text, at, wanted) {
            0 => at += LANES,
            found => return Some(at + found.trailing_zeros() as usize),
        }
    }
    None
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
                    assert_eq!(starts_with(&marked, &plain), byte == b'=');
                    assert!(starts_with(&marked, &plain[..place]) && !starts_with(&plain[..place], &plain));
                }
            }
        }
    }
}
