//! Paths into JSON: `account.name`, `d/results`, `lines[0].sku`, `texts[lang='EN'].name`, `["odd[1]"]`.
//!
//! A key that itself has dots or slashes, such as `@odata.nextLink`, needs no quoting: it matches several steps at once.

const SEPARATORS: [char; 2] = ['.', '/'];

/// The path that reads a record's own key, where the records are the members of an object.
pub(crate) const MEMBER_KEY: &str = "$key";

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Step {
    /// An object's key, or an array's position from 0.
    Key(String),
    /// The items of an array in which the path leads to the value.
    Where(Path, String),
}

pub(crate) type Path = Vec<Step>;

pub(crate) fn parse(text: &str) -> Result<Path, String> {
    let wrong = || format!("`{text}` is not a path into JSON: expected one such as `a.b`, `a[0]` or `a[lang='EN'].b`");
    let mut rest = match text.strip_prefix('$') {
        Some("") => return Ok(Path::new()),
        None if text == "." => return Ok(Path::new()),
        Some(rest) if rest.starts_with(['.', '[']) => rest.strip_prefix('.').unwrap_or(rest),
        _ => text.strip_prefix('/').unwrap_or(text),
    };
    let mut path = Path::new();
    while !rest.is_empty() {
        if is_choice(rest) {
            let (step, after) = choice(&rest[1..]).ok_or_else(wrong)?;
            path.push(step);
            rest = after;
        } else {
            if !path.is_empty() {
                rest = rest.strip_prefix(SEPARATORS).ok_or_else(wrong)?;
            }
            let ends_key = |&(at, letter): &(usize, char)| SEPARATORS.contains(&letter) || is_choice(&rest[at..]);
            let (key, after) = rest.split_at(rest.char_indices().find(ends_key).map_or(rest.len(), |(at, _)| at));
            path.push(Step::Key(key.to_owned()));
            rest = after;
        }
    }
    Ok(path)
}

pub(crate) fn parse_records(text: &str) -> Result<Path, String> {
    let path = parse(text.trim().trim_end_matches("[*]").trim_end_matches("[]").trim_end_matches('/'))?;
    if path.iter().any(|step| matches!(step, Step::Where(..))) {
        return Err(format!("`{text}` must be plain keys, such as `d.results`"));
    }
    Ok(path)
}

/// What is left of a path once `key` has been entered, if the path leads through it.
pub(super) fn after_key<'a>(path: &'a [Step], key: &str) -> Option<&'a [Step]> {
    let strip = |path: &'a [Step], key: &str| match path.split_first()? {
        (Step::Key(wanted), rest) if wanted == key => Some(rest),
        _ => None,
    };
    strip(path, key).or_else(|| pieces(key).try_fold(path, strip))
}

/// The steps that a key stands for.
pub(super) fn pieces(key: &str) -> impl Iterator<Item = &str> {
    key.split(SEPARATORS)
}

/// Spells the path to `key` within `parent`.
pub(super) fn join(parent: &str, key: &str) -> String {
    if key.is_empty() || key.contains('[') || key.starts_with(['$', '/']) || key.trim() != key {
        let quote = if key.contains('\'') { '"' } else { '\'' };
        format!("{parent}[{quote}{key}{quote}]")
    } else if parent.is_empty() {
        key.to_owned()
    } else {
        format!("{parent}.{key}")
    }
}

/// Other brackets, as in `Weight [kg]`, are part of a key.
fn is_choice(text: &str) -> bool {
    let Some(inner) = text.strip_prefix('[') else { return false };
    let inner = inner.split(']').next().unwrap_or_default();
    inner.contains(['=', '\'', '"']) || inner.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'*' | b'-' | b':'))
}

/// Reads what follows a `[`, to its `]`.
fn choice(text: &str) -> Option<(Step, &str)> {
    if let Some((key, after)) = literal(text).filter(|_| text.starts_with(['\'', '"'])) {
        return Some((Step::Key(key.to_owned()), after));
    }
    let (inner, after) = text.split_once(']')?;
    if let Ok(position) = inner.parse::<usize>() {
        return Some((Step::Key(position.to_string()), after));
    }
    let path = inner.split_once('=')?.0;
    let (value, after) = literal(text[path.len() + 1..].trim_start())?;
    let is_plain = !path.contains(['?', '(', '[', '!', '<', '>']) && !value.starts_with('=');
    is_plain.then(|| {
        (Step::Where(pieces(path.trim()).map(|key| Step::Key(key.into())).collect(), value.trim().into()), after)
    })
}

/// A value, quoted or not, and what follows the `]` after it.
fn literal(text: &str) -> Option<(&str, &str)> {
    match text.chars().next()? {
        quote @ ('\'' | '"') => {
            let (value, after) = text[1..].split_once(quote)?;
            Some((value, after.trim_start().strip_prefix(']')?))
        }
        _ => text.split_once(']'),
    }
}
