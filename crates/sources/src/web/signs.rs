//! What a reply says about further pages in places that the job does not read.
//!
//! Values are known by the names that services commonly give them. Names are compared by their letters and digits
//! alone, so `has_more`, `hasMore` and `X-Has-More` are one name.

use bydawn_core::Error;
use bydawn_core::format::OuterValue;
use serde::{Deserialize, Serialize};

use super::paging::{By, Paging};

/// How the path to a header of the reply begins.
pub(super) const HEADER: &str = "header:";
/// The path that stands for `rel="next"` in the `Link` header.
pub(super) const LINK_HEADER: &str = "header:Link";
/// The headers that are looked at, besides `Link`.
pub(super) const HEADERS: [&str; 9] = [
    "X-Total-Count",
    "X-Total",
    "Total-Count",
    "X-WP-Total",
    "X-Has-More",
    "X-Next-Page",
    "X-Next-Link",
    "X-Next-Cursor",
    "X-Next-Page-Token",
];

const LINKS: &str = "nextlink nexturl nexturi nexthref nextpage nextpageurl nextpageuri nextpagelink nextrecordsurl";
const CURSORS: &str = "nextcursor nextpagecursor nexttoken nextpagetoken continuationtoken nextcontinuationtoken";
const FLAGS: &str = "hasmore hasmoreresults hasmoreitems hasmorerecords hasmorepages hasnext hasnextpage moreresults \
                     morerecords moredata moreavailable morehitsavailableindicator istruncated";
const TOTALS: &str = "totalcount totalresults totalrecords totalitems totalelements totalentries totalrows totalhits \
                      totalsize totalrecordcount numfound wptotal";
const PAGE_COUNTS: &str = "totalpages pagecount pagescount lastpage numpages numberofpages totalpagecount";
const LAST_FLAGS: &str = "last islast lastpage islastpage";
/// The names under which a plain word such as `total` is about the list, and not about an order or a facet.
const WRAPPERS: &str =
    "meta metadata paging pagination page pageinfo info links cursor cursors d data odata result results";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum SignKind {
    Link,
    Cursor,
    More,
    Total(u64),
    /// A value that no setting can follow, such as a number of pages. It counts only for a job with no paging.
    OtherPages,
}

/// A value which says that the list goes on. It holds no link or cursor, since those may carry a secret.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Sign {
    pub kind: SignKind,
    path: String,
}

impl Sign {
    /// The signs among the values of a reply after which `so_far` records have been read.
    pub fn find(paging: &Paging, values: &[OuterValue], so_far: u64) -> Vec<Self> {
        let is_known = |value: &OuterValue| paging.paths().chain(&paging.ignore).any(|path| leads_to(path, value));
        let signs = values.iter().filter_map(|value| {
            let kind = kind_of(value).filter(|_| !is_known(value))?;
            let is_met = matches!(kind, SignKind::Total(total) if total <= so_far || paging.total.is_some());
            let is_met = is_met || (kind == SignKind::OtherPages && paging.by != By::None);
            (!is_met).then(|| Self { kind, path: value.path.clone() })
        });
        let mut signs: Vec<_> = signs.collect();
        // A link or cursor comes first, since it tells the most about how to page.
        signs.sort_by_key(|sign| !sign.is_pointer());
        signs
    }

    pub fn is_pointer(&self) -> bool {
        matches!(self.kind, SignKind::Link | SignKind::Cursor)
    }

    pub fn is_total(&self) -> bool {
        matches!(self.kind, SignKind::Total(_))
    }

    /// The error for a list that would end at `so_far` records in spite of this sign.
    pub fn error(&self, paging: &Paging, so_far: u64) -> Error {
        let path = &self.path;
        let what = match self.kind {
            SignKind::Link => "a link to a next page".to_owned(),
            SignKind::Cursor => "a cursor for a next page".to_owned(),
            SignKind::More => "a flag which says that more follow".to_owned(),
            SignKind::Total(total) => format!("a total of {total}"),
            SignKind::OtherPages => "a sign of further pages".to_owned(),
        };
        let message = format!("the list would end at {so_far} records, but the service gives {what} at `{path}`");
        let cure = match self.kind {
            SignKind::Link if path == LINK_HEADER => "Set `paging = { by = \"link\" }`".to_owned(),
            SignKind::Link if is_relation(path) => {
                "Set `paging.by = \"link\"`, and `paging.next` to its address".to_owned()
            }
            SignKind::Link => format!("If it is an address, set `paging = {{ by = \"link\", next = \"{path}\" }}`"),
            SignKind::Cursor => format!("Set `paging = {{ by = \"cursor\", cursor = \"{path}\" }}`"),
            SignKind::More => format!("Check `paging.by`, and set `paging.more = \"{path}\"`"),
            SignKind::Total(_) => format!("Check `paging.by`, and set `paging.total = \"{path}\"`"),
            SignKind::OtherPages => "Set `paging`".to_owned(),
        };
        let hint = match paging.is_odata {
            true => {
                "This service does not page as `version` says. Read it with `type = \"http\"` and `paging`".to_owned()
            }
            false if paging.by == By::None => format!(
                "{cure} under [source]. If it means something else, set `paging = {{ by = \"none\", ignore = [\"{path}\"] }}`"
            ),
            false => {
                format!("{cure} under [source]. If it means something else, add `ignore = [\"{path}\"]` to `paging`")
            }
        };
        // A service may end its pages early by mistake, but one reply stays one reply.
        let error = if paging.by == By::None { Error::lasting(message) } else { Error::passing(message) };
        error.with_hint(hint)
    }
}

/// The path of a value that `path` may be a misspelling of, if `path` itself leads to nothing, not even to a null.
pub(super) fn close_path<'a>(path: &str, values: &'a [OuterValue]) -> Option<&'a str> {
    if path.contains('[') || values.iter().any(|value| leads_to(path, value)) {
        return None;
    }
    let wanted = names(path);
    let spelt = wanted.concat();
    // `next_cursor` is only a few letters from `prev_cursor`, so little is allowed.
    let most_edits = if spelt.len() < 8 { 1 } else { 2 };
    let is_close = |value: &&OuterValue| {
        let found = names(&value.path);
        let end = found[found.len().saturating_sub(wanted.len())..].concat();
        end.chars().next() == spelt.chars().next() && strsim::damerau_levenshtein(&end, &spelt) <= most_edits
    };
    values.iter().find(is_close).map(|value| value.path.as_str())
}

/// Whether a job's path leads to the value. A path into XML is matched at the end of the value's.
fn leads_to(path: &str, value: &OuterValue) -> bool {
    if let (Some(wanted), Some(found)) = (path.strip_prefix(HEADER), value.path.strip_prefix(HEADER)) {
        return wanted.trim().eq_ignore_ascii_case(found);
    }
    let steps = |path| str::split(path, ['.', '/']).filter(|step| !matches!(*step, "" | "$"));
    if value.path.contains('/') {
        let local_names = steps(path).map(|step| step.rsplit(':').next().unwrap_or(step));
        steps(&value.path).collect::<Vec<_>>().ends_with(&local_names.collect::<Vec<_>>())
    } else {
        steps(&value.path).eq(steps(path))
    }
}

/// The steps of a path, each reduced to its letters and digits in lower case.
fn names(path: &str) -> Vec<String> {
    let path = path.strip_prefix(HEADER).map_or(path, |name| name.strip_prefix("X-").unwrap_or(name));
    let plain = |step: &str| step.chars().filter(|it| it.is_alphanumeric()).flat_map(char::to_lowercase).collect();
    path.split(['.', '/']).map(plain).filter(|name: &String| !name.is_empty()).collect()
}

/// Whether the path is that of the `rel` in an entry of a list of links, as Atom and many JSON services have.
fn is_relation(path: &str) -> bool {
    let names = names(path);
    let is_in_links = names.iter().any(|name| name == "link" || name == "links");
    is_in_links && names.last().is_some_and(|name| name == "rel" || name == "relation")
}

fn kind_of(value: &OuterValue) -> Option<SignKind> {
    let text = value.text.to_ascii_lowercase();
    let names = names(&value.path);
    let is_position = |name: &String| name.bytes().all(|byte| byte.is_ascii_digit());
    if value.path == LINK_HEADER {
        return Some(SignKind::Link);
    }
    if is_relation(&value.path) {
        return (text == "next" && names.iter().filter(|name| is_position(name)).count() <= 1)
            .then_some(SignKind::Link);
    }
    // The items of another array say nothing about this list.
    if names.iter().any(is_position) {
        return None;
    }
    let is_among = |name: &str, known: &str| known.split(' ').any(|it| it == name);
    let (name, parents) = match names.as_slice() {
        [parents @ .., next, address] if next == "next" && is_among(address, "href url link") => (next, parents),
        [parents @ .., name] => (name, parents),
        [] => return None,
    };
    let is_under_xml_root = parents.len() == 1 && value.path.contains('/');
    let is_about_list = is_under_xml_root
        || parents.last().is_none_or(|parent| is_among(parent, WRAPPERS) || parent.ends_with("response"));
    let is = |known: &str, plain_words: &str| is_among(name, known) || (is_about_list && is_among(name, plain_words));
    if is(FLAGS, "more") {
        return is_among(&text, "true x 1 y yes").then_some(SignKind::More);
    }
    if is(TOTALS, "total count") {
        return text.parse().ok().map(SignKind::Total);
    }
    let is_page_count = is_among(name, PAGE_COUNTS) || (name == "pages" && !is_under_xml_root);
    let has_other_pages = is_page_count && text.parse::<u64>().is_ok_and(|pages| pages > 1);
    let is_not_last = is_among(name, LAST_FLAGS) && text == "false";
    if is_about_list && (has_other_pages || is_not_last || (name == "truncated" && text == "true")) {
        return Some(SignKind::OtherPages);
    }
    if text.is_empty() || is_among(&text, "false null none 0 -1") {
        return None;
    }
    // A cursor may be an object, as in `paging.next.after` and `LastEvaluatedKey.id`.
    let is_next =
        parents.last().is_some_and(|parent| parent == "next") && is_among(name, "after cursor token offset page");
    if is_next || parents.iter().any(|parent| parent == "lastevaluatedkey") {
        return Some(SignKind::OtherPages);
    }
    if is(LINKS, "next") { Some(SignKind::Link) } else { is(CURSORS, "").then_some(SignKind::Cursor) }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn value(path: &str, text: &str) -> OuterValue {
        OuterValue { path: path.into(), text: text.into() }
    }

    #[test]
    fn common_names_are_signs() {
        for (path, text, kind) in [
            ("next", "/2", SignKind::Link),
            ("@odata.nextLink", "/2", SignKind::Link),
            ("d.__next", "/2", SignKind::Link),
            ("_links.next.href", "/2", SignKind::Link),
            ("links.1.rel", "next", SignKind::Link),
            ("feed/link/@rel", "next", SignKind::Link),
            ("response_metadata.next_cursor", "c", SignKind::Cursor),
            ("data.products.pageInfo.hasNextPage", "true", SignKind::More),
            ("Envelope/Body/R/ProcessingConditions/MoreHitsAvailableIndicator", "true", SignKind::More),
            ("meta.total", "9", SignKind::Total(9)),
            ("total_pages", "5", SignKind::OtherPages),
            ("meta.pagination.pageCount", "2", SignKind::OtherPages),
            ("isLast", "false", SignKind::OtherPages),
            ("truncated", "true", SignKind::OtherPages),
            ("paging.next.after", "c", SignKind::OtherPages),
            ("products/@count", "9", SignKind::Total(9)),
            ("header:X-Total-Count", "9", SignKind::Total(9)),
        ] {
            assert_eq!(kind_of(&value(path, text)), Some(kind), "{path}");
        }
    }

    #[test]
    fn values_that_say_no_or_are_about_something_else_are_not() {
        for (path, text) in [
            ("next", ""),
            ("next_page", "0"),
            ("has_more", "false"),
            ("links.0.rel", "self"),
            ("@odata.deltaLink", "/d"),
            ("nextSyncToken", "t"),
            ("order.total", "250"),
            ("total_pages", "1"),
            ("last", "true"),
            ("catalogue/pages", "250"),
            ("book.pageCount", "250"),
            ("total", "19.90"),
            ("facets.0.totalCount", "250"),
        ] {
            assert_eq!(kind_of(&value(path, text)), None, "{path}");
        }
    }

    #[test]
    fn a_close_name_is_a_misspelling_and_not_a_sibling() {
        for (path, found, is_close) in [
            ("next_cursor", "nextCursor", true),
            ("nxet", "next", true),
            ("after", "paging.after", true),
            ("LastObjectId", "Envelope/Body/R/LastObjectID", true),
            ("n:LastObjectID", "Envelope/Body/R/LastObjectID", false),
            ("meta/next", "meta.next", false),
            ("next_cursor", "prev_cursor", false),
            ("next", "text", false),
            ("_links.next.href", "_links.self.href", false),
            ("@odata.nextLink", "@odata.deltaLink", false),
        ] {
            assert_eq!(close_path(path, &[value(found, "")]).is_some(), is_close, "{path} beside {found}");
        }
    }
}
