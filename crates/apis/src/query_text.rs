//! The text of a query that a job gives, in SOQL or SuiteQL: its placeholders, and as much of its form as a source needs.

use bydawn_core::settings::Mistakes;
use bydawn_core::template::{Filled, Template};
use bydawn_core::{Context, Since, SinceUse};
use jiff::tz::TimeZone;

#[derive(Clone, Copy, PartialEq)]
pub enum Language {
    /// A backslash escapes a quote, and a date or time stands without quotes.
    Soql,
    /// A quote is doubled, and a date or time is text.
    SuiteQl,
}

pub struct QueryText {
    text: String,
    template: Template,
    language: Language,
}

impl Language {
    /// The text with the contents of its quotes and comments blanked, so that what is left is the query's own words.
    /// Also says whether it ends within quotes.
    fn blanked(self, text: &str) -> (String, bool) {
        let mut blanked = String::new();
        let mut closer: Option<&str> = None;
        let mut rest = text;
        while let Some(next) = rest.chars().next() {
            let mut taken = next.len_utf8();
            let was_inside = closer.is_some();
            match closer {
                Some("'") if next == '\\' && self == Self::Soql => {
                    taken += rest[1..].chars().next().map_or(0, char::len_utf8)
                }
                Some(end) if rest.starts_with(end) => (closer, taken) = (None, end.len()),
                Some(_) => {}
                None if next == '\'' => closer = Some("'"),
                None if rest.starts_with("--") => closer = Some("\n"),
                None if rest.starts_with("/*") => (closer, taken) = (Some("*/"), 2),
                None => {}
            }
            match next {
                '\'' if closer == Some("'") && !was_inside => blanked.push('\''),
                _ if was_inside || closer.is_some() => blanked.push(' '),
                _ => blanked.push(next),
            }
            rest = &rest[taken..];
        }
        (blanked, closer == Some("'"))
    }

    fn escaped(self, value: &str) -> String {
        match self {
            Self::Soql => value.replace('\\', r"\\").replace('\'', r"\'"),
            Self::SuiteQl => value.replace('\'', "''"),
        }
    }
}

/// The words, commas and outermost brackets of a text. A bracket is one token with all that it holds.
fn tokens(blanked: &str) -> Vec<&str> {
    let is_word = |c: char| c.is_alphanumeric() || matches!(c, '_' | '.' | '$' | '#');
    let mut tokens = Vec::new();
    let mut rest = blanked.trim_start();
    while let Some(first) = rest.chars().next() {
        let mut depth = 0;
        let closes = |c| {
            depth += i32::from(c == '(') - i32::from(c == ')');
            depth == 0
        };
        let end = match first {
            '(' => rest.find(closes).map_or(rest.len(), |at| at + 1),
            _ if is_word(first) => rest.find(|c| !is_word(c)).unwrap_or(rest.len()),
            _ => first.len_utf8(),
        };
        tokens.push(&rest[..end]);
        rest = rest[end..].trim_start();
    }
    tokens
}

fn place_of(tokens: &[&str], word: &str) -> Option<usize> {
    tokens.iter().position(|token| token.eq_ignore_ascii_case(word))
}

/// The tokens between the outermost `SELECT` and its `FROM`.
fn select_list<'a, 'b>(tokens: &'b [&'a str]) -> &'b [&'a str] {
    let rest = place_of(tokens, "select").map_or(&[][..], |select| &tokens[select + 1..]);
    &rest[..place_of(rest, "from").unwrap_or(rest.len())]
}

impl QueryText {
    /// Notes its mistakes under `query`.
    pub fn load(text: &str, language: Language, mistakes: &mut Mistakes) -> Option<Self> {
        let text = text.trim().trim_end_matches(';').trim_end();
        let template = mistakes.take(&["query"], Template::parse(text, &[]))?;
        let (blanked, is_unclosed) = language.blanked(text);
        let tokens = tokens(&blanked);
        if is_unclosed {
            mistakes.note(&["query"], "a quote is not closed");
        } else if select_list(&tokens).is_empty() {
            mistakes.note(&["query"], "expected a query that begins with SELECT");
        }
        let cap =
            ["LIMIT", "OFFSET", "FETCH", "TOP", "ROWNUM"].into_iter().find(|word| place_of(&tokens, word).is_some());
        if let Some(word) = cap.filter(|_| template.since_use() != SinceUse::None) {
            mistakes
                .note(&["query"], format!("with `{word}`, changes beyond it would be skipped for good; leave it out"));
        }
        Some(Self { text: text.to_owned(), template, language })
    }

    /// The query for this run. An instant is cut to whole seconds, which is all that either service keeps.
    pub fn fill(&self, cx: &Context) -> String {
        let mut query = String::new();
        for stretch in self.template.filled(cx.when(), &[]) {
            let value = match stretch {
                Filled::Text(text) => {
                    query += text;
                    continue;
                }
                Filled::Since(Since::Instant(instant)) => {
                    instant.with_time_zone(TimeZone::UTC).strftime("%Y-%m-%dT%H:%M:%SZ").to_string()
                }
                Filled::Since(Since::Integer(number)) => {
                    // After a minus in the text, a second one would begin a comment.
                    let gap = if *number < 0 && query.ends_with('-') { " " } else { "" };
                    query += &format!("{gap}{number}");
                    continue;
                }
                Filled::Value(value) => value.into_owned(),
            };
            let needs_quotes = self.language == Language::SuiteQl && !self.language.blanked(&query).1;
            let quote = if needs_quotes { "'" } else { "" };
            query += &format!("{quote}{}{quote}", self.language.escaped(&value));
        }
        query
    }

    pub fn template(&self) -> &Template {
        &self.template
    }

    /// Changes with the text, and shows nothing of it.
    pub fn digest(&self, options: impl std::fmt::Debug) -> String {
        let digest = ring::digest::digest(&ring::digest::SHA256, format!("{} {options:?}", self.text).as_bytes());
        digest.as_ref()[..4].iter().map(|byte| format!("{byte:02x}")).collect()
    }

    /// The names of the result's columns in lower case, as far as the query tells them. `*` tells none.
    pub fn column_names(&self) -> Vec<String> {
        let blanked = self.language.blanked(&self.text).0;
        let tokens = tokens(&blanked);
        let name = |term: &[&str]| {
            let (last, before) = term.split_last()?;
            let is_operand = before.last().is_some_and(|it| ["+", "-", "*", "/", "|"].contains(it));
            let name = last.rsplit('.').next()?.to_lowercase();
            let is_name = name.starts_with(char::is_alphabetic) && !is_operand && name != "end";
            is_name.then_some(name)
        };
        select_list(&tokens).split(|token| *token == ",").filter_map(name).collect()
    }

    /// The relationships whose children the query selects, as in `(SELECT … FROM Contacts)`, at any depth.
    pub fn child_relationships(&self) -> Vec<String> {
        let blanked = self.language.blanked(&self.text).0;
        let mut names = Vec::new();
        let mut queries = vec![blanked.as_str()];
        while let Some(query) = queries.pop() {
            for inner in
                select_list(&tokens(query)).iter().filter_map(|token| token.strip_prefix('(')?.strip_suffix(')'))
            {
                let tokens = tokens(inner);
                let from = place_of(&tokens, "from").and_then(|from| tokens.get(from + 1)?.rsplit('.').next());
                names.extend(from.map(str::to_owned));
                queries.push(inner);
            }
        }
        names
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn load(text: &str, language: Language) -> Result<QueryText, String> {
        let mut mistakes = Mistakes::default();
        let query = QueryText::load(text, language, &mut mistakes);
        mistakes.found().first().map_or_else(|| Ok(query.unwrap()), |found| Err(found.message.clone()))
    }

    #[test]
    fn since_is_spelt_as_each_language_wants_it_and_never_later() {
        let instant = "2026-03-01T08:30:00.999Z".parse::<jiff::Timestamp>().unwrap().to_zoned_datetime(TimeZone::UTC);
        let cx = Context { since: Some(Since::Instant(instant)), ..Context::new(jiff::civil::date(2026, 3, 2)) };
        let fill = |text, language| load(text, language).unwrap().fill(&cx);
        assert_eq!(
            fill(r"SELECT a FROM t WHERE n = 'O\'Neil' AND s >= {{since}}", Language::Soql),
            r"SELECT a FROM t WHERE n = 'O\'Neil' AND s >= 2026-03-01T08:30:00Z"
        );
        assert_eq!(
            fill("SELECT a FROM t /* it's */ WHERE s IN ({{since}}, 'at {{since:HH:mm}}');", Language::SuiteQl),
            "SELECT a FROM t /* it's */ WHERE s IN ('2026-03-01T08:30:00Z', 'at 08:30')"
        );
    }

    #[test]
    fn a_limit_on_changes_is_a_mistake_and_one_within_quotes_or_brackets_is_not() {
        let capped = load("SELECT a FROM t WHERE s > {{since}} limit 5", Language::Soql);
        assert!(capped.err().unwrap().contains("LIMIT"));
        assert!(
            load("SELECT (SELECT a FROM c LIMIT 1) FROM t WHERE s > {{since}} AND n = 'limit'", Language::Soql).is_ok()
        );
    }

    #[test]
    fn columns_and_children_are_known_from_the_text() {
        let text =
            "SELECT DISTINCT i.id, TO_CHAR(d, 'a, b') AS Day, a || b, COUNT(*), t.*, -- x,\n cost net FROM item i";
        assert_eq!(load(text, Language::SuiteQl).unwrap().column_names(), ["id", "day", "net"]);
        let text = "SELECT toLabel(a), (SELECT Id, (SELECT Id FROM Cases) FROM Account.Contacts) FROM Account \
                    WHERE Id IN (SELECT AccountId FROM Task)";
        assert_eq!(load(text, Language::Soql).unwrap().child_relationships(), ["Contacts", "Cases"]);
    }
}
