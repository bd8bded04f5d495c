use bydawn_core::source::{Earlier, Part, Source, Spool};
use bydawn_core::{Context, Error, ErrorKind, OrFail, Result, Retry, SinceUse};

use super::failure::Failure;
use super::judge::{AcceptedPage, INEXACT_COUNT_HINT, Page, PagesRead};
use super::paging::By;
use super::service::Service;

/// Reads a service's pages in order, one call at a time.
pub(crate) struct Pager {
    service: Service,
    retry: Retry,
    max_pages: u64,
    read: PagesRead,
    /// While the next call uses a cursor or link from an earlier attempt: how often the service has refused it.
    refusals_of_old_pointer: Option<u32>,
    /// The read starts over only once, since a service that gives a second reason would go on giving them.
    has_started_over: bool,
    /// Whether records were seen beyond the page that is due, so that no further try may take that page for the end.
    has_records_beyond: bool,
}

impl Pager {
    pub(super) fn new(service: Service, retry: Retry, max_pages: u64) -> Self {
        Self {
            service,
            retry,
            max_pages,
            read: PagesRead::default(),
            refusals_of_old_pointer: None,
            has_started_over: false,
            has_records_beyond: false,
        }
    }

    /// The next page, whose body the spool then has, or `None` if a call past the end has confirmed the end.
    fn next_page(&mut self, cx: &Context, spool: &mut dyn Spool) -> Result<Option<AcceptedPage>> {
        let page = if self.read.latest.is_last { self.page_past_total(cx, spool)? } else { self.due_page(cx, spool)? };
        page.map(|page| self.read.judge(&self.service.paging, page)).transpose()
    }

    fn due_page(&mut self, cx: &Context, spool: &mut dyn Spool) -> Result<Option<Page>> {
        let is_open_ended = self.service.paging.is_open_ended();
        let seems_ended = self.read.seems_ended(&self.service.paging) && !self.has_records_beyond;
        let expired = |error: Error| error.context("the cursor or link has expired").with_kind(ErrorKind::StartOver);
        let page = match (self.service.fetch(cx, &self.read, 0, spool), &mut self.refusals_of_old_pointer) {
            // Some services answer a cursor that they have forgotten with an empty list, which would pass for the end.
            (Ok(page), Some(_)) if page.records == 0 => return Err(expired(Error::lasting("the reply is empty"))),
            (Ok(page), _) if seems_ended && self.read.is_repeated_by(&page) => return Ok(None),
            (Ok(page), _) => page,
            // A fault that may pass is tried again, since the short page before it is no proof of the end.
            (Err(Failure::Refused(error)), _)
                if is_open_ended && self.read.pages > 0 && error.kind() == ErrorKind::Lasting =>
            {
                let hint = "If this is how the service answers past its last page, set `paging.total` or `more`";
                return if seems_ended { Ok(None) } else { Err(error.with_hint(hint)) };
            }
            // SAP's one fault stands for both "busy" and "bad request", so only the last retry tells of expiry.
            (Err(Failure::Refused(error)), Some(refusals)) => {
                *refusals += 1;
                let is_final = error.kind() == ErrorKind::Lasting || *refusals >= self.retry.attempts.get();
                return Err(if is_final { expired(error) } else { error });
            }
            (Err(Failure::Gone(error)), _) if self.read.latest.pointer.is_some() => return Err(expired(error)),
            (Err(failure), _) => return Err(failure.into()),
        };
        let may_be_end = is_open_ended && page.records == 0 && page.pointer.is_none();
        if may_be_end { self.recheck_empty(cx, page, spool).map(Some) } else { Ok(Some(page)) }
    }

    /// Asks for an empty page again, and for the one after it. Gives the page as it then stands.
    fn recheck_empty(&mut self, cx: &Context, empty: Page, spool: &mut dyn Spool) -> Result<Page> {
        // An empty first page is kept as the feed's one part, so its body must be the last that the spool receives.
        let is_first = self.read.pages == 0;
        if !is_first && let Some(page) = self.call_past_end(cx, 0, spool)? {
            return Ok(page);
        }
        self.has_records_beyond = self.has_records_beyond || self.call_past_end(cx, 1, spool)?.is_some();
        let page = if is_first { self.service.fetch(cx, &self.read, 0, spool)? } else { empty };
        if page.records == 0 && self.has_records_beyond {
            let hint = "Check `paging.first`. If the service's pages may be empty, set `paging.more`, or page by cursor or link";
            let error = Error::passing("it is empty, but the page after it has records");
            return Err(if self.service.paging.is_odata { error } else { error.with_hint(hint) });
        }
        Ok(page)
    }

    /// The page after the one that reached the stated total, if the list has grown since.
    fn page_past_total(&mut self, cx: &Context, spool: &mut dyn Spool) -> Result<Option<Page>> {
        let page = self.call_past_end(cx, 0, spool)?;
        let Some(page) = page else {
            return if self.has_records_beyond {
                Err(Error::passing("it had records, and has none now"))
            } else {
                Ok(None)
            };
        };
        self.has_records_beyond = true;
        let total = page.total.as_deref().and_then(|total| total.parse::<u64>().ok());
        if total.is_some_and(|total| total >= self.read.records + page.records) {
            return Ok(Some(page));
        }
        let stated = self.read.latest.total.unwrap_or_default();
        let hint = match self.service.paging.is_odata {
            true => INEXACT_COUNT_HINT,
            false => "If `paging.total` does not count the whole list, leave it out",
        };
        Err(Error::lasting(format!("it has new records, though the stated total of {stated} was reached"))
            .with_hint(hint))
    }

    /// Makes one call that should find nothing, and gives its page if that has new records.
    ///
    /// Services answer such a call in every way, so no refusal or fault is an error.
    fn call_past_end(&self, cx: &Context, skip: u64, spool: &mut dyn Spool) -> Result<Option<Page>> {
        let page = self.service.fetch(cx, &self.read, skip, spool).ok();
        cx.stop.check()?;
        Ok(page.filter(|page| page.records > 0 && !self.read.is_repeated_by(page)))
    }
}

impl Source for Pager {
    fn describe(&self) -> String {
        self.service.description.clone()
    }

    fn retry(&self) -> Retry {
        self.retry
    }

    fn nights_asked_for(&self) -> Option<u16> {
        self.service.days_back().map(|days| days.max(1))
    }

    fn since_use(&self) -> SinceUse {
        self.service.since_use()
    }

    fn check(&mut self, cx: &Context) -> Result<String> {
        self.service.check(cx)
    }

    fn start(&mut self, _: &Context, _: Earlier<'_>) -> Result<()> {
        self.read = PagesRead::default();
        self.refusals_of_old_pointer = None;
        self.has_records_beyond = false;
        Ok(())
    }

    fn resume(&mut self, _: &Context, _: Earlier<'_>, fetched: &[Part]) -> Result<bool> {
        self.read = PagesRead::default();
        for part in fetched {
            let Ok(page) = serde_json::from_str(&part.bookmark) else { return Ok(false) };
            self.read.push(page);
        }
        self.refusals_of_old_pointer = self.read.latest.pointer.is_some().then_some(0);
        self.has_records_beyond = false;
        Ok(true)
    }

    fn fetch(&mut self, cx: &Context, spool: &mut dyn Spool) -> Result<Option<Part>> {
        if self.read.latest.is_last && !self.read.latest.needs_confirming {
            return Ok(None);
        }
        let is_page = self.service.paging.by != By::None;
        let name = if is_page { format!("page {}", self.read.pages + 1) } else { "the reply".into() };
        let page = self.next_page(cx, spool).map_err(|error| {
            let starts_over = error.kind() == ErrorKind::StartOver;
            let error = if starts_over && self.has_started_over { error.with_kind(ErrorKind::Lasting) } else { error };
            self.has_started_over |= starts_over;
            error.context(&name)
        })?;
        let adds_nothing = |page: &AcceptedPage| {
            page.is_last && page.records == 0 && self.read.pages > 0 && page.shifted == self.read.latest.shifted
        };
        let Some(page) = page.filter(|page| !adds_nothing(page)) else {
            self.read.latest.is_last = true;
            self.read.latest.needs_confirming = false;
            return Ok(None);
        };
        if self.read.pages >= self.max_pages {
            let message = format!("the list has more than {} pages", self.max_pages);
            return Err(Error::past_limit(message, "source", "max_pages"));
        }
        let bookmark = serde_json::to_string(&page).or_fail("noting the page")?;
        let AcceptedPage { shifted, total, .. } = page;
        self.read.push(page);
        let total = total.filter(|total| shifted || *total >= self.read.records);
        self.refusals_of_old_pointer = None;
        self.has_records_beyond = false;
        Ok(Some(Part { name, one_of_many: is_page, is_page, shifted, total, stale: false, bookmark }))
    }
}
