//! JSON as a field's value. Numbers never pass through floats, so they keep every digit.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::de::IgnoredAny;
use serde_json::value::RawValue;

/// How many objects and arrays may be open at once in a value.
pub const MOST_DEPTH: usize = 100;

/// Appends a text as a JSON string, with no more escapes than JSON demands.
pub fn push_string(out: &mut String, text: &str) {
    if text.bytes().any(|byte| matches!(byte, ..b' ' | b'"' | b'\\')) {
        out.push_str(&serde_json::Value::from(text).to_string());
    } else {
        out.extend(["\"", text, "\""]);
    }
}

/// The text of the JSON string at the start of `json`, and what follows that string.
pub(crate) fn take_string(json: &str) -> Option<(Cow<'_, str>, &str)> {
    let mut end = 1;
    let mut has_escapes = false;
    loop {
        end += memchr::memchr2(b'"', b'\\', json.as_bytes().get(end..)?)?;
        if json.as_bytes()[end] == b'"' {
            break;
        }
        has_escapes = true;
        end += 2;
    }
    let text = if has_escapes { Cow::Owned(serde_json::from_str(&json[..=end]).ok()?) } else { json[1..end].into() };
    Some((text, &json[end + 1..]))
}

/// Appends the canonical spelling of a JSON value: no white space, the fewest escapes, and names and numbers as they
/// were written. Fails, with the reason, if the text is not JSON or does not have one meaning.
pub fn compact(json: &str, out: &mut String) -> Result<(), String> {
    serde_json::from_str::<IgnoredAny>(json).map_err(|error| error.to_string())?;
    // The names so far in each open object. An array has none.
    let mut open: Vec<Vec<Cow<'_, str>>> = Vec::new();
    let mut rest = json;
    while let Some(letter) = rest.chars().next() {
        if letter == '"' {
            let (text, after) = take_string(rest).ok_or("a text has half of a surrogate pair")?;
            push_string(out, &text);
            rest = after.trim_ascii_start();
            if let Some(names) = open.last_mut().filter(|_| rest.starts_with(':')) {
                names.push(text);
            }
            continue;
        }
        match letter {
            '{' | '[' if open.len() == MOST_DEPTH => return Err(format!("it nests more than {MOST_DEPTH} deep")),
            '{' | '[' => open.push(Vec::new()),
            '}' | ']' => {
                let mut names = open.pop().unwrap_or_default();
                names.sort_unstable();
                if let Some(pair) = names.windows(2).find(|pair| pair[0] == pair[1]) {
                    return Err(format!("an object has the name {:?} twice", crate::shorten(&pair[0], 60)));
                }
            }
            _ => {}
        }
        if !letter.is_ascii_whitespace() {
            out.push(letter);
        }
        rest = &rest[letter.len_utf8()..];
    }
    Ok(())
}

/// Whether two JSON texts mean the same, whatever their white space, the order of names and the spelling of numbers.
pub fn same(a: &str, b: &str) -> bool {
    a == b || same_within(a.trim(), b.trim(), MOST_DEPTH)
}

fn same_within(a: &str, b: &str, depth: usize) -> bool {
    fn both<'a, T: serde::Deserialize<'a>>(a: &'a str, b: &'a str) -> Option<(T, T)> {
        serde_json::from_str(a).ok().zip(serde_json::from_str(b).ok())
    }
    let same = |a: &RawValue, b: &RawValue| depth > 0 && same_within(a.get(), b.get(), depth - 1);
    match a.as_bytes().first() {
        _ if a == b => true,
        Some(b'{') => both::<BTreeMap<String, &RawValue>>(a, b)
            .is_some_and(|(a, b)| a.keys().eq(b.keys()) && a.values().zip(b.values()).all(|(a, b)| same(a, b))),
        Some(b'[') => both::<Vec<&RawValue>>(a, b)
            .is_some_and(|(a, b)| a.len() == b.len() && a.iter().zip(&b).all(|(a, b)| same(a, b))),
        Some(b'"') => both::<String>(a, b).is_some_and(|(a, b)| a == b),
        _ => significant(a).is_some_and(|number| Some(number) == significant(b)),
    }
}

/// A number as its sign, its digits without the zeros around them, and the power of ten of the last of those.
fn significant(number: &str) -> Option<(bool, String, i64)> {
    let (mantissa, exponent) = number.split_once(['e', 'E']).unwrap_or((number, "0"));
    let unsigned = mantissa.strip_prefix('-').unwrap_or(mantissa);
    let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
    let all = [whole, fraction].concat();
    if all.is_empty() || !all.bytes().all(|digit| digit.is_ascii_digit()) {
        return None;
    }
    let digits = all.trim_matches('0');
    if digits.is_empty() {
        return Some((false, String::new(), 0));
    }
    let zeros = all.len() - all.trim_end_matches('0').len();
    let power = exponent.parse::<i64>().ok()?.checked_add(zeros as i64 - fraction.len() as i64)?;
    Some((mantissa.starts_with('-'), digits.into(), power))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn compacted(json: &str) -> Result<String, String> {
        let mut out = String::new();
        compact(json, &mut out).and(Ok(out))
    }

    #[test]
    fn compacting_keeps_digits_and_order() {
        let json = " { \"z\" : [ 1.10, 12345678901234567890123, -2E3 ],\n \"a\": \"\\u00e9 \\/ \\\" \\n\" } ";
        assert_eq!(compacted(json).unwrap(), r#"{"z":[1.10,12345678901234567890123,-2E3],"a":"é / \" \n"}"#);
    }

    #[test]
    fn json_without_one_meaning_is_refused() {
        let deep = "[".repeat(101) + &"]".repeat(101);
        for json in ["", "{a:1}", "[1,]", "1 2", r#"{"a":1,"b":{},"\u0061":2}"#, r#""\ud800""#, &deep] {
            assert!(compacted(json).is_err(), "{json}");
        }
        assert!(compacted(r#"{"a":{"a":"a"},"b":["a","a"]}"#).is_ok());
    }

    #[test]
    fn only_meaning_counts_in_a_comparison() {
        assert!(same(r#"{"b":[1.50,1e2,-0],"a":"é"}"#, r#"{"a": "\u00e9", "b": [1.5, 100, 0.0]}"#));
        let different = [
            ("[1,2]", "[2,1]"),
            ("1", "\"1\""),
            ("10", "1"),
            ("-1", "1"),
            ("null", "false"),
            (r#"{"a":null}"#, "{}"),
            ("0.12345678901234567891", "0.12345678901234567892"),
        ];
        for (a, b) in different {
            assert!(!same(a, b) && !same(b, a), "{a} {b}");
        }
    }
}
