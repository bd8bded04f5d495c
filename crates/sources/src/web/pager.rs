use bydawn_core::source::{Earlier, Part, Source, Spool};
use bydawn_core::{Context, Error, ErrorKind, OrFail, Result, Retry};

use super::failure::Failure;
use super::judge::{AcceptedPage, PagesRead};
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
        }
    }

    fn next_page(&mut self, cx: &Context, spool: &mut dyn Spool) -> Result<AcceptedPage> {
        let expired = |error: Error| error.context("the cursor or link has expired").with_kind(ErrorKind::StartOver);
        let page = match (self.service.fetch(cx, &self.read, spool), &mut self.refusals_of_old_pointer) {
            // Some services answer a cursor that they have forgotten with an empty list, which would pass for the end.
            (Ok(page), Some(_)) if page.records == 0 => return Err(expired(Error::lasting("the reply is empty"))),
            (Ok(page), _) => page,
            // SAP's one fault stands for both "busy" and "bad request", so only the last retry tells of expiry.
            (Err(Failure::Refused(error)), Some(refusals)) => {
                *refusals += 1;
                let is_final = error.kind() == ErrorKind::Lasting || *refusals >= self.retry.attempts.get();
                return Err(if is_final { expired(error) } else { error });
            }
            (Err(Failure::Gone(error)), _) if self.read.latest.pointer.is_some() => return Err(expired(error)),
            (Err(failure), _) => return Err(failure.into()),
        };
        self.read.judge(&self.service.paging, page)
    }
}

impl Source for Pager {
    fn describe(&self) -> String {
        self.service.description.clone()
    }

    fn retry(&self) -> Retry {
        self.retry
    }

    fn check(&mut self, cx: &Context) -> Result<String> {
        self.service.check(cx)
    }

    fn start(&mut self, _: &Context, _: Earlier<'_>) -> Result<()> {
        self.read = PagesRead::default();
        self.refusals_of_old_pointer = None;
        Ok(())
    }

    fn resume(&mut self, _: &Context, _: Earlier<'_>, fetched: &[Part]) -> Result<bool> {
        self.read = PagesRead::default();
        for part in fetched {
            let Ok(page) = serde_json::from_str(&part.bookmark) else { return Ok(false) };
            self.read.push(page);
        }
        self.refusals_of_old_pointer = self.service.paging.follows().then_some(0);
        Ok(true)
    }

    fn fetch(&mut self, cx: &Context, spool: &mut dyn Spool) -> Result<Option<Part>> {
        if self.read.latest.is_last {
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
        if page.is_last && page.records == 0 && self.read.pages > 0 && page.shifted == self.read.latest.shifted {
            self.read.latest.is_last = true;
            return Ok(None);
        }
        if self.read.pages >= self.max_pages {
            let message = format!("the list has more than {} pages", self.max_pages);
            return Err(Error::past_limit(message, "source", "max_pages"));
        }
        let bookmark = serde_json::to_string(&page).or_fail("noting the page")?;
        let AcceptedPage { shifted, total, .. } = page;
        self.read.push(page);
        self.refusals_of_old_pointer = None;
        Ok(Some(Part { name, one_of_many: is_page, is_page, shifted, total, stale: false, bookmark }))
    }
}
