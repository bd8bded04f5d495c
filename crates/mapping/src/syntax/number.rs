//! Numbers as feeds write them.

use bydawn_core::Kind;

use super::checked::{Checked, has_foreign_digits, invalid, quoted};
use super::notation::Notation;
use super::style::{MOST_DIGITS, Style, describe, read_scientific};

/// The spelling of an integer or decimal field.
#[derive(Debug)]
pub(crate) struct Numbers {
    pub kind: Kind,
    /// `None` if the field says nothing of separators.
    pub style: Option<Style>,
    pub trailing_minus: bool,
    /// `None` if the field allows no signs around the number.
    pub notation: Option<Box<Notation>>,
}

impl Numbers {
    pub fn standard(kind: Kind) -> Self {
        Self { kind, style: None, trailing_minus: false, notation: None }
    }

    fn style(&self) -> Style {
        Style { trailing_minus: self.trailing_minus, ..self.style.unwrap_or(Style::PLAIN) }
    }

    /// Reads text into the empty `out`.
    #[inline]
    pub fn read(&self, text: &str, out: &mut String) -> Checked<()> {
        if let Some(notation) = &self.notation {
            self.read_amount(notation, text, out)?;
        } else if self.style().read(text, out).is_none() {
            return self.refuse(text);
        }
        if self.kind == Kind::Integer && self.style.is_none() && looks_grouped(out) {
            let advice = r#"set `thousands = "."` or `decimal_mark = "."`"#;
            return invalid("ambiguous", format!("the point in {} may separate thousands; {advice}", quoted(text)));
        }
        self.narrow(text, out)
    }

    fn read_amount(&self, notation: &Notation, text: &str, out: &mut String) -> Checked<()> {
        let amount = notation.split(text);
        if amount.read(self.style(), out).is_none() {
            return self.refuse(text);
        }
        if notation.percent && !amount.is_percent && Kind::Decimal.essence(out) != "0" {
            let message = format!("{} has no % sign, so it may be a percentage or a fraction", quoted(text));
            return invalid("ambiguous", message);
        }
        Ok(())
    }

    /// Reads what the format calls a number, to which no separators apply.
    #[inline]
    pub fn read_native(&self, text: &str, out: &mut String) -> Checked<()> {
        match read_scientific(text, out) {
            Some(()) => self.narrow(text, out),
            None => self.not_a_number(text, &format!(" of at most {MOST_DIGITS} digits")),
        }
    }

    #[inline]
    fn narrow(&self, text: &str, out: &mut String) -> Checked<()> {
        if self.kind == Kind::Decimal {
            return Ok(());
        }
        out.truncate(Kind::Decimal.essence(out).len());
        if out.contains('.') {
            invalid("not_integer", format!("{} is not a whole number; `type = \"decimal\"` allows that", quoted(text)))
        } else if out.len() > 18 && out.parse::<i64>().is_err() {
            invalid("not_integer", format!("{} does not fit 64 bits; `type = \"decimal\"` allows that", quoted(text)))
        } else {
            Ok(())
        }
    }

    fn not_a_number(&self, text: &str, detail: &str) -> Checked<()> {
        let code = if self.kind == Kind::Integer { "not_integer" } else { "not_decimal" };
        invalid(code, format!("{} is not a number{detail}", quoted(text)))
    }

    /// Names the settings under which the text would be a number, if there are any.
    #[cold]
    fn refuse(&self, text: &str) -> Checked<()> {
        let amount = Notation::any().split(text);
        let mut needed = Notation::default();
        needed.allow(amount);
        let mut values = Vec::new();
        let mut readings = Vec::new();
        for style in Style::KNOWN {
            let style = Style { trailing_minus: amount.digits.ends_with('-'), ..style };
            let mut value = String::new();
            if amount.read(style, &mut value).is_some() && !values.contains(&value) {
                let settings = [style.settings(), needed.settings()].concat();
                readings.push(format!("{value} with {}", describe(&settings)));
                values.push(value);
            }
        }
        let declared = self.style.map(|_| format!(" under {}", self.style().describe())).unwrap_or_default();
        let detail = if text.len() > MOST_DIGITS {
            format!(" of at most {MOST_DIGITS} digits")
        } else if !readings.is_empty() && amount.may_be_a_rounded_code(text) {
            " in full digits: spreadsheets round long numbers to this form. If one did, export the column as text; \
             if not, set `exponent = true`"
                .into()
        } else if !readings.is_empty() {
            format!("{declared}; it would be {}", readings.join(", or "))
        } else if has_indian_groups(amount.digits) {
            " in groups of three: it has Indian digit groups (lakh, crore), which `thousands` does not read; \
             an `expr` can remove the commas"
                .into()
        } else if has_foreign_digits(text) {
            " in the digits 0 to 9".into()
        } else if text.bytes().any(|letter| letter.is_ascii_digit()) {
            declared
        } else {
            "; if it stands for no value, list it in `null_values`".into()
        };
        self.not_a_number(text, &detail)
    }
}

/// Whether a number is grouped like `12,34,567.50`.
fn has_indian_groups(text: &str) -> bool {
    let whole = text.trim_start_matches('-').split('.').next().unwrap_or_default();
    let lengths: Vec<_> = whole.split(',').map(str::len).collect();
    let is_number = whole.bytes().all(|byte| byte.is_ascii_digit() || byte == b',');
    match &lengths[..] {
        [1 | 2, pairs @ .., 3] => is_number && !pairs.is_empty() && pairs.iter().all(|&length| length == 2),
        _ => false,
    }
}

/// Whether a canonical decimal is like `1.234`, which much of the world reads as a whole number.
pub(crate) fn looks_grouped(value: &str) -> bool {
    let digits = value.strip_prefix('-').unwrap_or(value).as_bytes();
    matches!(digits, [b'1'..=b'9', .., b'.', _, _, _] if digits.len() <= 7)
}
