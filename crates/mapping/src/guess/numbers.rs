//! Which separators read a sample's numbers.

use bydawn_core::Kind;
use bydawn_core::format::Raw;

use super::proposal::{Proposal, tolerable};
use crate::syntax::number::{Style, looks_grouped, read_scientific};

/// Whole numbers with more digits than this are codes, such as EANs and phone numbers, more often than amounts.
const LONGEST_AMOUNT: usize = 11;

#[derive(Clone, Copy, Default)]
struct Readings {
    count: u64,
    with_places: u64,
    too_large: u64,
    trailing_minus: bool,
    /// The values such as `1.234`, which another style reads differently.
    ambiguous: u64,
}

#[derive(Default)]
pub(super) struct NumberTally {
    /// For each of `Style::KNOWN`.
    styles: [Readings; Style::KNOWN.len()],
    /// Texts with a leading zero or plus, and long ones: a number would lose something of them.
    zero_led: u64,
    long: u64,
    buffer: String,
}

impl NumberTally {
    pub fn see(&mut self, value: Raw<'_>, text: &str) {
        let native = matches!(value, Raw::Number(_));
        let digits = text.strip_prefix('+').unwrap_or(text);
        if !native && digits.bytes().all(|digit| digit.is_ascii_digit()) {
            self.zero_led += u64::from(text.len() > 1 && text.starts_with(['0', '+']));
            self.long += u64::from(text.len() > LONGEST_AMOUNT);
        }
        let ambiguous = !native && text.len() <= 9 && looks_grouped(text.replace(',', ".").trim_end_matches('-'));
        for (style, readings) in Style::KNOWN.into_iter().zip(&mut self.styles) {
            let style = Style { trailing_minus: true, ..style };
            let out = &mut self.buffer;
            out.clear();
            if if native { read_scientific(text, out) } else { style.read(text, out) }.is_some() {
                readings.count += 1;
                readings.with_places += u64::from(out.contains('.'));
                readings.too_large += u64::from(out.parse::<i64>().is_err() && !out.contains('.'));
                readings.trailing_minus |= text.ends_with('-');
                readings.ambiguous += u64::from(ambiguous);
            }
        }
    }

    pub fn proposal(&self, values: u64) -> Option<Proposal> {
        let styles = || Style::KNOWN.into_iter().zip(self.styles);
        let (style, best) = styles().rev().max_by_key(|(_, readings)| readings.count)?;
        if self.zero_led > 0 || (self.long * 2 > values && best.with_places == 0) {
            return None;
        }
        let invalid = values - best.count;
        // With one of the two marks each way, `1.234` is a thousand times more or less.
        let rival = styles().find(|(other, readings)| other.mark != style.mark && readings.count == best.count);
        if let Some((rival, _)) = rival.filter(|_| best.ambiguous > 0) {
            let first = style.describe();
            let second = rival.describe();
            let doubt = format!(
                "the separator may mark thousands or decimals: set type = \"decimal\" with {first}, or with {second}"
            );
            return Some(Proposal { doubt: Some(doubt), invalid, ..Proposal::default() });
        }
        // A few fractions among whole numbers may be faults or not, and a decimal loses none of them.
        let whole = best.with_places == 0 && best.too_large == 0;
        let doubt = (best.with_places > 0 && tolerable(best.with_places, values)).then(|| {
            format!(
                "only {} of the values have decimal places; type = \"integer\" would refuse fractions",
                best.with_places
            )
        });
        Some(Proposal {
            kind: if whole { Kind::Integer } else { Kind::Decimal },
            settings: Style { trailing_minus: best.trailing_minus, ..style }.settings(),
            doubt,
            invalid,
            ..Proposal::default()
        })
    }
}
