//! Number formats that make a code of a whole number: `00000`, `00000-0000`, `"P-"000`.

use std::cmp::Ordering;
use std::collections::HashMap;
use std::ops::Range;

/// Excel allows no longer format.
const LONGEST: usize = 255;
const CURRENCY_SIGNS: &str = "$€£¥₹₩₽₺¢";
const CURRENCY_CODES: &str = "USD EUR GBP CHF JPY CNY INR CAD AUD NZD SEK NOK DKK PLN CZK HUF BRL MXN ZAR kr Fr";

#[derive(Clone, Copy, PartialEq, Eq)]
enum Item {
    /// `0`, which pads.
    Zero,
    /// `#`, which does not.
    Digit,
    Literal(char),
}

/// The part of a format between semicolons.
#[derive(Default)]
struct Section {
    /// What stands in `[<=9999999]`: the comparison and its limit.
    condition: Option<(String, f64)>,
    items: Vec<Item>,
    /// Whether it has a decimal point, thousands, a percent sign, a currency or anything else that no code has.
    is_amount: bool,
}

impl Section {
    fn note_brackets(&mut self, inner: &str) {
        let limit = inner.trim_start_matches(['<', '>', '=']);
        if let Ok(number) = limit.parse() {
            self.condition = Some((inner[..inner.len() - limit.len()].to_owned(), number));
        }
        // `[$€-407]` is a currency, and `[$-407]` only a language.
        self.is_amount |= inner.starts_with('$') && !inner.starts_with("$-");
    }

    fn applies_to(&self, value: u64) -> bool {
        self.condition.as_ref().is_none_or(|(comparison, limit)| match (value as f64).total_cmp(limit) {
            Ordering::Less => comparison.contains('<'),
            Ordering::Equal => comparison.contains('='),
            Ordering::Greater => comparison.contains('>'),
        })
    }

    /// A unit after the number, as in `0 "kg"`, makes no code.
    fn is_code(&self) -> bool {
        let is_digit = |item: &Item| !matches!(item, Item::Literal(_));
        let Some(first) = self.items.iter().position(is_digit) else { return false };
        let last = self.items.iter().rposition(is_digit).unwrap_or(first);
        let literal = |item: &Item| if let Item::Literal(letter) = item { Some(*letter) } else { None };
        let prefix: String = self.items[..first].iter().filter_map(literal).collect();
        let prefix = prefix.trim_matches([' ', '+', '-', '(']);
        let has_currency = self.items.iter().filter_map(literal).any(|letter| CURRENCY_SIGNS.contains(letter))
            || CURRENCY_CODES.split(' ').any(|code| code == prefix.trim_end_matches('.'));
        let digits = &self.items[first..=last];
        let pads = digits.iter().filter(|item| **item == Item::Zero).count() > 1;
        // `# ##0` separates thousands.
        let is_divided = digits.iter().filter_map(literal).any(|letter| !letter.is_whitespace() && letter != '\'');
        !self.is_amount && !has_currency && (pads || is_divided || !prefix.is_empty())
    }

    fn show(&self, value: u64) -> String {
        let mut digits = if value == 0 { String::new() } else { value.to_string() };
        let first = self.items.iter().position(|item| !matches!(item, Item::Literal(_)));
        let mut backwards = String::new();
        for (at, item) in self.items.iter().enumerate().rev() {
            match item {
                Item::Zero => backwards.push(digits.pop().unwrap_or('0')),
                Item::Digit => backwards.extend(digits.pop()),
                Item::Literal(letter) => backwards.push(*letter),
            }
            if Some(at) == first {
                backwards.extend(digits.chars().rev());
            }
        }
        backwards.trim().chars().rev().collect()
    }
}

pub(super) struct CodeFormat(Vec<Section>);

impl CodeFormat {
    /// Gives nothing for a format that shows no number as a code.
    fn parse(format: &str) -> Option<Self> {
        let mut sections = vec![Section::default()];
        let mut letters = format.chars().take(LONGEST);
        while let Some(letter) = letters.next() {
            let section = sections.last_mut()?;
            match letter {
                ';' => sections.push(Section::default()),
                '0' => section.items.push(Item::Zero),
                '#' => section.items.push(Item::Digit),
                '"' => section.items.extend(letters.by_ref().take_while(|&next| next != '"').map(Item::Literal)),
                '\\' => section.items.extend(letters.next().map(Item::Literal)),
                '[' => section.note_brackets(&letters.by_ref().take_while(|&next| next != ']').collect::<String>()),
                // These make room as wide as the next character, or fill the cell with it.
                '_' | '*' => _ = letters.next(),
                _ if ".,%?/@eEgGdDmMyYhHsS".contains(letter) => section.is_amount = true,
                _ => section.items.push(Item::Literal(letter)),
            }
        }
        sections.iter().any(Section::is_code).then_some(Self(sections))
    }

    /// The text that a spreadsheet shows, if that is a code.
    pub fn show(&self, value: u64) -> Option<String> {
        let section = match &self.0[..] {
            [positive, _, zero, ..] if value == 0 && positive.condition.is_none() => zero,
            sections => sections.iter().find(|section| section.applies_to(value))?,
        };
        section.is_code().then(|| section.show(value))
    }
}

/// Which cells of a sheet have such a format.
#[derive(Default)]
pub(super) struct CodeCells {
    formats: Vec<CodeFormat>,
    /// For each style, its place in `formats`.
    by_style: Vec<Option<usize>>,
    /// For each column, the runs of rows that have one of `formats`.
    runs: HashMap<u32, Vec<(Range<u32>, usize)>>,
}

impl CodeCells {
    /// Takes the number format of each of the workbook's styles.
    pub fn new<'a>(styles: impl Iterator<Item = &'a str>) -> Self {
        let mut cells = Self::default();
        let mut known = HashMap::new();
        for style in styles {
            let place = *known.entry(style).or_insert_with(|| {
                cells.formats.push(CodeFormat::parse(style)?);
                Some(cells.formats.len() - 1)
            });
            cells.by_style.push(place);
        }
        cells
    }

    pub fn has_formats(&self) -> bool {
        !self.formats.is_empty()
    }

    /// Takes a cell's style. A column's cells must come from the top down.
    pub fn note(&mut self, row: u32, column: u32, style: usize) {
        let Some(&Some(format)) = self.by_style.get(style) else { return };
        let runs = self.runs.entry(column).or_default();
        match runs.last_mut() {
            Some((rows, same)) if rows.end == row && *same == format => rows.end = row.saturating_add(1),
            _ => runs.push((row..row.saturating_add(1), format)),
        }
    }

    pub fn at(&self, row: u32, column: u32) -> Option<&CodeFormat> {
        let runs = self.runs.get(&column)?;
        let (rows, format) = runs.get(runs.partition_point(|(rows, _)| rows.end <= row))?;
        rows.contains(&row).then(|| &self.formats[*format])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn codes_are_shown_as_excel_shows_them() {
        let phone = r"[<=9999999]###\-####;\(###\)\ ###\-####";
        for (format, value, shown) in [
            ("00000", 123, "00123"),
            ("000;@", 12345, "12345"),
            (r"00000\-0000", 21341234, "02134-1234"),
            (r#"[Blue]"P-"0"#, 42, "P-42"),
            (r"000\.000\.000\-00", 123456789, "001.234.567-89"),
            (phone, 5551234, "555-1234"),
            (phone, 2125551234, "(212) 555-1234"),
            ("00000_)", 0, "00000"),
        ] {
            assert_eq!(CodeFormat::parse(format).and_then(|it| it.show(value)).as_deref(), Some(shown), "{format}");
        }
    }

    #[test]
    fn amounts_are_no_codes() {
        let currencies = [r#""$"0"#, "[$€-407] 0", r#""EUR "0"#];
        let others =
            ["General", "0", "0.00", "#,##0", r"#\ ##0", "00%", "00E+00", r#"0 "kg""#, "+0;-0", "0_);(0)", "@"];
        for format in currencies.into_iter().chain(others) {
            assert!(CodeFormat::parse(format).is_none(), "{format}");
        }
    }
}
