type Objection = dyn Fn(&str) -> Option<String> + Send + Sync;

/// Knows which values one of a target's columns would not keep exactly. Such a value makes its record invalid.
pub struct Fit {
    objection: Box<Objection>,
    only_about_nul: bool,
}

impl Fit {
    /// `objection` takes a canonical value, and says why it does not fit.
    pub fn new(objection: impl Fn(&str) -> Option<String> + Send + Sync + 'static) -> Self {
        Self { objection: Box::new(objection), only_about_nul: false }
    }

    /// Any text without a NUL character.
    pub fn without_nul(why: &'static str) -> Self {
        Self { only_about_nul: true, ..Self::new(move |value| value.as_bytes().contains(&0).then(|| why.into())) }
    }

    /// Whether this objects to nothing but NUL characters, so that a row without any needs no check.
    pub fn is_only_about_nul(&self) -> bool {
        self.only_about_nul
    }

    /// Why the column would not keep this canonical value, if it would not.
    pub fn objection(&self, value: &str) -> Option<String> {
        (self.objection)(value)
    }

    /// Objects to all that either fit objects to.
    pub fn and(self, other: Fit) -> Self {
        Self::new(move |value| self.objection(value).or_else(|| other.objection(value)))
    }

    /// Text of at most so many characters.
    pub fn characters(most: usize) -> Self {
        Self::new(move |value| {
            let found = if value.len() <= most { 0 } else { value.chars().count() };
            (found > most).then(|| format!("has {found} characters, and the target keeps {most}"))
        })
    }

    /// A number with at most `before` digits before the point (if that is limited) and `after` behind it.
    pub fn digits(before: Option<usize>, after: usize) -> Self {
        Self::new(move |value| {
            let (whole, fraction) = value.split_once('.').unwrap_or((value, ""));
            let whole = whole.trim_start_matches(['-', '0']).len();
            let fraction = fraction.trim_end_matches('0').len();
            if fraction > after {
                return Some(format!("{value} has {fraction} decimal places, and the target keeps {after}"));
            }
            let before = before.filter(|&before| whole > before)?;
            Some(format!("{value} has {whole} digits before the point, and the target keeps {before}"))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn length_counts_characters_and_not_bytes() {
        assert_eq!(Fit::characters(5).objection("Größe"), None);
        assert!(Fit::characters(4).objection("Größe").is_some());
    }

    #[test]
    fn only_significant_digits_count() {
        let fit = Fit::digits(Some(3), 2);
        let misfits = ["-999.990", "0.5", "1.005", "1000"].map(|value| fit.objection(value).is_some());
        assert_eq!(misfits, [false, false, true, true]);
    }
}
