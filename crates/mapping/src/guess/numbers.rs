//! Which separators and signs read a sample's numbers.

use std::sync::LazyLock;

use bydawn_core::Kind;
use bydawn_core::format::Raw;

use super::proposal::{Proposal, tolerable};
use crate::syntax::notation::{Amount, Notation};
use crate::syntax::number::looks_grouped;
use crate::syntax::style::{Style, read_scientific};

/// Whole numbers with more digits than this are codes, such as EANs and phone numbers, more often than amounts.
const LONGEST_AMOUNT: usize = 11;

static ANY_NOTATION: LazyLock<Notation> = LazyLock::new(Notation::any);

#[derive(Clone, Copy, Default)]
struct Readings {
    count: u64,
    with_places: u64,
    too_large: u64,
    trailing_minus: bool,
    /// The values such as `1.234`, which another style reads differently.
    ambiguous: u64,
    /// The texts other than zero that have no percent sign.
    without_percent: u64,
}

/// Whether the values with commas may be lists of whole numbers, such as `3,7`.
#[derive(Default)]
struct Commas {
    /// Those that could be such a list, and those that are spelt as no list is: `0,5`, `1,05`, `1.234,50`, `-3,7`.
    like_lists: u64,
    unlike_lists: u64,
    /// Those with two digits after their only comma, as prices have.
    like_prices: u64,
    /// Those whose first number is shorter than the three digits of the others, as in `12,345`.
    like_thousands: u64,
}

impl Commas {
    fn see(&mut self, text: &str) {
        let Some((first, rest)) = text.split_once(',') else { return };
        let is_item = |item: &str| item.starts_with(|it| it != '0') && item.bytes().all(|digit| digit.is_ascii_digit());
        if text.split(',').all(is_item) {
            self.like_lists += 1;
            self.like_prices += u64::from(rest.len() == 2);
            self.like_thousands += u64::from(first.len() < 3 && rest.split(',').all(|group| group.len() == 3));
        } else {
            self.unlike_lists += 1;
        }
    }

    fn may_be_lists(&self, style: Style, values: u64) -> bool {
        let are_amounts = if style.mark == ',' { self.like_prices == values } else { self.like_thousands > 0 };
        self.like_lists > 0 && self.unlike_lists == 0 && !are_amounts
    }
}

#[derive(Default)]
pub(super) struct NumberTally {
    /// For each of `Style::KNOWN`.
    styles: [Readings; Style::KNOWN.len()],
    /// The signs that the numbers have around them.
    notation: Notation,
    commas: Commas,
    /// Texts with a leading zero or plus, and long ones: a number would lose something of them.
    zero_led: u64,
    long: u64,
    /// Texts such as `1.23457E+11`.
    rounded_codes: u64,
    buffer: String,
}

impl NumberTally {
    pub fn see(&mut self, value: Raw<'_>, text: &str) {
        let native = matches!(value, Raw::Number(_));
        let is_bare = text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'.' | b',' | b'-'));
        let has_signs = !is_bare && !native && text.len() < 64 && text.contains(|it: char| it.is_ascii_digit());
        // Without a point, `12E3` is more likely a code.
        let is_amount = |amount: &Amount<'_>| amount.exponent.is_none() || text.contains(['.', ',', '-']);
        let amount = has_signs.then(|| ANY_NOTATION.split(text)).filter(is_amount).unwrap_or(Amount::bare(text));
        if !native {
            let digits = text.strip_prefix('+').unwrap_or(text);
            let is_whole = digits.bytes().all(|digit| digit.is_ascii_digit());
            let is_padded = matches!(text.as_bytes(), [b'0', b'0'..=b'9', ..]) && is_bare;
            self.zero_led +=
                u64::from(is_padded || (is_whole && text.starts_with('+')) || matches!(value, Raw::Code(_)));
            self.long += u64::from(is_whole && text.len() > LONGEST_AMOUNT);
            self.rounded_codes += u64::from(amount.may_be_a_rounded_code(text));
            self.commas.see(text);
        }
        let digits = amount.digits;
        let ambiguous = !native && digits.len() <= 9 && looks_grouped(digits.replace(',', ".").trim_end_matches('-'));
        for (style, readings) in Style::KNOWN.into_iter().zip(&mut self.styles) {
            let style = Style { trailing_minus: true, ..style };
            let out = &mut self.buffer;
            out.clear();
            if if native { read_scientific(text, out) } else { amount.read(style, out) }.is_some() {
                readings.count += 1;
                readings.with_places += u64::from(out.contains('.'));
                readings.too_large += u64::from(out.parse::<i64>().is_err() && !out.contains('.'));
                readings.trailing_minus |= digits.ends_with('-');
                readings.ambiguous += u64::from(ambiguous);
                readings.without_percent +=
                    u64::from(!native && !amount.is_percent && Kind::Decimal.essence(out) != "0");
                self.notation.allow(amount);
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
        let as_text = |doubt: String| Some(Proposal { doubt: Some(doubt), invalid, ..Proposal::default() });
        // With one of the two marks each way, `1.234` is a thousand times more or less.
        let rival = styles().find(|(other, readings)| other.mark != style.mark && readings.count == best.count);
        if let Some((rival, _)) = rival.filter(|_| best.ambiguous > 0) {
            let first = style.describe();
            let second = rival.describe();
            return as_text(format!(
                "the separator may mark thousands or decimals: set type = \"decimal\" with {first}, or with {second}"
            ));
        }
        if self.commas.may_be_lists(style, values) && style != Style::PLAIN {
            let settings = style.describe();
            return as_text(format!(
                "the commas may separate lists, so this is text; for numbers, set type = \"decimal\" with {settings}"
            ));
        }
        if let Some(doubt) = self.doubt_about_signs(best) {
            return as_text(doubt.into());
        }
        // A few fractions among whole numbers may be faults or not, and a decimal loses none of them.
        let whole = best.with_places == 0 && best.too_large == 0 && !self.notation.percent;
        let doubt = if best.with_places > 0 && tolerable(best.with_places, values) {
            let count = best.with_places;
            Some(format!("only {count} of the values have decimal places; type = \"integer\" would refuse fractions"))
        } else if style.mark == ',' && self.commas.like_lists == values {
            Some("these are taken for decimals; if the commas separate lists, leave the field as text".into())
        } else {
            self.notation.parentheses.then(|| "a number in parentheses is taken for a negative one".into())
        };
        let style = Style { trailing_minus: best.trailing_minus, ..style };
        Some(Proposal {
            kind: if whole { Kind::Integer } else { Kind::Decimal },
            settings: [style.settings(), self.notation.settings()].concat(),
            doubt,
            invalid,
            ..Proposal::default()
        })
    }

    pub fn has_rounded_codes(&self) -> bool {
        self.rounded_codes > 0
    }

    /// Why the numbers would lose something with their signs.
    fn doubt_about_signs(&self, best: Readings) -> Option<&'static str> {
        if self.notation.currency.len() > 1 {
            Some("these amounts have several currency signs, which type = \"decimal\" with `currency` would drop")
        } else if self.notation.percent && best.without_percent > 0 {
            Some("only some of these have a % sign; type = \"decimal\" with `percent = true` would refuse the others")
        } else if self.has_rounded_codes() {
            Some("some may be long codes that a spreadsheet has rounded; for numbers, set a type and `exponent = true`")
        } else {
            None
        }
    }
}
