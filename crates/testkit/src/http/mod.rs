//! A scriptable HTTP and HTTPS server on loopback.

mod certificates;
mod message;
mod wire;

use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::thread;

pub use certificates::{Authority, server_from_files};
pub use message::{Reply, Request};
use parking_lot::Mutex;
use rustls::{ServerConfig, ServerConnection, StreamOwned};
use wire::Shared;

/// Answers each request with what its handler returns, on a thread per connection, until it is dropped.
pub struct Server {
    address: SocketAddr,
    scheme: &'static str,
    shared: Arc<Shared>,
}

impl Server {
    pub fn start(handler: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Self {
        Self::listen(None, Box::new(handler))
    }

    /// HTTPS, with a configuration from [`Authority::server`].
    pub fn start_tls(tls: ServerConfig, handler: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Self {
        Self::listen(Some(Arc::new(tls)), Box::new(handler))
    }

    /// Gives these replies in turn, and the last one from then on.
    pub fn scripted(replies: impl Into<Vec<Reply>>) -> Self {
        let replies = replies.into();
        Self::start(move |request| replies[request.number.min(replies.len()) - 1].clone())
    }

    fn listen(tls: Option<Arc<ServerConfig>>, handler: Box<dyn Fn(&Request) -> Reply + Send + Sync>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let shared = Arc::new(Shared {
            handler,
            requests: Mutex::default(),
            in_flight: AtomicUsize::new(0),
            most_in_flight: AtomicUsize::new(0),
            closed: AtomicBool::new(false),
        });
        let scheme = if tls.is_some() { "https" } else { "http" };
        let server = Self { address: listener.local_addr().unwrap(), scheme, shared: shared.clone() };
        thread::spawn(move || {
            for socket in listener.incoming().flatten().take_while(|_| !shared.closed.load(SeqCst)) {
                let (shared, tls) = (shared.clone(), tls.clone());
                thread::spawn(move || {
                    socket.set_nodelay(true)?;
                    match tls {
                        Some(tls) => {
                            wire::serve(StreamOwned::new(ServerConnection::new(tls).unwrap(), &socket), &shared)
                        }
                        None => wire::serve(&socket, &shared),
                    }
                    .or_else(|_| wire::linger(&socket))
                });
            }
        });
        server
    }

    /// `http://127.0.0.1:PORT` followed by `path`.
    pub fn url(&self, path: &str) -> String {
        format!("{}://{}{path}", self.scheme, self.address)
    }

    /// Every request so far, in order of arrival.
    pub fn requests(&self) -> Vec<Request> {
        self.shared.requests.lock().clone()
    }

    /// The most requests that were ever waiting for their replies at once.
    pub fn most_in_flight(&self) -> usize {
        self.shared.most_in_flight.load(SeqCst)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.shared.closed.store(true, SeqCst);
        // Wakes the listener.
        let _ = TcpStream::connect(self.address);
    }
}
