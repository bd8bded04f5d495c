//! A pattern for the names of columns, such as `price-{currency}`.

use bydawn_core::format::{Input, inputs_within};
use bydawn_core::settings::{Mistakes, suggestion};
use regex::{Regex, RegexBuilder};

use crate::input_path::setting_of;

const EXPECTED: &str = "expected a column's name with placeholders in it, such as `price-{currency}`";

#[derive(Clone, Debug)]
pub struct NamePattern {
    /// It has a group for each placeholder.
    whole_name: Regex,
    placeholders: Vec<String>,
}

impl NamePattern {
    pub fn parse(text: &str) -> Result<Self, String> {
        let mut source = String::from(r"\A");
        let mut placeholders = Vec::new();
        let mut rest = text.trim();
        while let Some((before, after)) = rest.split_once('{') {
            let (name, after) = after.split_once('}').ok_or(EXPECTED)?;
            if name.is_empty() || !name.chars().all(|letter| letter.is_alphanumeric() || letter == '_') {
                return Err(EXPECTED.into());
            } else if placeholders.iter().any(|known| known == name) {
                return Err(format!("`{{{name}}}` stands twice in the pattern"));
            } else if before.is_empty() && !placeholders.is_empty() {
                return Err("two placeholders need something between them, such as `-`".into());
            }
            source.extend([&regex::escape(before), "(.+?)"]);
            placeholders.push(name.to_owned());
            rest = after;
        }
        if placeholders.is_empty() {
            return Err(EXPECTED.into());
        }
        source.extend([&regex::escape(rest), r"\z"]);
        let whole_name =
            RegexBuilder::new(&source).case_insensitive(true).build().map_err(|error| error.to_string())?;
        Ok(Self { whole_name, placeholders })
    }

    /// A list's pattern, and for each input such as `$currency` within that list, the number of its placeholder.
    pub(crate) fn of_list(
        inputs: &[Input],
        list: usize,
        mistakes: &mut Mistakes,
    ) -> Option<(Self, Vec<(usize, usize)>)> {
        let pattern = mistakes.take(&setting_of(&inputs[list]), Self::parse(&inputs[list].path))?;
        let mut parts = Vec::new();
        for input in inputs_within(inputs, list) {
            let Some(name) = inputs[input].path.trim().strip_prefix('$') else { continue };
            let part = pattern.placeholders.iter().position(|known| known == name);
            if part.is_none() {
                let advice = suggestion(name, pattern.placeholders.iter().map(String::as_str));
                mistakes.note(&setting_of(&inputs[input]), format!("`columns` has no `{{{name}}}`{advice}"));
            }
            parts.push((input, part.unwrap_or(0)));
        }
        Some((pattern, parts))
    }

    pub fn placeholders(&self) -> &[String] {
        &self.placeholders
    }

    /// What each placeholder stands for in a name that fits. An earlier one takes as little as it can.
    pub fn parts_of<'a>(&self, name: &'a str) -> Option<Vec<&'a str>> {
        let groups = self.whole_name.is_match(name).then(|| self.whole_name.captures(name))??;
        Some(groups.iter().skip(1).flatten().map(|part| part.as_str()).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::NamePattern;

    #[test]
    fn a_pattern_fits_whole_names_in_any_case() {
        let pattern = NamePattern::parse("Text ({lang}.{channel})").unwrap();
        assert_eq!(pattern.parts_of("text (de_DE.web.2)").unwrap(), ["de_DE", "web.2"]);
        for name in ["Text (de.web) old", "a Text (de.web)", "Text (.web)", "Text (de-web)"] {
            assert_eq!(pattern.parts_of(name), None, "{name}");
        }
    }

    #[test]
    fn a_pattern_without_one_meaning_is_refused() {
        for text in ["price", "price-{}", "price-{a", "{a}{b}", "{a}-{a}", "{a b}"] {
            assert!(NamePattern::parse(text).is_err(), "{text}");
        }
    }
}
