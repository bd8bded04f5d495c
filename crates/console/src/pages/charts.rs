//! Charts as inline SVG. Shapes stretch to any width, and labels are HTML, so that they stay legible on a phone.

use bydawn_ledger::{Counts, Run, RunKind, Status};
use bydawn_report::{counts_in_words, duration, grouped};
use maud::{Markup, html};

use super::words;

const NIGHTS: usize = 30;

fn percent(value: f64) -> String {
    format!("{value:.2}%")
}

/// One bar, divided by outcome.
pub fn stacked(counts: &Counts) -> Markup {
    let shares = counts.outcomes().into_iter().filter(|it| it.1 > 0).scan(0, |before, (name, count)| {
        let start = std::mem::replace(before, *before + count);
        Some((name, words::percent(start, counts.read), words::percent(count, counts.read)))
    });
    html! {
        svg.bar role="img" aria-label=(counts_in_words(counts)) {
            @for (name, start, width) in shares {
                rect.(name) x=(percent(start)) width=(percent(width)) height="100%" {
                    title { (words::outcome(name).0) ": " (words::share(width)) }
                }
            }
        }
    }
}

/// A span of a whole, such as a page's time within its run.
pub fn span(start: f64, length: f64, whole: f64, style: &str) -> Markup {
    let of_whole = |value: f64| 100.0 * value / whole.max(0.001);
    let width = of_whole(length).clamp(0.6, 100.0);
    let start = of_whole(start).clamp(0.0, 100.0 - width);
    html! {
        svg.bar aria-hidden="true" { rect.(style) x=(percent(start)) width=(percent(width)) height="100%" rx="3" {} }
    }
}

/// Each night's last whole run, oldest first.
pub fn nights(newest_first: &[Run]) -> Vec<&Run> {
    let whole = newest_first.iter().filter(|run| run.kind == RunKind::Night && run.status != Status::Running);
    let mut nights: Vec<_> = whole.collect();
    nights.dedup_by_key(|run| run.night);
    nights.truncate(NIGHTS);
    nights.reverse();
    nights
}

pub fn trends(newest_first: &[Run]) -> Markup {
    let nights = nights(newest_first);
    html! {
        @if !nights.is_empty() {
            div.columns {
                (trend("Time taken", "updated", &nights, |run| run.effort.seconds, duration))
                (trend(
                    "Records written", "created", &nights, |run| run.counts.written() as f64, |it| grouped(it as u64),
                ))
                (trend(
                    "Invalid records",
                    "invalid", &nights, |run| words::percent(run.counts.invalid, run.counts.read), words::share,
                ))
            }
        }
    }
}

fn trend(title: &str, style: &str, nights: &[&Run], value: fn(&Run) -> f64, show: fn(f64) -> String) -> Markup {
    let first = nights[0];
    let last = nights[nights.len() - 1];
    let highest = nights.iter().map(|run| value(run)).fold(0.0, f64::max);
    let slot = 100.0 / nights.len() as f64;
    let width = (slot * 0.7).min(12.0);
    html! {
        figure.card.trend {
            figcaption { span.soft { (title) } b { (show(value(last))) } }
            small.soft { "Highest: " (show(highest)) }
            svg role="img" aria-label={ (title) ", night by night" } {
                @for (index, run) in nights.iter().enumerate() {
                    @let height = (100.0 * value(run) / highest.max(f64::MIN_POSITIVE)).max(1.5);
                    @let x = slot * index as f64 + (slot - width) / 2.0;
                    rect.(style) x=(percent(x)) y=(percent(100.0 - height)) width=(percent(width))
                        height=(percent(height)) rx="2" {
                        title { (words::day(run.night)) ": " (show(value(run))) }
                    }
                }
            }
            div.spread.soft { small { (first.night.strftime("%-d %b")) } small { (last.night.strftime("%-d %b")) } }
        }
    }
}
