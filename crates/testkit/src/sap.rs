//! A strict fake of a paged SAP SOAP service, with scripted page faults.
//!
//! It takes SOAP 1.1 and 1.2, and pages by whichever of `PageNumber`, `Offset` and `LastReturnedObjectID` the request
//! holds. Records are at `Products/Product`; `TotalCount`, `MoreHitsAvailableIndicator` and the cursor follow them.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Mutex, MutexGuard};

use crate::http::{Reply, Request, Server};

pub const USER: &str = "sync";
pub const PASSWORD: &str = "sap-s3cret";
const AUTHORIZATION: &str = "Basic c3luYzpzYXAtczNjcmV0";
pub const ACTION: &str = "urn:example:products/GetProducts";
const SOAP_11: &str = "http://schemas.xmlsoap.org/soap/envelope/";
const SOAP_12: &str = "http://www.w3.org/2003/05/soap-envelope";

/// A request template that pages by number.
pub const REQUEST: &str = r#"<soap:Envelope xmlns:soap="http://schemas.xmlsoap.org/soap/envelope/"><soap:Body>
<p:GetProducts xmlns:p="urn:example:products"><PageNumber>{{page}}</PageNumber><PageSize>{{page_size}}</PageSize>
</p:GetProducts></soap:Body></soap:Envelope>"#;

/// What goes wrong with one call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// A `Server` fault, with status 500.
    Server,
    ServerWith200,
    /// A `Client` fault.
    Client,
    /// A maintenance page with status 200.
    Html,
    /// The connection closes in mid-body.
    Cut,
    /// Half a document, in a sound HTTP reply.
    Truncated,
    HangUp,
    /// Half the body, then silence.
    Stall,
    /// A byte every 20 ms.
    Trickle,
    /// The page's last record is left out.
    Short,
    Empty,
    FirstPageAgain,
    NoTotal,
    UnreadableTotal,
    /// The right records, with the cursor that was sent.
    SameCursor,
    /// The right records, and a `RETURN` row of type `E`.
    ReturnError,
    /// The right records, and a `Log` of severity 3.
    LogError,
}

pub struct Sap {
    server: Server,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    products: Vec<String>,
    faults: HashMap<usize, VecDeque<Fault>>,
    pages_asked: Vec<usize>,
    /// Cursors of an earlier generation have expired.
    generation: usize,
}

/// The content of a sound `Product` element, whose material number is `M-00007` for 7.
pub fn product(number: usize) -> String {
    format!(
        "<MaterialNumber>M-{number:05}</MaterialNumber><Description>Pump {number}</Description>\
         <UnitOfMeasure>EA</UnitOfMeasure><Price>{number}.50</Price>"
    )
}

impl Sap {
    /// Serves [`product`]s 1 to `count`.
    pub fn start(count: usize) -> Self {
        let state = Arc::new(Mutex::new(State { products: (1..=count).map(product).collect(), ..State::default() }));
        let shared = state.clone();
        Self { server: Server::start(move |request| shared.lock().answer(request)), state }
    }

    pub fn url(&self) -> String {
        self.server.url("/sap/bc/srt/products?sap-client=100")
    }

    pub fn server(&self) -> &Server {
        &self.server
    }

    /// Replaces the catalogue. Each string is the content of one `Product` element.
    pub fn publish(&self, products: impl IntoIterator<Item = String>) {
        self.state().products = products.into_iter().collect();
    }

    /// Sets what goes wrong with the next calls for a page, counted from 1.
    pub fn fail(&self, page: usize, faults: &[Fault]) {
        self.state().faults.insert(page, faults.iter().copied().collect());
    }

    pub fn expire_cursors(&self) {
        self.state().generation += 1;
    }

    /// The pages asked for since this was last called.
    pub fn take_pages_asked(&self) -> Vec<usize> {
        std::mem::take(&mut self.state().pages_asked)
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }
}

impl State {
    fn answer(&mut self, request: &Request) -> Reply {
        if request.header("authorization") != Some(AUTHORIZATION) {
            return Reply::new(401, "text/html", "<html>Logon failed</html>");
        }
        let soap = if request.text().contains(SOAP_12) { SOAP_12 } else { SOAP_11 };
        let Some((start, size)) = self.range(request.text()).filter(|_| is_proper(request, soap)) else {
            return fault(soap, true, "The request is not valid");
        };
        let page = start.div_ceil(size) + 1;
        self.pages_asked.push(page);
        let scripted = self.faults.get_mut(&page).and_then(VecDeque::pop_front);
        let mut whole = envelope(200, soap, &self.page(start, size, scripted));
        let half = whole.body.len() / 2;
        match scripted {
            Some(Fault::Server) => fault(soap, false, "Work process busy"),
            Some(Fault::ServerWith200) => {
                let mut reply = fault(soap, false, "Work process busy");
                reply.status = 200;
                reply
            }
            Some(Fault::Client) => fault(soap, true, "The request is not valid"),
            Some(Fault::Html) => Reply::new(200, "text/html", "<html><body>Down for maintenance</body></html>"),
            Some(Fault::Cut) => whole.cut_at(half),
            Some(Fault::Truncated) => {
                whole.body.truncate(half);
                whole
            }
            Some(Fault::HangUp) => Reply::hang_up(),
            Some(Fault::Stall) => whole.stall_at(half),
            Some(Fault::Trickle) => whole.trickle(Duration::from_millis(20)),
            _ => whole,
        }
    }

    /// The index of the first record that a request asks for, and how many.
    fn range(&self, request: &str) -> Option<(usize, usize)> {
        let text = |name: &str| Some(request.split_once(&format!("<{name}>"))?.1.split_once('<')?.0);
        let size = text("PageSize")?.parse().ok().filter(|size| (1..=5000).contains(size))?;
        let start = match (text("PageNumber"), text("Offset"), text("LastReturnedObjectID")) {
            (Some(page), None, None) => page.parse::<usize>().ok()?.checked_sub(1)? * size,
            (None, Some(offset), None) => offset.parse().ok()?,
            (None, None, Some("")) => 0,
            (None, None, Some(cursor)) => cursor.strip_prefix(&self.cursor_prefix())?.parse().ok()?,
            _ => return None,
        };
        Some((start, size))
    }

    /// It holds a character that a client must escape.
    fn cursor_prefix(&self) -> String {
        format!("{}&amp;", self.generation)
    }

    fn page(&self, start: usize, size: usize, fault: Option<Fault>) -> String {
        let count = self.products.len();
        let (start, end) = (start.min(count), (start + size).min(count));
        let records = match fault {
            Some(Fault::Short) => start..end - 1,
            Some(Fault::Empty) => 0..0,
            Some(Fault::FirstPageAgain) => 0..size.min(count),
            _ => start..end,
        };
        let products: String = self.products[records].iter().map(|p| format!("<Product>{p}</Product>\n")).collect();
        let total = match fault {
            Some(Fault::NoTotal) => String::new(),
            Some(Fault::UnreadableTotal) => "<TotalCount>many</TotalCount>".into(),
            _ => format!("<TotalCount>{count}</TotalCount>"),
        };
        let cursor = format!("{}{}", self.cursor_prefix(), if fault == Some(Fault::SameCursor) { start } else { end });
        let kind = if fault == Some(Fault::ReturnError) { "E" } else { "W" };
        let severity = if fault == Some(Fault::LogError) { 3 } else { 1 };
        let more = end < count;
        format!(
            "<n0:GetProductsResponse xmlns:n0=\"urn:example:products\"><Products>\n{products}</Products>{total}\
             <MoreHitsAvailableIndicator>{more}</MoreHitsAvailableIndicator>\
             <LastReturnedObjectID>{cursor}</LastReturnedObjectID>\
             <RETURN><item><TYPE>S</TYPE><MESSAGE>Selection read</MESSAGE></item>\
             <item><TYPE>{kind}</TYPE><MESSAGE>Plant is locked</MESSAGE></item></RETURN>\
             <Log><MaximumLogItemSeverityCode>{severity}</MaximumLogItemSeverityCode>\
             <Item><Note>Query ended</Note></Item></Log></n0:GetProductsResponse>"
        )
    }
}

/// Whether the request's headers are those of its SOAP version.
fn is_proper(request: &Request, soap: &str) -> bool {
    let (content_type, quoted) = (request.header("content-type").unwrap_or_default(), format!("\"{ACTION}\""));
    let headers_fit = match request.header("soapaction") {
        Some(action) => soap == SOAP_11 && content_type.starts_with("text/xml") && action == quoted,
        None => {
            soap == SOAP_12
                && content_type.starts_with("application/soap+xml")
                && content_type.contains(&format!("action={quoted}"))
        }
    };
    headers_fit && request.method == "POST" && request.text().contains(soap)
}

fn envelope(status: u16, soap: &str, body: &str) -> Reply {
    let content_type = if soap == SOAP_11 { "text/xml; charset=utf-8" } else { "application/soap+xml; charset=utf-8" };
    Reply::new(status, content_type, format!(r#"<e:Envelope xmlns:e="{soap}"><e:Body>{body}</e:Body></e:Envelope>"#))
}

fn fault(soap: &str, of_client: bool, text: &str) -> Reply {
    let (status, content) = if soap == SOAP_11 {
        let code = if of_client { "Client" } else { "Server" };
        (500, format!("<faultcode>e:{code}</faultcode><faultstring>{text}</faultstring>"))
    } else {
        let (status, code) = if of_client { (400, "Sender") } else { (500, "Receiver") };
        (status, format!("<e:Code><e:Value>e:{code}</e:Value></e:Code><e:Reason><e:Text>{text}</e:Text></e:Reason>"))
    };
    envelope(status, soap, &format!("<e:Fault>{content}</e:Fault>"))
}
