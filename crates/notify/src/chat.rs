//! Messages for Slack and Teams. A feed's text goes only where neither reads markup, links or mentions.

use bydawn_net::http::Url;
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

/// Whether an address starts a Slack workflow, and is no incoming webhook.
pub(crate) fn is_slack_workflow(url: &Url) -> bool {
    url.path().starts_with("/triggers/") || url.path().starts_with("/workflows/")
}

/// A workflow takes only flat variables, so the whole message is the one text `text`.
pub(crate) fn slack_workflow(notice: &Notice) -> Value {
    let sections = notice.sections.iter().map(|it| format!("{}\n{}", it.heading, it.lines.join("\n")));
    let paragraphs: Vec<_> = std::iter::once(notice.title.clone()).chain(sections).collect();
    let mut text: String = escape(&paragraphs.join("\n\n")).chars().take(LONGEST_SECTION).collect();
    text.extend(notice.link.iter().map(|link| format!("\n\n{link}")));
    json!({ "text": text })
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
        let workflow = slack_workflow(&notice);
        assert!(!workflow.to_string().contains('<') && workflow["text"].as_str().unwrap().contains("[pay]"));
        assert_eq!(slack["blocks"][2]["text"]["type"], "plain_text");
        let run = &teams["attachments"][0]["content"]["body"][2]["inlines"][0];
        assert!(run["type"] == "TextRun" && run["text"].as_str().unwrap().contains("[pay]"));
    }
}
