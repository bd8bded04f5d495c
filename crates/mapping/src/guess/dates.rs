//! Which formats read a sample's dates.

use std::collections::BTreeMap;

use bydawn_core::Kind;
use bydawn_core::format::Raw;
use jiff::civil::Time;
use jiff::tz::TimeZone;

use super::proposal::{Proposal, tolerable, toml_list};
use crate::syntax::dates::USUAL;
use crate::syntax::moment;

/// A set of the usual formats, one bit each.
type Formats = u64;

#[derive(Clone, Copy, Default)]
struct Group {
    count: u64,
    /// Whether the formats read some value of the group differently.
    disputed: bool,
    /// The values with a time other than midnight, and the ISO dates without any.
    timed: u64,
    timeless: u64,
    /// The values with a time and no offset.
    local: u64,
}

#[derive(Default)]
pub(super) struct DateTally {
    /// Values by the formats that read them. Few formats overlap, so there are few groups.
    groups: BTreeMap<Formats, Group>,
    /// A spreadsheet's date cells, which need no format.
    native: Group,
    short_years: u64,
}

impl DateTally {
    pub fn see(&mut self, value: Raw<'_>, text: &str) {
        if let Raw::Date(_) = value {
            self.native.count += 1;
            self.native.timed +=
                u64::from(moment::iso(text).is_ok_and(|at| at.time.is_some_and(|time| time != Time::MIN)));
            return;
        }
        if !(6..=64).contains(&text.len()) || text.bytes().filter(u8::is_ascii_digit).count() < 4 {
            return;
        }
        let mut formats: Formats = 0;
        let mut first = None;
        let mut disputed = false;
        for (bit, format) in USUAL.iter().enumerate() {
            // Any eight digits may be a code that only looks like a date of some far century.
            let plausible = |year| format.name == "iso" || matches!(year, 1900..=2199 | 9999);
            if let Some(moment) = format.read(text, &TimeZone::UTC).ok().filter(|at| plausible(at.date.year())) {
                formats |= 1 << bit;
                disputed |= first.get_or_insert(moment).date != moment.date;
            }
        }
        let Some(moment) = first else {
            let short = |group: &str| group.len() <= 2 && group.parse::<u8>().is_ok();
            self.short_years += u64::from(text.split(['/', '.', '-']).map(short).eq([true; 3]));
            return;
        };
        let group = self.groups.entry(formats).or_default();
        group.count += 1;
        group.disputed |= disputed;
        group.timed += u64::from(moment.time.is_some_and(|time| time != Time::MIN));
        group.local += u64::from(moment.time.is_some() && moment.offset.is_none());
        group.timeless += u64::from(moment.time.is_none());
    }

    fn count(&self, counts: impl Fn(Formats, &Group) -> bool) -> u64 {
        self.groups.iter().filter(|(formats, group)| counts(**formats, group)).map(|(_, group)| group.count).sum()
    }

    /// The formats that read the most, in that order. Of day-first and month-first, only one is taken.
    fn choose(&self) -> Vec<usize> {
        let mut chosen = Vec::new();
        let mut set: Formats = 0;
        let mut barred: Formats = 0;
        loop {
            let gain = |bit: usize| self.count(|formats, _| formats >> bit & 1 == 1 && formats & set == 0);
            let open = (0..USUAL.len()).rev().filter(|&bit| barred >> bit & 1 == 0 && gain(bit) > 0);
            let Some(best) = open.max_by_key(|&bit| gain(bit)) else { return chosen };
            chosen.push(best);
            set |= 1 << best;
            barred |= rivals(best);
        }
    }

    pub fn proposal(&self, values: u64) -> Option<Proposal> {
        if self.short_years * 2 > values {
            let doubt = "these may be dates with two-digit years: set type = \"date\", \
                         formats = [\"dd/MM/yy\"] or the like, and two_digit_years_from";
            return Some(Proposal { doubt: Some(doubt.into()), ..Proposal::default() });
        }
        let chosen = self.choose();
        let set: Formats = chosen.iter().map(|bit| 1 << bit).sum();
        let read = self.groups.iter().filter(|(formats, _)| *formats & set != 0).map(|(_, group)| group);
        let sum = |of: fn(&Group) -> u64| read.clone().chain([&self.native]).map(of).sum::<u64>();
        let count = sum(|group| group.count);
        let timed = sum(|group| group.timed);
        let timeless = sum(|group| group.timeless);
        let mut names: Vec<_> = chosen.iter().map(|&bit| USUAL[bit].name.as_str()).collect();
        let mut proposal = Proposal { invalid: values - count, ..Proposal::default() };
        let rivals = chosen.iter().fold(0, |all, &bit| all | rivals(bit));
        let ours = self.count(|formats, _| formats & set != 0 && formats & rivals == 0 && is_ambiguous(formats));
        let theirs = self.count(|formats, _| formats & set == 0 && formats & rivals != 0);
        let disputed = self.groups.iter().find(|(formats, group)| *formats & set != 0 && group.disputed);
        // Where many values have no time, the times of the others are an accident of the export.
        let kind = if timed > 0 && tolerable(timeless, count) { Kind::Datetime } else { Kind::Date };
        if let Some((&formats, _)) = disputed.filter(|_| ours <= theirs * 4) {
            let options =
                (0..USUAL.len()).filter(|bit| formats >> bit & 1 == 1).map(|bit| format!("\"{}\"", USUAL[bit].name));
            let kind = kind.name();
            let options = options.collect::<Vec<_>>().join(" or ");
            proposal.doubt =
                Some(format!("the day or the month may come first: set type = \"{kind}\", with {options} in formats"));
            return Some(proposal);
        }
        if kind == Kind::Datetime && timeless > 0 {
            names.push("yyyy-MM-dd");
        } else if kind == Kind::Date && timed > 0 {
            proposal.doubt =
                Some("some values have a time, which a date drops; type = \"datetime\" would keep it".into());
        }
        if kind == Kind::Datetime && sum(|group| group.local) + self.native.count > 0 {
            proposal.doubt = Some("times without an offset are taken as UTC, unless you set `timezone`".into());
        }
        if names.iter().any(|&name| name != "iso") {
            proposal.settings.push(("formats", toml_list(names.into_iter())));
        }
        Some(Proposal { kind, ..proposal })
    }
}

/// The formats that put day and month the other way round.
fn rivals(bit: usize) -> Formats {
    let opposite = match USUAL[bit].name.get(..3) {
        Some("dd/") => "MM/",
        Some("MM/") => "dd/",
        Some("dd-") if !USUAL[bit].name.contains("MMM") => "MM-",
        Some("MM-") => "dd-MM-",
        _ => return 0,
    };
    (0..USUAL.len()).filter(|&other| USUAL[other].name.starts_with(opposite)).map(|other| 1 << other).sum()
}

fn is_ambiguous(formats: Formats) -> bool {
    rivals(formats.trailing_zeros() as usize) != 0
}
