//! Functions of texts. They count characters, not bytes, and know the case of every script.

use regex::Regex;

use super::function::{Call, Function, Prepared, WRONG_COUNT, integer, text, unprepared};
use crate::expr::failure::{Failure, MOST_WORK, Outcome};
use crate::expr::types::Type;
use crate::expr::value::Value;

const TEXT: Type = Type::TEXT;
const NUMBER: Type = Type::NUMBER;
const BOOLEAN: Type = Type::BOOLEAN;

pub(super) const FUNCTIONS: &[Function] = &[
    Function::new("upper(text)", &[TEXT], TEXT, |call| text(call.text(0)?.to_uppercase())),
    Function::new("lower(text)", &[TEXT], TEXT, |call| text(call.text(0)?.to_lowercase())),
    Function::new("trim(text)", &[TEXT], TEXT, |call| text(call.text(0)?.trim())),
    Function::new("contains(text, part)", &[TEXT; 2], BOOLEAN, |call| test(call, |text, part| text.contains(part))),
    Function::new("startsWith(text, part)", &[TEXT; 2], BOOLEAN, |call| {
        test(call, |text, part| text.starts_with(part))
    }),
    Function::new("endsWith(text, part)", &[TEXT; 2], BOOLEAN, |call| test(call, |text, part| text.ends_with(part))),
    Function::new("indexOf(text, part)", &[TEXT; 2], NUMBER, index_of),
    Function::new("substring(text, start, end)", &[TEXT, NUMBER, NUMBER], TEXT, substring).last_optional(),
    Function::new("replace(text, old, new)", &[TEXT; 3], TEXT, replace),
    Function::new("padStart(text, length, character)", &[TEXT, NUMBER, TEXT], TEXT, pad_start),
    Function::new("split(text, separator)", &[TEXT; 2], Type::LIST, split),
    Function::new("join(list, separator)", &[Type::LIST, TEXT], TEXT, join).last_optional(),
    Function::new("matches(text, 'regex')", &[TEXT], BOOLEAN, matches).with_options(|options, _| regex(options, 1)),
    Function::new("extract(text, 'regex')", &[TEXT], TEXT, extract).with_options(|options, _| regex(options, 1)),
    Function::new("replaceMatches(text, 'regex', 'new')", &[TEXT], TEXT, replace_matches)
        .with_options(|options, _| regex(options, 2)),
];

/// Fails if `count` pieces of `size` bytes would pass the limit of work. Call this before allocating them.
fn check_size(count: usize, size: usize) -> Outcome<()> {
    if count.saturating_mul(size) > MOST_WORK { Err(Failure::TooMuchWork) } else { Ok(()) }
}

fn test(call: &Call<'_>, holds: fn(&str, &str) -> bool) -> Outcome<Value<'static>> {
    Ok(Value::Boolean(holds(call.text(0)?, call.text(1)?)))
}

fn index_of(call: &Call<'_>) -> Outcome<Value<'static>> {
    let whole = call.text(0)?;
    whole.find(call.text(1)?).map_or(integer(-1), |at| integer(whole[..at].chars().count()))
}

fn substring(call: &Call<'_>) -> Outcome<Value<'static>> {
    let start = call.count(1)?.unwrap_or(0);
    let end = call.count(2)?.unwrap_or(usize::MAX);
    let length = end.checked_sub(start).ok_or("the end is before the start")?;
    text(call.text(0)?.chars().skip(start).take(length).collect::<String>())
}

fn replace(call: &Call<'_>) -> Outcome<Value<'static>> {
    let whole = call.text(0)?;
    let old = call.text(1)?;
    let new = call.text(2)?;
    check_size(whole.matches(old).count(), new.len())?;
    text(whole.replace(old, new))
}

fn pad_start(call: &Call<'_>) -> Outcome<Value<'static>> {
    let whole = call.text(0)?;
    let filler = call.text(2)?;
    if filler.chars().count() != 1 {
        return Err("expected one character to pad with".into());
    }
    let lacking = call.count(1)?.unwrap_or(0).saturating_sub(whole.chars().count());
    check_size(lacking, filler.len())?;
    text(filler.repeat(lacking) + whole)
}

fn split(call: &Call<'_>) -> Outcome<Value<'static>> {
    let whole = call.text(0)?;
    let separator = call.text(1)?;
    let pieces = || whole.split(separator).filter(|piece| !(piece.is_empty() && separator.is_empty()));
    check_size(pieces().count(), size_of::<Value<'_>>())?;
    pieces().map(text).collect::<Outcome<_>>().map(Value::List)
}

fn join(call: &Call<'_>) -> Outcome<Value<'static>> {
    let items = call.values[0].list()?;
    let separator = call.values.get(1).map_or(Ok(""), Value::text)?;
    check_size(items.len(), separator.len())?;
    text(items.iter().map(Value::text).collect::<Outcome<Vec<_>>>()?.join(separator))
}

fn regex(options: &[&str], count: usize) -> Result<Prepared, String> {
    if options.len() != count {
        return Err(WRONG_COUNT.into());
    }
    let regex = Regex::new(options[0]).map_err(|error| error.to_string())?;
    Ok(Prepared::Regex(Box::new(regex), options[1..].concat()))
}

fn matches(call: &Call<'_>) -> Outcome<Value<'static>> {
    let Prepared::Regex(regex, _) = call.prepared else { return unprepared() };
    Ok(Value::Boolean(regex.is_match(call.text(0)?)))
}

/// The first group of the first match, or all of it if the pattern has no group.
fn extract(call: &Call<'_>) -> Outcome<Value<'static>> {
    let Prepared::Regex(regex, _) = call.prepared else { return unprepared() };
    let found = regex.captures(call.text(0)?).and_then(|groups| groups.get(usize::from(groups.len() > 1)));
    text(found.ok_or_else(|| format!("nothing matches `{regex}`; `try` can give another value"))?.as_str())
}

fn replace_matches(call: &Call<'_>) -> Outcome<Value<'static>> {
    let Prepared::Regex(regex, new) = call.prepared else { return unprepared() };
    let whole = call.text(0)?;
    check_size(regex.find_iter(whole).count(), new.len())?;
    check_size(new.matches('$').count(), whole.len())?;
    text(regex.replace_all(whole, new))
}
