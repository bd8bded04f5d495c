//! What a run has changed by field, and samples of what the brake holds.

use bydawn_engine::Summary;
use bydawn_ledger::{BrakeRule, Hold};
use bydawn_report::grouped;
use maud::{Markup, html};

use super::components::excerpt;
use super::words;
use crate::text_diff::compare;

/// `link` gives the address of an item's page by its key, if there are such pages.
pub fn samples(hold: &Hold, link: impl Fn(&str) -> Option<String>) -> Markup {
    let is_of_keys = hold.rule == BrakeRule::Rekeyed;
    html! {
        table.diff {
            thead { tr {
                @if is_of_keys {
                    th { "Known keys, such as" } th { "New keys, such as" }
                } @else {
                    th { "For example" } th { "Before" } th { "After" }
                }
            } }
            @for it in &hold.samples {
                tr {
                    @if !is_of_keys { td { a href=[link(&it.key)] { bdi { (it.key) } } } }
                    @let (old, new) = compare(it.old.as_deref(), it.new.as_deref());
                    td.old { (excerpt(old.as_ref())) }
                    td.new { (excerpt(new.as_ref())) }
                }
            }
        }
    }
}

/// `approval` is the address of the page on which what is held can be approved, if it still waits.
pub fn by_field(summary: &Summary, approval: Option<String>) -> Markup {
    let has_held = summary.field_changes.iter().any(|it| it.held > 0);
    html! {
        @if !summary.holds.is_empty() {
            section.card {
                div.spread {
                    h2 { "Held by the brake" }
                    @if let Some(url) = approval { a.button href=(url) { "Review and approve" } }
                }
                @for hold in &summary.holds {
                    p { (words::with_code(&hold.to_string())) "." }
                    (samples(hold, |_| None))
                }
            }
        }
        @if !summary.field_changes.is_empty() {
            section.card {
                div.spread { h2 { "Changes by field" } span.soft { "In items that were delivered before" } }
                table {
                    thead { tr {
                        th { "Field" } th.number { "Changed" } th.number { "Cleared" }
                        @if has_held { th.number { "Held" } }
                        th.number { "A normal night" }
                    } }
                    @for it in &summary.field_changes {
                        tr {
                            td { (it.field) } td.number { (grouped(it.changed)) } td.number { (grouped(it.cleared)) }
                            @if has_held { td.number { (grouped(it.held)) } }
                            td.number { (it.normal.map_or("–".to_owned(), grouped)) }
                        }
                    }
                }
            }
        }
    }
}
