//! The only asynchronous code: connections are served on one thread, and answers are worked out on a few others.

use std::io::{self, BufWriter, Write};
use std::sync::Arc;
use std::time::Duration;

use bydawn_core::Result;
use http_body_util::channel::{Channel, Sender};
use http_body_util::{BodyExt, Either, Full, Limited};
use hyper::body::{Bytes, Incoming};
use hyper::server::conn::http1;
use hyper::{Method, Response, StatusCode, header};
use hyper_util::rt::{TokioIo, TokioTimer};
use percent_encoding::percent_decode_str;
use tokio::runtime::Handle;
use tokio::sync::Semaphore;
use tokio::time::timeout;

use super::message::{Body, Reply, Request, Writer};

const LARGEST_REQUEST: usize = 64 << 10;
const MOST_CONNECTIONS: usize = 128;
const MOST_WORKERS: usize = 8;
/// How long a client may take to send a request, or to take the next piece of a download.
const CLIENT_TIMEOUT: Duration = Duration::from_secs(30);
const POLICY: &str = "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; connect-src 'self'; \
    form-action 'self'; frame-ancestors 'none'; base-uri 'none'";

type Handler = Arc<dyn Fn(&Request) -> Reply + Send + Sync>;
type Content = Either<Full<Bytes>, Channel<Bytes, io::Error>>;

pub fn serve(listener: std::net::TcpListener, handler: Handler) -> Result<()> {
    let runtime =
        tokio::runtime::Builder::new_current_thread().enable_all().max_blocking_threads(MOST_WORKERS).build()?;
    listener.set_nonblocking(true)?;
    let listener = runtime.block_on(async { tokio::net::TcpListener::from_std(listener) })?;
    std::thread::Builder::new().name("console".into()).spawn(move || runtime.block_on(accept(listener, handler)))?;
    Ok(())
}

async fn accept(listener: tokio::net::TcpListener, handler: Handler) {
    let room = Arc::new(Semaphore::new(MOST_CONNECTIONS));
    while let Ok(place) = room.clone().acquire_owned().await {
        let Ok((stream, _)) = listener.accept().await else {
            // Out of file handles, most likely.
            tokio::time::sleep(Duration::from_millis(100)).await;
            continue;
        };
        let handler = handler.clone();
        tokio::spawn(async move {
            let service = hyper::service::service_fn(|request| respond(handler.clone(), request));
            let mut server = http1::Builder::new();
            server.timer(TokioTimer::new()).header_read_timeout(CLIENT_TIMEOUT).max_buf_size(LARGEST_REQUEST);
            // An error here means that the client went away, which is not worth a line in the log.
            let _ = server.serve_connection(TokioIo::new(stream), service).await;
            drop(place);
        });
    }
}

async fn respond(handler: Handler, request: hyper::Request<Incoming>) -> hyper::http::Result<Response<Content>> {
    let reply = match read(request).await {
        Ok(request) => tokio::task::spawn_blocking(move || handler(&request))
            .await
            .unwrap_or_else(|_| plain(StatusCode::INTERNAL_SERVER_ERROR, "An internal fault.")),
        Err(reply) => reply,
    };
    let response = Response::builder()
        .status(reply.status)
        .header(header::CONTENT_SECURITY_POLICY, POLICY)
        .header(header::X_CONTENT_TYPE_OPTIONS, "nosniff")
        .header(header::REFERRER_POLICY, "same-origin")
        .header(header::CACHE_CONTROL, "no-store");
    let response = reply.headers.into_iter().fold(response, |response, (name, value)| response.header(name, value));
    response.body(match reply.body {
        Body::Whole(text) => Either::Left(text.into()),
        Body::Streamed(write) => Either::Right(stream(write)),
    })
}

fn plain(status: StatusCode, why: &str) -> Reply {
    Reply::text("text/plain", why).status(status)
}

async fn read(request: hyper::Request<Incoming>) -> Result<Request, Reply> {
    let (head, body) = request.into_parts();
    if ![Method::GET, Method::HEAD, Method::POST].contains(&head.method) {
        return Err(plain(StatusCode::METHOD_NOT_ALLOWED, "Use GET or POST.").with(header::ALLOW, "GET, HEAD, POST"));
    }
    let form = match timeout(CLIENT_TIMEOUT, Limited::new(body, LARGEST_REQUEST).collect()).await {
        Ok(Ok(form)) => form.to_bytes(),
        Ok(Err(_)) => return Err(plain(StatusCode::PAYLOAD_TOO_LARGE, "A form may hold at most 64 kB.")),
        Err(_) => return Err(plain(StatusCode::REQUEST_TIMEOUT, "The form did not arrive.")),
    };
    let is_post = head.method == Method::POST;
    let fields = if is_post { &form[..] } else { head.uri.query().unwrap_or_default().as_bytes() };
    let segments = head.uri.path().split('/').filter(|segment| !segment.is_empty());
    Ok(Request {
        is_post,
        target: head.uri.path_and_query().map_or("/", |target| target.as_str()).to_owned(),
        path: segments.map(|segment| percent_decode_str(segment).decode_utf8_lossy().into_owned()).collect(),
        fields: form_urlencoded::parse(fields).into_owned().collect(),
        headers: head.headers,
    })
}

/// A failure breaks the connection, so that half a file is never taken for a whole one.
fn stream(write: Writer) -> Channel<Bytes, io::Error> {
    let (sender, channel) = Channel::new(2);
    let mut pipe = Pipe { sender, runtime: Handle::current() };
    tokio::task::spawn_blocking(move || {
        let mut out = BufWriter::with_capacity(LARGEST_REQUEST, &mut pipe);
        let written = write(&mut out).and_then(|()| Ok(out.flush()?));
        drop(out.into_parts());
        if let Err(error) = written {
            pipe.sender.abort(io::Error::other(error));
        }
    });
    channel
}

struct Pipe {
    sender: Sender<Bytes, io::Error>,
    runtime: Handle,
}

impl Write for Pipe {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let sent = self.sender.send_data(Bytes::copy_from_slice(bytes));
        self.runtime.block_on(async { timeout(CLIENT_TIMEOUT, sent).await })?.map_err(io::Error::other)?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
