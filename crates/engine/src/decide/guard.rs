//! Whether the rows that a night did not list may be deactivated without a person's approval.

use bydawn_core::settings::Percent;

/// What a complete read means for one write that deactivates.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Unlisted<'a> {
    pub to: &'a str,
    pub at_most: Percent,
    /// The rows that are yet to be deactivated.
    pub going: u64,
    /// Those that an earlier attempt of this run has deactivated.
    pub gone: u64,
    /// The active rows, including both of those.
    pub active: u64,
    /// The rows that the night's earlier runs have deactivated, and that are still not listed.
    pub gone_earlier: u64,
    /// The active rows that the night's first complete read found, if that was an earlier run.
    pub active_at_start: Option<u64>,
}

impl Unlisted<'_> {
    /// The active rows before this run deactivated any.
    pub fn active_now(&self) -> u64 {
        self.active.max(self.going + self.gone)
    }

    /// What `at_most` is a share of. Rows that the night's earlier runs added do not raise it, unless there were no others.
    fn active_tonight(&self) -> u64 {
        let active = self.active_now() + self.gone_earlier;
        self.active_at_start.filter(|at_start| *at_start > 0).map_or(active, |at_start| at_start.min(active))
    }
}

/// Why nothing may be deactivated, if that is so. `doubt` is a reason to think that the read was not complete.
pub(crate) fn objection(writes: &[Unlisted<'_>], doubt: Option<&str>) -> Option<String> {
    let too_many = writes.iter().rev().filter(|write| write.going > 0).find_map(|write| {
        let (to, limit) = (write.to, write.at_most.0);
        let unlisted = write.going + write.gone + write.gone_earlier;
        let active = write.active_tonight().max(unlisted);
        let since = if write.active_at_start.is_some() { ", counted from the night's first run," } else { "" };
        let is_passed = write.at_most.is_passed(unlisted, active);
        is_passed.then(|| {
            format!("{unlisted} of the {active} active rows of `{to}`{since} were not listed, which is over {limit}%")
        })
    });
    let total: u64 = writes.iter().map(|write| write.going).sum();
    too_many.or_else(|| doubt.filter(|_| total > 0).map(|doubt| format!("{total} rows were not listed, but {doubt}")))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of_100(going: u64, gone: u64) -> [Unlisted<'static>; 1] {
        [Unlisted { to: "t", at_most: Percent(10.0), going, gone, active: 100, gone_earlier: 0, active_at_start: None }]
    }

    #[test]
    fn the_share_counts_what_an_earlier_attempt_deactivated() {
        assert_eq!(objection(&of_100(10, 0), None), None);
        let blocked = objection(&of_100(10, 1), None);
        assert_eq!(blocked.unwrap(), "11 of the 100 active rows of `t` were not listed, which is over 10%");
    }

    #[test]
    fn the_share_is_that_of_the_whole_night() {
        let blocks = |going, active, active_at_start| {
            let [write] = of_100(going, 0);
            objection(&[Unlisted { gone_earlier: 6, active, active_at_start, ..write }], None).is_some()
        };
        assert!(!blocks(4, 94, Some(100)) && blocks(5, 94, Some(100)));
        assert!(blocks(5, 994, Some(100)), "rows that came tonight do not count");
        assert!(!blocks(5, 994, Some(0)), "but on the first night there are no others");
    }

    #[test]
    fn a_doubt_blocks_only_if_something_would_be_deactivated() {
        assert_eq!(objection(&of_100(1, 0), Some("it moved")).unwrap(), "1 rows were not listed, but it moved");
        assert_eq!(objection(&of_100(0, 50), Some("it moved")), None);
    }
}
