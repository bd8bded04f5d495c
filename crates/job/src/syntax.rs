//! The one syntax error that is worth showing. A parser's later errors mostly follow from its first.

use toml::de::DeTable;

/// How far above an error an unclosed bracket is looked for.
const MOST_LINES_BACK: usize = 50;

/// The offset and the message of the text's first syntax error.
///
/// A parser notices a missing `]` only some lines later, so the error is moved to the line where adding one mends it.
pub(crate) fn first_error(text: &str) -> Option<(usize, String)> {
    let (offset, message) = parse_error(text)?;
    let error_line = text[..text.floor_char_boundary(offset)].rfind('\n').unwrap_or(0);
    let error_line_end = text[error_line..].match_indices('\n').map(|(at, _)| error_line + at).find(|&at| at >= offset);
    let line_ends = text[..error_line].rmatch_indices('\n').map(|(at, _)| at);
    let line_ends = [error_line_end.unwrap_or(text.len()), error_line].into_iter().chain(line_ends);
    // An inline table may take in the lines after it, so the earliest line that will do is the likeliest.
    for end in line_ends.take(MOST_LINES_BACK).collect::<Vec<_>>().into_iter().rev() {
        let line = text[..end].rsplit('\n').next().unwrap_or_default().trim();
        if line.is_empty() || line.starts_with('#') {
            continue;
        }
        for bracket in [']', '}'] {
            let mended = format!("{}\n{bracket}{}", &text[..end], &text[end..]);
            if parse_error(&mended).is_none() {
                return Some((text[..end].trim_end().len(), format!("a closing `{bracket}` is missing")));
            }
        }
    }
    Some((offset, with_advice(&message)))
}

/// Only the message is used: the error's display quotes the line, which may hold a secret.
fn parse_error(text: &str) -> Option<(usize, String)> {
    let error = DeTable::parse(text).err()?;
    Some((error.span().map_or(0, |span| span.start), error.message().to_owned()))
}

/// The TOML parser gives its errors no kind, so they are told apart by their text.
fn with_advice(message: &str) -> String {
    if message.contains("escape") || message.contains("unicode value") {
        return format!("{message}; write a Windows path or a pattern in single quotes, as in 'C:\\feeds\\items.csv'");
    }
    message.to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    const JOB: &str = "[item]\nkey = [\"sku\"]\n\n# The fields\n[fields]\nsku = {}\nunit = { one_of = [\"kg\", \"m\"] }\n\
        [[target.write]]\nfields = [\n  \"sku\",\n]\nto = \"products\"\n";

    #[test]
    fn a_missing_bracket_is_reported_on_its_own_line() {
        assert_eq!(first_error(JOB), None);
        for (at, _) in JOB.match_indices([']', '}']) {
            let text = format!("{}{}", &JOB[..at], &JOB[at + 1..]);
            let (offset, message) = first_error(&text).unwrap();
            let line_of = |offset: usize| text[..offset].trim_end().matches('\n').count();
            assert_eq!(line_of(offset), line_of(at), "{message} in\n{text}");
        }
    }
}
