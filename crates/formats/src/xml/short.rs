//! Scans for tags and values, most of which are too short to repay a call to `memcmp` or `memchr`.

use memchr::memchr3;

#[inline(always)]
fn word(bytes: &[u8], at: usize) -> Option<u64> {
    Some(u64::from_le_bytes(*bytes.get(at..)?.first_chunk()?))
}

#[inline(always)]
pub(super) fn starts_with(bytes: &[u8], prefix: &[u8]) -> bool {
    match (prefix.len(), bytes.get(..prefix.len())) {
        (_, None) => false,
        (length @ 8..=24, Some(start)) => {
            [0, (length - 8) / 2, length - 8].into_iter().all(|at| word(start, at) == word(prefix, at))
        }
        (_, Some(start)) => start == prefix,
    }
}

/// The offset of the first `<`, `&` or carriage return.
#[inline(always)]
pub(super) fn find_special(bytes: &[u8]) -> Option<usize> {
    const ONES: u64 = u64::MAX / 0xff;
    let mut at = 0;
    while let Some(word) = word(bytes, at).filter(|_| at < 24) {
        // The lowest bit that is set marks the first such byte. Higher ones may be false.
        let marks = |byte: u8| {
            let others = word ^ (ONES * u64::from(byte));
            others.wrapping_sub(ONES) & !others & (ONES << 7)
        };
        match marks(b'<') | marks(b'&') | marks(b'\r') {
            0 => at += 8,
            found => return Some(at + found.trailing_zeros() as usize / 8),
        }
    }
    memchr3(b'<', b'&', b'\r', &bytes[at..]).map(|found| at + found)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn they_agree_with_the_plain_scans_at_every_length_and_place() {
        for length in 0..40 {
            for at in 0..length {
                for byte in 0..=255 {
                    let (plain, mut marked) = (vec![b'='; length], vec![b'='; length]);
                    marked[at] = byte;
                    assert_eq!(find_special(&marked), memchr3(b'<', b'&', b'\r', &marked));
                    assert_eq!(starts_with(&marked, &plain), byte == b'=');
                    assert!(starts_with(&marked, &plain[..at]) && !starts_with(&plain[..at], &plain));
                }
            }
        }
    }
}
