//! Accepts connections on one thread. Answers are worked out on a few others.
//!
//! `axum::serve` has no limit on connections or on the time and size of a request's head, so it is not used.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use bydawn_core::Result;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::sync::Semaphore;
use tower_service::Service;

/// The limit of a request's head, and of a form.
pub(super) const LARGEST_REQUEST: usize = 64 << 10;
/// How long a client may take to send a request, or to take the next piece of a download.
pub(super) const CLIENT_TIMEOUT: Duration = Duration::from_secs(30);
const MOST_CONNECTIONS: usize = 128;
const MOST_WORKERS: usize = 8;

pub fn serve(listener: std::net::TcpListener, router: Router) -> Result<()> {
    let runtime =
        tokio::runtime::Builder::new_current_thread().enable_all().max_blocking_threads(MOST_WORKERS).build()?;
    listener.set_nonblocking(true)?;
    let listener = runtime.block_on(async { tokio::net::TcpListener::from_std(listener) })?;
    std::thread::Builder::new().name("console".into()).spawn(move || runtime.block_on(accept(listener, router)))?;
    Ok(())
}

async fn accept(listener: tokio::net::TcpListener, router: Router) {
    let room = Arc::new(Semaphore::new(MOST_CONNECTIONS));
    while let Ok(place) = room.clone().acquire_owned().await {
        let Ok((stream, _)) = listener.accept().await else {
            // Out of file handles, most likely.
            tokio::time::sleep(Duration::from_millis(100)).await;
            continue;
        };
        let router = router.clone();
        tokio::spawn(async move {
            let service = hyper::service::service_fn(|request| router.clone().call(request));
            let mut server = http1::Builder::new();
            server.timer(TokioTimer::new()).header_read_timeout(CLIENT_TIMEOUT).max_buf_size(LARGEST_REQUEST);
            // An error here means that the client went away, which is not worth a line in the log.
            let _ = server.serve_connection(TokioIo::new(stream), service).await;
            drop(place);
        });
    }
}
