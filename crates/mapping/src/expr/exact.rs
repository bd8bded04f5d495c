//! The numbers of expressions. They are fractions, so that not even a division rounds.

use num_rational::Ratio;
use num_traits::{CheckedAdd, CheckedDiv, CheckedMul, Signed, Zero};

use super::failure::Outcome;
use crate::settings::Rounding;
use crate::syntax::decimal;

const MOST_DIGITS: u32 = 36;
const TOO_LONG: &str = "a number has more than 36 digits";

/// A fraction of two such numbers whose decimal expansion has not ended after this many places never ends.
const MOST_PLACES: usize = 120;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Exact {
    pub value: Ratio<i128>,
    /// The fewest places with which the number is written.
    scale: usize,
}

impl From<i64> for Exact {
    fn from(value: i64) -> Self {
        Self { value: Ratio::from_integer(value.into()), scale: 0 }
    }
}

impl Exact {
    fn new(value: Option<Ratio<i128>>, scale: usize) -> Outcome<Self> {
        let fits = |part: &i128| part.unsigned_abs() < 10_u128.pow(MOST_DIGITS);
        let value = value.filter(|value| fits(value.numer()) && fits(value.denom())).ok_or(TOO_LONG)?;
        Ok(Self { value, scale: scale.min(MOST_DIGITS as usize) })
    }

    /// From a canonical decimal.
    pub fn parse(text: &str) -> Outcome<Self> {
        let (negative, whole, written) = decimal::parts(text);
        let fraction = written.trim_end_matches('0');
        let append = |number: i128, digit: char| number.checked_mul(10)?.checked_add(digit.to_digit(10)?.into());
        let digits = whole.chars().chain(fraction.chars()).try_fold(0, append);
        let value = digits.zip(10_i128.checked_pow(fraction.len() as u32));
        Self::new(value.map(|(digits, unit)| Ratio::new(if negative { -digits } else { digits }, unit)), written.len())
    }

    pub fn whole(self) -> Outcome<i64> {
        let whole = self.value.is_integer().then(|| i64::try_from(self.value.to_integer()).ok());
        Ok(whole.ok_or("expected a whole number; `round` makes one")?.ok_or("a whole number must fit 64 bits")?)
    }

    pub fn negated(self) -> Self {
        Self { value: -self.value, ..self }
    }

    pub fn abs(self) -> Self {
        Self { value: self.value.abs(), ..self }
    }

    pub fn plus(self, other: Self) -> Outcome<Self> {
        Self::new(self.value.checked_add(&other.value), self.scale.max(other.scale))
    }

    pub fn times(self, other: Self) -> Outcome<Self> {
        Self::new(self.value.checked_mul(&other.value), self.scale + other.scale)
    }

    pub fn over(self, other: Self) -> Outcome<Self> {
        if other.value.is_zero() {
            return Err("division by zero".into());
        }
        Self::new(self.value.checked_div(&other.value), self.scale.saturating_sub(other.scale))
    }

    /// The remainder has the sign of `self`.
    pub fn remainder(self, other: Self) -> Outcome<Self> {
        self.plus(Self::new(Some(self.over(other)?.value.trunc()), 0)?.times(other)?.negated())
    }

    pub fn floor(self) -> Self {
        Self { value: self.value.floor(), scale: 0 }
    }

    pub fn rounded(self, places: usize, rounding: Rounding) -> Outcome<Self> {
        let mut digits = String::new();
        let mut rounded = String::new();
        self.write(&mut digits);
        decimal::round(&digits, places, Some(rounding), &mut rounded);
        Self::new(Some(Self::parse(&rounded)?.value), places)
    }

    /// Appends the canonical decimal, which must have an end.
    pub fn write_exactly(self, out: &mut String) -> Outcome<()> {
        if self.write(out) { Ok(()) } else { Err("a division gives endless places; use `round(…, places)`".into()) }
    }

    /// Appends the digits, and returns whether the number ends there. If it does not, there are enough digits to round.
    fn write(self, out: &mut String) -> bool {
        let numerator = self.value.numer().unsigned_abs();
        let unit = self.value.denom().unsigned_abs();
        out.extend([if self.value.is_negative() { "-" } else { "" }, &(numerator / unit).to_string()]);
        let mut rest = numerator % unit;
        for place in 0..MOST_PLACES {
            if rest == 0 && place >= self.scale {
                break;
            }
            out.push_str(if place == 0 { "." } else { "" });
            out.push(char::from(b'0' + (rest * 10 / unit) as u8));
            rest = rest * 10 % unit;
        }
        rest == 0
    }
}
