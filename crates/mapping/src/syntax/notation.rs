//! What a feed may write around a number: a currency, parentheses, a percent sign or an exponent.

use super::style::{Style, read_scientific};

/// The currencies that messages and drafts recognise. A job may list any others.
const USUAL_CURRENCIES: &str = "$ € £ ¥ ₹ US$ R$ kr zł Kč USD EUR GBP CHF JPY CNY INR CAD AUD NZD SEK NOK DKK PLN CZK";

/// The signs that a field allows, or that one value has.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Notation {
    pub currency: Vec<String>,
    pub parentheses: bool,
    pub percent: bool,
    pub exponent: bool,
}

/// A value, taken apart.
#[derive(Clone, Copy, Default)]
pub(crate) struct Amount<'a> {
    /// The number with its separators, and with its sign unless that stood outside a currency.
    pub digits: &'a str,
    pub currency: Option<&'a str>,
    pub is_in_parentheses: bool,
    pub is_percent: bool,
    pub exponent: Option<i16>,
    /// Whether a minus stood before the currency, as in `-$5`.
    has_outer_minus: bool,
}

impl Notation {
    /// Allows every sign, for finding out which ones a value has.
    pub fn any() -> Self {
        let currency = USUAL_CURRENCIES.split(' ').map(String::from).collect();
        Self { currency, parentheses: true, percent: true, exponent: true }
    }

    /// Takes off the signs that are allowed. Any others stay in `digits`, which is then no number.
    pub fn split<'a>(&self, text: &'a str) -> Amount<'a> {
        let mut amount = Amount::bare(text);
        // Accountants write both `($5)` and `$(5)`.
        self.take_parentheses(&mut amount);
        self.take_currency(&mut amount);
        self.take_parentheses(&mut amount);
        if self.percent
            && amount.currency.is_none()
            && let Some(digits) = amount.digits.strip_suffix('%')
        {
            amount.digits = digits.trim_end();
            amount.is_percent = true;
        }
        if self.exponent
            && let Some((digits, exponent)) = amount.digits.split_once(['e', 'E'])
            && let Ok(exponent) = exponent.parse()
        {
            amount.digits = digits;
            amount.exponent = Some(exponent);
        }
        amount
    }

    /// Also allows the signs that `amount` has.
    pub fn allow(&mut self, amount: Amount<'_>) {
        self.parentheses |= amount.is_in_parentheses;
        self.percent |= amount.is_percent;
        self.exponent |= amount.exponent.is_some();
        if let Some(sign) = amount.currency.filter(|&sign| self.currency.iter().all(|known| known != sign)) {
            self.currency.push(sign.into());
        }
    }

    /// The keys and TOML values that declare this notation.
    pub fn settings(&self) -> Vec<(&'static str, String)> {
        let mut settings = Vec::new();
        if !self.currency.is_empty() {
            settings.push(("currency", format!("{:?}", self.currency)));
        }
        let switches = [("parentheses", self.parentheses), ("percent", self.percent), ("exponent", self.exponent)];
        settings.extend(switches.into_iter().filter(|(_, is_on)| *is_on).map(|(key, _)| (key, "true".into())));
        settings
    }

    fn take_parentheses(&self, amount: &mut Amount<'_>) {
        let inner = amount.digits.strip_prefix('(').and_then(|rest| rest.strip_suffix(')'));
        if let Some(inner) = inner.filter(|_| self.parentheses && !amount.is_in_parentheses) {
            amount.digits = inner.trim();
            amount.is_in_parentheses = true;
        }
    }

    fn take_currency(&self, amount: &mut Amount<'_>) {
        let text = amount.digits;
        let unsigned = text.strip_prefix(['-', '−']).unwrap_or(text).trim_start();
        let fitting = self.currency.iter().filter(|sign| unsigned.starts_with(*sign) || text.ends_with(*sign));
        let Some(sign) = fitting.max_by_key(|sign| sign.len()) else { return };
        if unsigned.starts_with(sign) {
            let (currency, digits) = unsigned.split_at(sign.len());
            amount.currency = Some(currency);
            amount.digits = digits.trim_start();
            amount.has_outer_minus = text.starts_with(['-', '−']);
        } else {
            let (digits, currency) = text.split_at(text.len() - sign.len());
            amount.currency = Some(currency);
            amount.digits = digits.trim_end();
        }
    }
}

impl<'a> Amount<'a> {
    /// A value from which no signs were taken.
    pub fn bare(digits: &'a str) -> Self {
        Self { digits, ..Self::default() }
    }

    /// Overwrites `out` with the canonical decimal. After `None`, `out` is of no use.
    pub fn read(self, style: Style, out: &mut String) -> Option<()> {
        let is_negative = self.is_in_parentheses || self.has_outer_minus;
        let has_two_signs = self.digits.contains(['-', '−', '+']) || (self.is_in_parentheses && self.has_outer_minus);
        if is_negative && has_two_signs {
            return None;
        }
        out.clear();
        style.read(self.digits, out)?;
        let shift = i32::from(self.exponent.unwrap_or(0)) - if self.is_percent { 2 } else { 0 };
        if shift == 0 && !is_negative {
            return Some(());
        }
        let scientific = format!("{}{out}e{shift}", if is_negative { "-" } else { "" });
        out.clear();
        read_scientific(&scientific, out)
    }

    /// Whether it is like `1.23457E+11`, which is what a spreadsheet leaves of a number of twelve digits or more.
    pub fn may_be_a_rounded_code(self, text: &str) -> bool {
        text.contains("E+") && self.exponent >= Some(11) && self.digits.len() <= "1.23457".len()
    }
}
