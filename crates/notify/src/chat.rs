//! Messages for Slack and Teams. A feed's text goes only where neither reads markup, links or mentions.

use serde_json::{Value, json};

use crate::notice::Notice;

/// Slack refuses a section of over 3,000 characters, and an escape takes up to five for one.
const LONGEST_SECTION: usize = 2900;
const LINK_TEXT: &str = "Open in the console";

pub(crate) fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

pub(crate) fn slack(notice: &Notice) -> Value {
    let section = |kind: &str, text: String| json!({ "type": "section", "text": { "type": kind, "text": text } });
    let plain = |text: &str| {
        let text: String = escape(text).chars().take(LONGEST_SECTION).collect();
        json!({ "type": "section", "text": { "type": "plain_text", "text": text, "emoji": false } })
    };
    let mut blocks = vec![plain(&notice.title)];
    for part in &notice.sections {
        blocks.extend([section("mrkdwn", format!("*{}*", part.heading)), plain(&part.lines.join("\n"))]);
    }
    blocks.extend(notice.link.iter().map(|link| section("mrkdwn", format!("<{}|{LINK_TEXT}>", escape(link)))));
    json!({ "text": escape(&notice.title), "mrkdwn": false, "blocks": blocks })
}

pub(crate) fn teams(notice: &Notice) -> Value {
    // Unlike a TextBlock, a TextRun is not read as Markdown.
    let line = |text: &str, weight: &str, spacing: &str| {
        let run = json!({ "type": "TextRun", "text": text, "weight": weight });
        json!({ "type": "RichTextBlock", "spacing": spacing, "inlines": [run] })
    };
    let mut body = vec![line(&notice.title, "bolder", "none")];
    body[0]["inlines"][0]["color"] = json!(if notice.attention { "attention" } else { "good" });
    for section in &notice.sections {
        body.push(line(&section.heading, "bolder", "medium"));
        body.extend(section.lines.iter().map(|text| line(text, "default", "none")));
    }
    let open = notice.link.iter().map(|url| json!({ "type": "Action.OpenUrl", "title": LINK_TEXT, "url": url }));
    let card = json!({ "type": "AdaptiveCard", "version": "1.4", "body": body, "actions": open.collect::<Vec<_>>() });
    let attachment = json!({ "contentType": "application/vnd.microsoft.card.adaptive", "content": card });
    json!({ "type": "message", "attachments": [attachment] })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_cannot_become_a_mention_or_a_link() {
        let notice = Notice::missed("a<b", jiff::civil::date(2027, 1, 10), "<!channel> [pay](https://example.com)");
        let slack = slack(&notice);
        let teams = teams(&notice);
        assert!(!slack.to_string().contains('<') && slack.to_string().contains("&lt;!channel&gt;"));
        assert_eq!(slack["blocks"][2]["text"]["type"], "plain_text");
        let run = &teams["attachments"][0]["content"]["body"][2]["inlines"][0];
        assert!(run["type"] == "TextRun" && run["text"].as_str().unwrap().contains("[pay]"));
    }
}
