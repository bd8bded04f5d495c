use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::thread::sleep;

use parking_lot::Mutex;

use super::message::{Delivery, Reply, Request};

/// What a server shares with the threads of its connections.
pub(super) struct Shared {
    pub handler: Box<dyn Fn(&Request) -> Reply + Send + Sync>,
    pub requests: Mutex<Vec<Request>>,
    pub in_flight: AtomicUsize,
    pub most_in_flight: AtomicUsize,
    pub closed: AtomicBool,
}

/// Serves one connection's requests.
pub(super) fn serve(stream: impl Read + Write, shared: &Shared) -> io::Result<()> {
    let mut stream = BufReader::new(stream);
    while let Some(mut request) = read_request(&mut stream)? {
        if shared.closed.load(SeqCst) {
            break;
        }
        {
            let mut requests = shared.requests.lock();
            request.number = requests.len() + 1;
            requests.push(request.clone());
        }
        shared.most_in_flight.fetch_max(shared.in_flight.fetch_add(1, SeqCst) + 1, SeqCst);
        let reply = (shared.handler)(&request);
        sleep(reply.delay);
        // Before the reply goes out: the client may send its next request the moment it has this one's.
        shared.in_flight.fetch_sub(1, SeqCst);
        if !write_reply(stream.get_mut(), &reply)? {
            break;
        }
    }
    Ok(())
}

/// Closing with unread input resets the connection, and the client would miss a TLS alert.
pub(super) fn linger(mut socket: &TcpStream) -> io::Result<()> {
    socket.shutdown(Shutdown::Write)?;
    io::copy(&mut socket, &mut io::sink()).map(drop)
}

fn read_request(stream: &mut impl BufRead) -> io::Result<Option<Request>> {
    let mut head = Vec::new();
    while !head.ends_with(b"\r\n\r\n") {
        if stream.read_until(b'\n', &mut head)? == 0 {
            return Ok(None);
        }
    }
    let mut headers = [httparse::EMPTY_HEADER; 64];
    let mut parsed = httparse::Request::new(&mut headers);
    parsed.parse(&head).map_err(io::Error::other)?;
    let headers = parsed.headers.iter().map(|h| (h.name.to_lowercase(), String::from_utf8_lossy(h.value).into()));
    let mut request = Request {
        number: 0,
        method: parsed.method.unwrap().into(),
        target: parsed.path.unwrap().into(),
        headers: headers.collect(),
        body: Vec::new(),
    };
    request.body = vec![0; request.header("content-length").map_or(0, |length| length.parse().unwrap())];
    stream.read_exact(&mut request.body)?;
    Ok(Some(request))
}

/// Returns whether the connection stays open.
fn write_reply(stream: &mut (impl Read + Write), reply: &Reply) -> io::Result<bool> {
    let body = &reply.body;
    let at_once = match reply.delivery {
        Delivery::HangUp => return Ok(false),
        Delivery::Whole => body.len(),
        Delivery::Cut(bytes) | Delivery::Stall(bytes) => bytes.min(body.len()),
        Delivery::Trickle(_) => 0,
    };
    let headers: String = reply.headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
    let head = format!("HTTP/1.1 {} Reply\r\ncontent-length: {}\r\n{headers}\r\n", reply.status, body.len());
    stream.write_all(&[head.as_bytes(), &body[..at_once]].concat())?;
    stream.flush()?;
    match reply.delivery {
        Delivery::Stall(_) => drop(io::copy(stream, &mut io::sink())?),
        Delivery::Trickle(pause) => {
            for byte in body {
                sleep(pause);
                stream.write_all(&[*byte])?;
                stream.flush()?;
            }
        }
        _ => {}
    }
    Ok(matches!(reply.delivery, Delivery::Whole | Delivery::Trickle(_)))
}
