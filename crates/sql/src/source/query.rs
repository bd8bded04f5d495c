//! The user's SQL, cut at its placeholders so that each can be bound as a parameter.

use bydawn_core::template::{Filled, Template};
use bydawn_core::{Context, Error, Result, Since, SinceUse};
use jiff::ZonedDateTime;
use jiff::civil::DateTime;
use xxhash_rust::xxh3::xxh3_64;

/// Decides where strings, quoted names and comments end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    Sqlite,
    Postgres,
    Mysql,
}

#[derive(Debug)]
pub struct Query {
    /// The SQL before, between and after the placeholders, without a closing semicolon.
    texts: Vec<String>,
    placeholders: Vec<Template>,
    digest: u32,
}

/// The value of one placeholder.
#[derive(Clone, Debug)]
pub enum Parameter {
    Instant(Instant),
    Integer(i64),
    Text(String),
}

/// `{{since}}` as a time. Both of its forms are cut to whole microseconds, as a database would otherwise round them up.
#[derive(Clone, Debug)]
pub struct Instant(ZonedDateTime);

impl Instant {
    pub fn zoned(&self) -> &ZonedDateTime {
        &self.0
    }

    pub fn utc(&self) -> DateTime {
        whole_microseconds(jiff::tz::Offset::UTC.to_datetime(self.0.timestamp()))
    }

    /// The earliest time that the clocks of the job's zone show from this instant on. If they are about to go back,
    /// that is earlier than the time that they show now.
    pub fn wall_time(&self) -> DateTime {
        let zone = self.0.time_zone();
        let next = zone.following(self.0.timestamp()).next().map(|change| zone.to_datetime(change.timestamp()));
        whole_microseconds(next.map_or(self.0.datetime(), |next| next.min(self.0.datetime())))
    }
}

fn whole_microseconds(time: DateTime) -> DateTime {
    time.with().nanosecond(0).build().unwrap_or(time)
}

enum Token {
    Placeholder,
    /// A string or a quoted name.
    Quoted,
    /// White space or a comment.
    Blank,
    Semicolon,
    Other,
}

/// The tokens that are in no brackets, and so belong to the query itself.
#[derive(Default)]
struct OuterWords<'a> {
    words: Vec<&'a str>,
    depth: usize,
}

impl<'a> OuterWords<'a> {
    fn push(&mut self, token: &'a str) {
        match token {
            "(" => self.depth += 1,
            ")" => self.depth = self.depth.saturating_sub(1),
            _ if self.depth == 0 => self.words.push(token),
            _ => {}
        }
    }

    /// The keyword that keeps the query to a number of rows. After a dot or `AS`, such a word is a name.
    fn row_limit(&self) -> Option<&'static str> {
        let is = |word: &str, any: &[&str]| any.iter().any(|other| other.eq_ignore_ascii_case(word));
        self.words.windows(2).find_map(|pair| match *pair {
            [before, word] if is(word, &["limit"]) && !is(before, &[".", "as"]) => Some("LIMIT"),
            [word, after] if is(word, &["fetch"]) && is(after, &["first", "next"]) => Some("FETCH"),
            _ => None,
        })
    }
}

impl Query {
    /// A placeholder in a comment stays there, unused. One that is a whole string, as `'{{since}}'` is, is bound in
    /// place of that string.
    pub fn parse(sql: &str, dialect: Dialect) -> Result<Self, String> {
        let mut query =
            Self { texts: Vec::new(), placeholders: Vec::new(), digest: (xxh3_64(sql.as_bytes()) >> 32) as u32 };
        let mut text = String::new();
        let mut has_begun = false;
        let mut has_ended = false;
        let mut words = OuterWords::default();
        let mut rest = sql;
        while !rest.is_empty() {
            let (token, length) = next_token(rest, dialect)?;
            let (written, after) = rest.split_at(length);
            rest = after;
            if !matches!(token, Token::Blank | Token::Semicolon) {
                has_begun = true;
                words.push(written);
            }
            let placeholder = match token {
                Token::Semicolon => {
                    has_ended = true;
                    continue;
                }
                Token::Blank if has_ended => continue,
                _ if has_ended => return Err("expected one statement, and found more after a `;`".into()),
                Token::Placeholder => Some(written),
                Token::Quoted => placeholder_in(written, dialect)?,
                Token::Blank | Token::Other => None,
            };
            match placeholder {
                Some(placeholder) => {
                    query.placeholders.push(Template::parse(placeholder, &[])?);
                    query.texts.push(std::mem::take(&mut text));
                }
                None => text.push_str(written),
            }
        }
        query.texts.push(text);
        if let Some(word) = words.row_limit().filter(|_| query.since_use() != SinceUse::None) {
            return Err(format!("with `{word}`, changes beyond it would be skipped for good; leave it out"));
        }
        if has_begun { Ok(query) } else { Err("expected a query, such as `select * from customers`".into()) }
    }

    /// The statement, with `marker(n)` in place of placeholder `n`, from 0.
    pub fn sql(&self, marker: impl Fn(usize) -> String) -> String {
        let marked = self.texts[1..].iter().enumerate().map(|(n, text)| format!("{} {text}", marker(n)));
        std::iter::once(self.texts[0].clone()).chain(marked).collect()
    }

    /// One for each placeholder, in order.
    pub fn parameters(&self, cx: &Context) -> Vec<Parameter> {
        let filled = self.placeholders.iter().flat_map(|placeholder| placeholder.filled(cx.when(), &[]));
        let parameter = |filled| match filled {
            Filled::Text(_) => None,
            Filled::Since(Since::Instant(instant)) => Some(Parameter::Instant(Instant(instant.clone()))),
            Filled::Since(Since::Integer(number)) => Some(Parameter::Integer(*number)),
            Filled::Value(text) => Some(Parameter::Text(text.into_owned())),
        };
        filled.filter_map(parameter).collect()
    }

    /// Fails if the database counts other parameters than the placeholders.
    pub fn check_count(&self, parameters: usize) -> Result<()> {
        if parameters == self.placeholders.len() {
            return Ok(());
        }
        Err(Error::lasting("the query has parameters of its own, which nothing fills")
            .with_hint("Write `{{since}}` or `{{night}}` in their place"))
    }

    /// A short hash of the text, which may hold a secret.
    pub fn digest(&self) -> u32 {
        self.digest
    }

    pub fn since_use(&self) -> SinceUse {
        self.placeholders.iter().map(Template::since_use).max().unwrap_or_default()
    }

    pub fn days_back(&self) -> Option<u16> {
        self.placeholders.iter().filter_map(Template::days_back).max()
    }
}

/// The placeholder that is all of a string. Other braces, such as those of an array, are the string's own.
fn placeholder_in(quoted: &str, dialect: Dialect) -> Result<Option<&str>, String> {
    let mut found = quoted.match_indices("{{").filter_map(|(start, _)| {
        let placeholder = &quoted[start..start + quoted[start..].find("}}")? + 2];
        Template::parse(placeholder, &[]).is_ok().then_some(placeholder)
    });
    let Some(placeholder) = found.next() else { return Ok(None) };
    let is_string = quoted.starts_with('\'') || (dialect == Dialect::Mysql && quoted.starts_with('"'));
    if is_string && quoted.len() == placeholder.len() + 2 {
        return Ok(Some(placeholder));
    }
    Err(format!(
        "`{placeholder}` is bound as a value, so it cannot be part of a longer string or of a name; write it outside \
         the quotes"
    ))
}

/// The token at the start of `sql`, which is not empty, and its length.
fn next_token(sql: &str, dialect: Dialect) -> Result<(Token, usize), String> {
    let unclosed = |opening: &str| format!("a `{opening}` is not closed");
    let through = |opening: &str, closing: &str| {
        let end = sql[opening.len()..].find(closing).ok_or_else(|| unclosed(opening))?;
        Ok::<_, String>(opening.len() + end + closing.len())
    };
    let quoted = |start: usize, has_escapes: bool| {
        let length =
            quoted_length(&sql.as_bytes()[start..], has_escapes).ok_or_else(|| unclosed(&sql[start..=start]))?;
        Ok((Token::Quoted, start + length))
    };
    let line = || Ok((Token::Blank, sql.find('\n').unwrap_or(sql.len())));
    let is_in_word = |letter: char| letter.is_alphanumeric() || matches!(letter, '_' | '$');
    match (sql.as_bytes(), dialect) {
        ([b'{', b'{', ..], _) => Ok((Token::Placeholder, through("{{", "}}")?)),
        ([b';', ..], _) => Ok((Token::Semicolon, 1)),
        ([b'-', b'-', b'!'..=0xff, ..], Dialect::Mysql) => Ok((Token::Other, 1)),
        ([b'-', b'-', ..], _) | ([b'#', ..], Dialect::Mysql) => line(),
        ([b'/', b'*', ..], Dialect::Postgres) => {
            Ok((Token::Blank, nested_comment_length(sql.as_bytes()).ok_or_else(|| unclosed("/*"))?))
        }
        ([b'/', b'*', ..], _) => Ok((Token::Blank, through("/*", "*/")?)),
        ([b'\'' | b'"', ..], _) => quoted(0, dialect == Dialect::Mysql),
        ([b'e' | b'E', b'\'', ..], Dialect::Postgres) => quoted(1, true),
        ([b'`', ..], Dialect::Sqlite | Dialect::Mysql) => quoted(0, false),
        ([b'[', ..], Dialect::Sqlite) => Ok((Token::Quoted, through("[", "]")?)),
        ([b'$', ..], Dialect::Postgres) if let Some(tag) = dollar_tag(sql) => Ok((Token::Quoted, through(tag, tag)?)),
        ([first, ..], _) if first.is_ascii_whitespace() => Ok((Token::Blank, 1)),
        _ => {
            let word = sql.find(|letter| !is_in_word(letter)).unwrap_or(sql.len());
            Ok((Token::Other, sql.ceil_char_boundary(word.max(1))))
        }
    }
}

/// The length of what the first byte quotes, in which that byte is written twice.
fn quoted_length(sql: &[u8], has_escapes: bool) -> Option<usize> {
    let quote = sql[0];
    let mut at = 1;
    loop {
        match *sql.get(at)? {
            b'\\' if has_escapes => at += 2,
            byte if byte != quote => at += 1,
            _ if sql.get(at + 1) == Some(&quote) => at += 2,
            _ => return Some(at + 1),
        }
    }
}

fn nested_comment_length(sql: &[u8]) -> Option<usize> {
    let mut depth = 1;
    let mut at = 2;
    while depth > 0 {
        match sql.get(at..at + 2)? {
            b"/*" => depth += 1,
            b"*/" => depth -= 1,
            _ => {
                at += 1;
                continue;
            }
        }
        at += 2;
    }
    Some(at)
}

/// The `$$` or `$name$` that opens one of PostgreSQL's strings.
fn dollar_tag(sql: &str) -> Option<&str> {
    let (name, _) = sql[1..].split_once('$')?;
    let is_name = name.chars().all(|letter| letter.is_alphanumeric() || letter == '_');
    (is_name && !name.starts_with(|first: char| first.is_ascii_digit())).then(|| &sql[..name.len() + 2])
}

#[cfg(test)]
mod tests {
    use super::Dialect::{Mysql, Postgres, Sqlite};
    use super::*;

    fn marked(sql: &str, dialect: Dialect) -> Result<String, String> {
        Ok(Query::parse(sql, dialect)?.sql(|n| format!("<{n}>")))
    }

    #[test]
    fn only_placeholders_in_the_code_or_alone_in_a_string_are_bound() {
        let cases = [
            (Sqlite, "a>={{since}}or b='{{ night }}'; -- done", "a>=<0> or b=<1> "),
            (Sqlite, "[it's]='\\'||{{since:yyyy'T'}}", "[it's]='\\'||<0> "),
            (Postgres, "-- it's {{since}}\n/* /* ; */ {{since}} */ä€", "-- it's {{since}}\n/* /* ; */ {{since}} */ä€"),
            (Postgres, "'{{1,2},{3,4}}',E'\\';',$a$';$a$,a$b${{night}}", "'{{1,2},{3,4}}',E'\\';',$a$';$a$,a$b$<0> "),
            (Postgres, "t.limit as limit,(x limit 1),{{since}}", "t.limit as limit,(x limit 1),<0> "),
            (Postgres, "{{night}}limit 1", "<0> limit 1"),
            (Postgres, "date'\\'{{night}}", "date'\\'<0> "),
            (Mysql, "1--{{since}}# {{since}}\n'\\';'=\"{{night}}\"", "1--<0> # {{since}}\n'\\';'=<1> "),
        ];
        for (dialect, sql, expected) in cases {
            assert_eq!(marked(sql, dialect).unwrap(), expected, "{sql}");
        }
    }

    #[test]
    fn what_cannot_be_bound_or_run_is_a_mistake() {
        for (sql, why) in [
            ("select 'at {{since}}'", "cannot be part of a longer string"),
            ("select $${{since}}$$", "cannot be part of a longer string"),
            ("select * from \"t_{{night}}\"", "or of a name"),
            ("select 1; delete from t", "expected one statement"),
            ("select {{snice}}", "did you mean `since`"),
            ("select * from t where a >= {{since}} Limit 9", "with `LIMIT`"),
            ("select * from t where (a >= {{since}}) fetch first 9 rows only", "with `FETCH`"),
            ("select 'a", "is not closed"),
            ("select /* a", "is not closed"),
            (" ; -- nothing", "expected a query"),
        ] {
            assert!(marked(sql, Postgres).unwrap_err().contains(why), "{sql}");
        }
    }

    #[test]
    fn a_wall_time_is_never_later_than_one_that_the_clocks_will_show() {
        let wall_time = |instant: &str| {
            let zoned = instant.parse::<jiff::Timestamp>().unwrap().in_tz("Europe/Berlin").unwrap();
            Instant(zoned).wall_time().to_string()
        };
        assert_eq!(wall_time("2027-07-01T10:00:00.000001999Z"), "2027-07-01T12:00:00.000001");
        assert_eq!(wall_time("2027-10-31T00:30:00Z"), "2027-10-31T02:00:00");
        assert_eq!(wall_time("2027-10-31T01:30:00Z"), "2027-10-31T02:30:00");
    }
}
