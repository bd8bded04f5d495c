//! From text as XML writes it to the text that it means.

use bydawn_core::shorten;

use super::token::{Markup, find_special, markup};

/// Appends an element's content, which holds no child element. `Err` says what is wrong with it.
pub(super) fn content(mut written: &str, out: &mut String) -> Result<(), String> {
    while let Some(at) = find_special(written.as_bytes(), 0) {
        out.push_str(&written[..at]);
        written = &written[at..];
        let length = match written.as_bytes()[0] {
            b'&' => reference(written, out)?,
            b'\r' => {
                out.push('\n');
                if written.starts_with("\r\n") { 2 } else { 1 }
            }
            _ => match markup(written.as_bytes(), 0) {
                Ok((Markup::CData, end)) => {
                    out.push_str(&written[9..end - 3].replace("\r\n", "\n").replace('\r', "\n"));
                    end
                }
                Ok((Markup::Ignored, end)) => end,
                _ => return Err(STRAY_BRACKET.into()),
            },
        };
        written = &written[length..];
    }
    out.push_str(written);
    Ok(())
}

pub(super) const STRAY_BRACKET: &str = "a `<` starts no tag; in text it must be written `&lt;`";

/// Appends an attribute's value, in which a line break or tab that is not escaped stands for a space.
pub(super) fn attribute(written: &str, out: &mut String) -> Result<(), String> {
    if written.contains(['\n', '\r', '\t']) {
        return content(&written.replace("\r\n", " ").replace(['\n', '\r', '\t'], " "), out);
    }
    content(written, out)
}

/// Appends the character that the reference at the start of `written` stands for, and gives the reference's length.
fn reference(written: &str, out: &mut String) -> Result<usize, String> {
    let end = written.bytes().skip(1).position(|byte| !byte.is_ascii_alphanumeric() && byte != b'#').map(|at| at + 1);
    let Some(end) = end.filter(|&end| written.as_bytes()[end] == b';') else {
        return Err("a `&` starts no entity; in text it must be written `&amp;`".into());
    };
    let character = match &written[1..end] {
        "amp" => Some('&'),
        "lt" => Some('<'),
        "gt" => Some('>'),
        "quot" => Some('"'),
        "apos" => Some('\''),
        other => numbered(other),
    };
    let unknown =
        || format!("`{}` is neither a character nor one of XML's five entities", shorten(&written[..=end], 30));
    out.push(character.ok_or_else(unknown)?);
    Ok(end + 1)
}

fn numbered(name: &str) -> Option<char> {
    let digits = name.strip_prefix('#')?;
    let code = digits.strip_prefix(['x', 'X']).map_or_else(|| digits.parse(), |hex| u32::from_str_radix(hex, 16));
    char::from_u32(code.ok()?).filter(|&character| character != '\0')
}
