//! Checks a field's settings, and builds the field.

use std::path::Path;

use bydawn_core::Kind;
use bydawn_core::format::Raw;
use bydawn_core::mapper::same_locale;
use bydawn_core::settings::Mistakes;
use jiff::tz::TimeZone;
use regex::Regex;
use xxhash_rust::xxh3::Xxh3;

use super::fallbacks::{Fallback, Fallbacks};
use super::role::Role;
use super::table::TableBuilder;
use super::{Field, ListReader, Respell, Rules, Table, lookup};
use crate::settings::{Constant, FieldTable, OnInvalid};
use crate::syntax::dates::{Dates, Format};
use crate::syntax::language::Language;
use crate::syntax::notation::Notation;
use crate::syntax::number::Numbers;
use crate::syntax::style::Style;
use crate::syntax::{Booleans, Syntax, quoted, truth, written};

/// What fields need of the rest of the job.
pub(crate) struct JobContext<'a> {
    pub zone: &'a TimeZone,
    pub folder: &'a Path,
    pub default_locale: Option<&'a str>,
}

impl Field {
    /// The field, and its constant `value` if it has one. Neither is of use if a mistake was noted.
    pub fn load(
        settings: &FieldTable,
        role: Role,
        job: &JobContext<'_>,
        mistakes: &mut Mistakes,
    ) -> (Self, Option<String>) {
        note_misplaced(settings, role, mistakes);
        let zone = settings.timezone.as_deref().and_then(|name| {
            let unknown = format!("unknown time zone `{name}`; expected a name such as \"Europe/Berlin\"");
            mistakes.take(&["timezone"], TimeZone::get(name).map_err(|_| unknown))
        });
        let standard = Syntax::standard(settings.kind, zone.as_ref().unwrap_or(job.zone));
        let mut loader = Loader { settings, job, standard, mistakes };
        let syntax = loader.syntax(zone);
        let rules = loader.rules(role);
        let respell = Respell {
            case: settings.case,
            strip_zeros: settings.strip_zeros == Some(true),
            pad_zeros: settings.pad_zeros.map_or(0, usize::from),
            locale: role.locale,
        };
        let table = loader.map(&respell, &rules).or_else(|| loader.lookup(&respell, &syntax));
        let [default, value] = [("default", &settings.default), ("value", &settings.value)]
            .map(|(key, constant)| loader.allowed(&[key], constant.as_ref()?, &rules));
        if role.name().is_some() && value.as_deref() == Some("") {
            loader.mistakes.note(&["value"], "a field that identifies a record cannot be empty");
        }
        let null_values = loader.words("null_values", &settings.null_values).unwrap_or_default();
        let mut fallbacks = Fallbacks::load(settings, default, role, mistakes);
        if let Syntax::Boolean(words) = &syntax
            && let Some(blank) = words.find("")
        {
            fallbacks.empty = Fallback::Value(truth(blank).into());
        }
        let is_required = settings.required == Some(true);
        let reader = || Box::new(ListReader::new(settings.kind, settings.split.clone(), is_required, &mut fallbacks));
        let list = settings.is_list().then(reader);
        let trim = settings.trim != Some(false);
        let as_written = trim && null_values.is_empty() && respell == Respell::default() && table.is_none();
        let plain = settings.kind == Kind::Text && list.is_none() && as_written && rules.allow_any_text();
        let degrades = settings.on_invalid == Some(OnInvalid::Null);
        let is_key = role.key;
        let identifies = role.name().is_some();
        let field = Self {
            plain,
            degrades,
            is_key,
            identifies,
            list,
            trim,
            null_values,
            fallbacks,
            respell,
            table,
            syntax,
            rules,
        };
        (field, value)
    }

    /// Adds what the field translates to a fingerprint.
    pub fn add_translations(&self, hash: &mut Xxh3) {
        self.table.iter().for_each(|table| table.add_to(hash));
    }
}

/// Notes the settings that would have no effect.
fn note_misplaced(settings: &FieldTable, role: Role, mistakes: &mut Mistakes) {
    macro_rules! only {
        ($needs:literal, $fits:expr, $($key:ident),+) => {
            $(if settings.$key.is_some() && !$fits {
                mistakes.note(&[stringify!($key)], concat!("`", stringify!($key), "` ", $needs));
            })+
        };
    }
    let kind = settings.kind;
    let number = matches!(kind, Kind::Integer | Kind::Decimal);
    let date = matches!(kind, Kind::Date | Kind::Datetime);
    let translated = settings.map.is_some() || settings.lookup.is_some();
    only!("is for text fields", kind == Kind::Text, min_length, max_length);
    only!("is for text fields, or the keys of a `map`", kind == Kind::Text || translated, case, strip_zeros, pad_zeros);
    only!(r#"needs `type = "decimal"` or `type = "integer"`"#, number, thousands, decimal_mark, trailing_minus);
    only!(r#"needs `type = "decimal"` or `type = "integer"`"#, number, exponent, currency, parentheses);
    only!(r#"needs `type = "decimal"`"#, kind == Kind::Decimal, scale, percent);
    only!("needs `formats` with names in them, such as `d MMM yyyy`", date && settings.formats.is_some(), language);
    only!("is for a value that is read from XML", settings.expr.is_none() && settings.value.is_none(), markup);
    only!(r#"needs `type = "date"` or `type = "datetime"`"#, date, formats, two_digit_years_from, timezone);
    only!(r#"needs `type = "boolean"`"#, kind == Kind::Boolean, true_values, false_values);
    only!("needs a number or date `type`; a text has `min_length` and `max_length`", number || date, min, max);
    only!("needs a `scale` to round to", settings.scale.is_some(), round);
    only!("needs a `map` or a `lookup`", translated, on_unlisted);
    only!("cannot be combined with `map`", settings.map.is_none(), lookup);
    only!("cannot be combined with `expr`", settings.expr.is_none(), from, value, on_missing);
    only!("has no effect on a constant `value`", settings.value.is_none(), from, default, map, lookup, formats, case);
    only!("is not for the locale, which is spelt as `one_of` lists it", !role.locale, case);
    only!("needs `list = true`", settings.is_list(), split);
    let is_json = kind == Kind::Json;
    for (key, is_wrong, objection) in [
        ("split", settings.split.as_deref() == Some(""), r#"expected what stands between the elements, such as ",""#),
        ("list", settings.is_list() && is_json, r#"`type = "json"` carries an array as it is, so it needs no `list`"#),
        (
            "list",
            settings.is_list() && settings.value.is_some(),
            r#"a constant list is written as `expr = "['a', 'b']"`"#,
        ),
        ("list", settings.is_list() && role.name().is_some(), "a field that identifies a record cannot be a list"),
        ("type", is_json && role.name().is_some(), "a field that identifies a record cannot be JSON"),
    ] {
        if is_wrong {
            mistakes.note(&[key], objection);
        }
    }
}

struct Loader<'a> {
    settings: &'a FieldTable,
    job: &'a JobContext<'a>,
    /// How the job file spells this field's values.
    standard: Syntax,
    mistakes: &'a mut Mistakes,
}

impl Loader<'_> {
    fn constant(&mut self, path: &[&str], constant: &Constant) -> Option<String> {
        let text = self.mistakes.take(path, constant.text())?;
        let example = match self.settings.kind {
            Kind::Text => "text",
            Kind::Json => "JSON",
            Kind::Integer => "a whole number",
            Kind::Decimal => r#"a decimal such as "1234.50""#,
            Kind::Boolean => "true or false",
            Kind::Date => r#"a date such as "2026-03-01""#,
            Kind::Datetime => r#"a datetime such as "2026-03-01T08:30:00Z""#,
        };
        let value = self.standard.read(Raw::Text(&text), &text, &mut String::new()).map(String::from);
        self.mistakes.take(path, value.map_err(|_| format!("expected {example}, found {}", quoted(&text))))
    }

    /// A constant that may end up in a row, and so must pass the field's rules.
    fn allowed(&mut self, path: &[&str], constant: &Constant, rules: &Rules) -> Option<String> {
        let value = self.constant(path, constant)?;
        let value = rules.apply(&value, &mut String::new()).map(String::from);
        self.mistakes.take(path, value.map_err(|problem| problem.message))
    }

    /// Spellings that the feed uses.
    fn words(&mut self, key: &str, words: &Option<Vec<Constant>>) -> Option<Vec<String>> {
        let trim = self.settings.trim != Some(false);
        let texts = words.as_ref()?.iter().filter_map(|word| self.mistakes.take(&[key], word.text()));
        Some(texts.map(|text| if trim { text.trim().into() } else { text.into() }).collect())
    }

    fn syntax(&mut self, own_zone: Option<TimeZone>) -> Syntax {
        let settings = self.settings;
        let kind = self.settings.kind;
        match kind {
            Kind::Text => Syntax::Text,
            Kind::Json => Syntax::Json,
            Kind::Integer | Kind::Decimal => {
                let thousands = settings.thousands.as_deref();
                let mark = settings.decimal_mark.as_deref();
                let style = thousands.or(mark).and_then(|_| {
                    Style::declared(thousands, mark).map_err(|(key, why)| self.mistakes.note(&[key], why)).ok()
                });
                let trailing_minus = settings.trailing_minus == Some(true);
                Syntax::Number(Numbers { kind, style, trailing_minus, notation: self.notation() })
            }
            Kind::Boolean => {
                let trues = self.words("true_values", &settings.true_values);
                let words = Booleans::new(trues, self.words("false_values", &settings.false_values));
                if let Some(word) = words.contradiction() {
                    self.mistakes.note(&["false_values"], format!("{} is also one of `true_values`", quoted(word)));
                }
                Syntax::Boolean(words)
            }
            Kind::Date | Kind::Datetime => {
                let mut dates = Dates::standard(kind, own_zone.as_ref().unwrap_or(self.job.zone));
                dates.calendar = own_zone.unwrap_or(TimeZone::UTC);
                if let Some(names) = &settings.formats {
                    dates.formats = self.formats(names);
                }
                Syntax::Date(dates)
            }
        }
    }

    fn notation(&mut self) -> Option<Box<Notation>> {
        let settings = self.settings;
        let currency: Vec<_> = settings.currency.iter().flatten().map(|sign| sign.trim().to_owned()).collect();
        let is_part_of_a_number = |letter: char| letter.is_ascii_digit() || "+-−.,'%()".contains(letter);
        let is_sign = |sign: &String| sign.starts_with(|first| !is_part_of_a_number(first));
        if !currency.iter().all(is_sign) {
            self.mistakes.note(&["currency"], r#"expected signs or codes, such as ["$", "USD"]"#);
        }
        let notation = Notation {
            currency,
            parentheses: settings.parentheses == Some(true),
            percent: settings.percent == Some(true),
            exponent: settings.exponent == Some(true),
        };
        (notation != Notation::default()).then(|| Box::new(notation))
    }

    fn formats(&mut self, names: &[String]) -> Vec<Format> {
        let century = self.settings.two_digit_years_from;
        if century.is_some_and(|year| !(1000..=9900).contains(&year)) {
            self.mistakes.note(&["two_digit_years_from"], "expected a year of four digits, such as 1950");
        }
        if names.is_empty() {
            self.mistakes.note(&["formats"], "list at least one format");
        }
        let tag = self.settings.language.as_deref();
        let language = tag.and_then(|tag| self.mistakes.take(&["language"], Language::named(tag)));
        let load = |(at, name): (usize, &String)| {
            let format = self.mistakes.take(&["formats", &at.to_string()], Format::new(name, century))?;
            Some(format.in_language(language.unwrap_or(Language::english())))
        };
        names.iter().enumerate().filter_map(load).collect()
    }

    fn rules(&mut self, role: Role) -> Rules {
        let settings = self.settings;
        let one_of: Option<Vec<_>> = settings.one_of.as_ref().map(|allowed| {
            let constant = |(at, value): (usize, _)| self.constant(&["one_of", &at.to_string()], value);
            allowed.iter().enumerate().filter_map(constant).collect()
        });
        let pattern = settings.pattern.as_ref().and_then(|pattern| {
            let whole = Regex::new(pattern).and_then(|_| Regex::new(&format!(r"\A(?:{pattern})\z")));
            Some((pattern.clone(), self.mistakes.take(&["pattern"], whole)?))
        });
        let rules = Rules {
            kind: settings.kind,
            drops_trailing_zeros: role.key,
            locales: if role.locale { self.locales(one_of.as_deref()) } else { Vec::new() },
            scale: settings
                .scale
                .filter(|_| settings.kind == Kind::Decimal)
                .map(|scale| (scale.into(), settings.round)),
            one_of,
            pattern,
            min_length: settings.min_length,
            max_length: settings.max_length,
            min: settings.min.as_ref().and_then(|min| self.constant(&["min"], min)),
            max: settings.max.as_ref().and_then(|max| self.constant(&["max"], max)),
        };
        let range = rules.min.as_ref().zip(rules.max.as_ref());
        for (key, impossible) in [
            ("one_of", settings.one_of.as_ref().is_some_and(Vec::is_empty)),
            ("max", range.is_some_and(|(min, max)| rules.compare(min, max).is_gt())),
            ("max_length", rules.max_length.is_some() && rules.min_length > rules.max_length),
        ] {
            if impossible {
                self.mistakes.note(&[key], "no value can pass this rule");
            }
        }
        rules
    }

    fn locales(&mut self, one_of: Option<&[String]>) -> Vec<String> {
        if let Some((allowed, default)) = one_of.zip(self.job.default_locale)
            && !allowed.iter().any(|allowed| same_locale(allowed, default))
        {
            self.mistakes.note(&["one_of"], format!("the default locale, `{default}`, is not listed"));
        }
        let mapped = self.settings.map.iter().flat_map(|map| map.values()).filter_map(|tag| tag.text().ok());
        let listed = one_of.into_iter().flatten().cloned().chain(mapped.map(String::from));
        listed.chain(self.job.default_locale.map(String::from)).collect()
    }

    fn map(&mut self, respell: &Respell, rules: &Rules) -> Option<Table> {
        let mut table = TableBuilder::default();
        for (key, constant) in self.settings.map.as_ref()? {
            let value = match constant {
                Constant::Text(text) if text.is_empty() => Some(String::new()),
                _ => self.allowed(&["map", key], constant, rules),
            };
            let key = if self.settings.trim == Some(false) { key } else { key.trim() };
            self.mistakes
                .take(&["map"], table.push(respell.apply(key, &mut String::new()), &value.unwrap_or_default()));
        }
        self.mistakes.take(&["map"], table.finish("`map`".into(), self.settings.kind))
    }

    fn lookup(&mut self, respell: &Respell, syntax: &Syntax) -> Option<Table> {
        let settings = self.settings.lookup.as_ref()?;
        let kind = self.settings.kind;
        let mut table = TableBuilder::default();
        let mut respelt = String::new();
        let mut typed = String::new();
        let add = |key: Raw<'_>, result: Raw<'_>| {
            let (key, text) = (written(key).trim(), written(result).trim());
            let value = if text.is_empty() { Ok("") } else { syntax.read(result, text, &mut typed) };
            let value = value.map_err(|problem| problem.message)?;
            // A row without a key is a note or a total, and must not fill in for every empty value.
            if key.is_empty() { Ok(()) } else { table.push(respell.apply(key, &mut respelt), value) }
        };
        self.mistakes.within(&["lookup"], |mistakes| lookup::read(settings, kind, self.job.folder, mistakes, add))?;
        self.mistakes.take(&["lookup", "file"], table.finish(settings.file.clone(), kind))
    }
}
