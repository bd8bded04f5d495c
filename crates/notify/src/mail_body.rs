//! A mail's body, as plain text and as HTML.

use crate::chat::escape;
use crate::notice::{NEXT_STEPS, Notice};

/// `footnote` describes the attachment.
pub(crate) fn text(notice: &Notice, footnote: Option<&str>) -> String {
    let sections = notice.sections.iter().map(|it| format!("{}\n  {}", it.heading, it.lines.join("\n  ")));
    let paragraphs = std::iter::once(notice.title.clone()).chain(sections);
    let paragraphs: Vec<_> = paragraphs.chain(footnote.map(str::to_owned)).chain(notice.link.clone()).collect();
    paragraphs.join("\n\n") + "\n"
}

fn attribute(text: &str) -> String {
    escape(text).replace('"', "&quot;")
}

/// A next step that leads to the console becomes a link. The other sections may hold a feed's text, which never does.
fn linked(line: &str, heading: &str) -> String {
    match line.split_once(": ") {
        Some((words, url)) if heading == NEXT_STEPS && url.starts_with("http") => {
            format!("<a href=\"{}\">{}</a>", attribute(url), escape(words))
        }
        _ => escape(line),
    }
}

pub(crate) fn html(notice: &Notice, footnote: Option<&str>) -> String {
    let colour = if notice.attention { "#b3261e" } else { "#1b6e3c" };
    let mut page = format!(
        "<!doctype html>\n<html lang=\"en\"><body style=\"font-family:sans-serif;line-height:1.4\">\n\
         <h1 style=\"font-size:18px;color:{colour}\">{}</h1>\n",
        escape(&notice.title)
    );
    for section in &notice.sections {
        let lines: Vec<_> = section.lines.iter().map(|line| linked(line, &section.heading)).collect();
        page += &format!("<p><strong>{}</strong><br>\n{}</p>\n", escape(&section.heading), lines.join("<br>\n"));
    }
    page.extend(footnote.map(|footnote| format!("<p>{}</p>\n", escape(footnote).replace('\n', "<br>\n"))));
    if let Some(link) = &notice.link {
        page += &format!("<p><a href=\"{}\">Open in the console</a></p>\n", attribute(link));
    }
    page + "</body></html>\n"
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_cannot_become_markup() {
        let page = html(&Notice::missed("a&b", jiff::civil::date(2027, 1, 10), "<img src=x>"), None);
        assert!(page.contains("a&amp;b") && page.contains("&lt;img src=x&gt;") && !page.contains("<img"));
    }
}
