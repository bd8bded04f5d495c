//! Text with tags in it, such as `Very <b>strong</b> hose`.

use bydawn_core::format;

use super::token::{Markup, local, markup};
use super::unescape::{self, STRAY_BRACKET};

/// The elements of HTML that part the words around them.
const BLOCKS: [&str; 16] =
    ["br", "p", "div", "li", "ul", "ol", "tr", "td", "th", "hr", "h1", "h2", "h3", "h4", "h5", "h6"];

/// Appends an element's content, with or without its tags. `Err` says what is wrong with it.
pub(super) fn content(mut written: &str, wanted: format::Markup, out: &mut String) -> Result<(), String> {
    let keeps = wanted == format::Markup::Keep;
    let mut needs_space = false;
    let mut text = String::new();
    while !written.is_empty() {
        let (found, length) = match written.find('<') {
            Some(0) => {
                markup(written.as_bytes(), 0).map(|(found, end)| (Some(found), end)).map_err(|_| STRAY_BRACKET)?
            }
            end => (None, end.unwrap_or(written.len())),
        };
        let (piece, rest) = written.split_at(length);
        written = rest;
        text.clear();
        match found {
            Some(Markup::Ignored | Markup::Doctype) => {}
            Some(Markup::CData) if keeps => {
                unescape::content(piece, &mut text)?;
                out.push_str(&text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;"));
            }
            _ if keeps => out.push_str(&piece.replace("\r\n", "\n").replace('\r', "\n")),
            Some(Markup::Start { name, .. } | Markup::End { name }) => {
                needs_space |= BLOCKS.iter().any(|block| block.eq_ignore_ascii_case(local(&piece[name.clone()])));
            }
            None | Some(Markup::CData) => {
                unescape::content(piece, &mut text)?;
                let is_word = |letter: char| !letter.is_whitespace();
                if std::mem::take(&mut needs_space) && out.ends_with(is_word) && text.starts_with(is_word) {
                    out.push(' ');
                }
                out.push_str(&text);
            }
        }
    }
    Ok(())
}
