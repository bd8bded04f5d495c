//! The part of the error queue that a request asks for. It is the same for the page, its downloads and the API.

use bydawn_ledger::{FindingKind, FindingQuery};

use crate::http::{HttpError, HttpResult, Params};
use crate::job::Job;

pub const PAGE_SIZE: u64 = 50;

pub struct List {
    pub name: &'static str,
    pub title: &'static str,
    pub meaning: &'static str,
    pub kinds: &'static [FindingKind],
    pub is_of_dismissed: bool,
}

pub const LISTS: [List; 5] = [
    List {
        name: "errors",
        title: "To mend",
        meaning: "These records did not arrive. Mend one at its source or correct it here, and the next run sends it.",
        kinds: FindingKind::ERRORS,
        is_of_dismissed: false,
    },
    List {
        name: "held",
        title: "Held back",
        meaning: "These records wait: for an approval after an abnormal night, or for the main record of their item.",
        kinds: FindingKind::HELD,
        is_of_dismissed: false,
    },
    List {
        name: "pending",
        title: "Dated later",
        meaning: "These records go live on their date.",
        kinds: &[FindingKind::Pending],
        is_of_dismissed: false,
    },
    List {
        name: "blocked",
        title: "Awaiting approval",
        meaning: "These are no longer in the feed. They stay active until someone approves their deactivation.",
        kinds: &[FindingKind::Absent],
        is_of_dismissed: false,
    },
    List {
        name: "dismissed",
        title: "Dismissed",
        meaning: "These records did not arrive, and someone has decided that they need not.",
        kinds: FindingKind::ERRORS,
        is_of_dismissed: true,
    },
];

const FILTERS: [&str; 7] = ["list", "run", "q", "owner", "escalated", "code", "field"];

/// The filters of a request. They own their text, so that a download can outlive its request.
#[derive(Clone)]
pub struct Filter {
    pub list: &'static List,
    pub run: Option<u64>,
    destination: u64,
    pub escalation_night: u32,
    values: Vec<(&'static str, String)>,
}

impl Filter {
    pub fn of(job: &Job, params: &Params) -> HttpResult<Self> {
        let name = params.text("list").unwrap_or(LISTS[0].name);
        let list = LISTS.iter().find(|list| list.name == name);
        let run = params.text("run").map(|id| job.run(id)).transpose()?;
        Ok(Self {
            list: list.ok_or_else(|| HttpError::bad("`list` must be errors, held, pending, blocked or dismissed."))?,
            run: run.as_ref().map(|run| run.id),
            destination: run.map_or(job.destination(), |run| run.destination),
            escalation_night: job.info.alerts.escalation_night(),
            values: FILTERS.into_iter().filter_map(|name| Some((name, params.text(name)?.to_owned()))).collect(),
        })
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.values.iter().find(|it| it.0 == name).map(|it| it.1.as_str())
    }

    pub fn values(&self) -> &[(&'static str, String)] {
        &self.values
    }

    pub fn query(&self) -> FindingQuery<'_> {
        FindingQuery {
            run: self.run,
            dismissed: self.list.is_of_dismissed,
            key_holds: self.get("q"),
            owner: self.get("owner"),
            nights_at_least: self.get("escalated").map(|_| self.escalation_night),
            group: self.get("code").map(|code| (code, self.get("field").unwrap_or_default())),
            ..FindingQuery::open(self.destination, self.list.kinds)
        }
    }

    /// The query string of this filter with some values changed. An empty value is left out.
    pub fn with(&self, changes: &[(&str, &str)]) -> String {
        let kept = self.values.iter().filter(|it| changes.iter().all(|change| change.0 != it.0));
        let pairs = kept.map(|it| (it.0, it.1.as_str())).chain(changes.iter().copied()).filter(|it| !it.1.is_empty());
        format!("?{}", form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish())
    }
}
