use std::io::Write;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::{Duration, Instant};

use bydawn_core::{ErrorKind, Stop};
use flate2::write::GzEncoder;

use super::*;

#[test]
fn failures_are_classified_sent_once_and_show_no_secret() {
    use ErrorKind::*;
    let statuses = [(401, Lasting), (403, Lasting), (404, Lasting), (408, Passing), (429, Throttled), (503, Passing)];
    let broken = [Reply::hang_up(), ok().cut_at(2), ok().header("content-encoding", "gzip")];
    let cases = statuses.map(|(status, kind)| (Reply::status(status), kind));
    for (reply, kind) in cases.into_iter().chain(broken.map(|reply| (reply, Passing))) {
        let server = Server::scripted([ok(), reply]);
        let (client, cx) = (client(&server, ""), cx());
        let post = Request::post(url(&server)).body("text/plain", b"x".as_slice());
        send(&client, &cx, &post).unwrap();
        let error = send(&client, &cx, &post).unwrap_err();
        assert_eq!((error.kind(), server.requests().len(), cx.meter.calls.load(SeqCst)), (kind, 2, 2), "{error}");
        assert!(error.message().contains("127.0.0.1") && !error.to_string().contains("s3cret"), "{error}");
    }
}

#[test]
fn retry_after_is_read_as_seconds_or_a_date() {
    let wait = |text: &str| {
        let server = Server::scripted([Reply::status(429).header("retry-after", text)]);
        get(&client(&server, ""), &server).unwrap_err().retry_after().map(|wait| wait.as_secs())
    };
    assert_eq!(
        [wait("7"), wait("Sun, 06 Nov 1994 08:49:37 GMT"), wait("-1"), wait("soon")],
        [Some(7), Some(0), None, None]
    );
    assert!(wait("Fri, 01 Jan 2100 00:00:00 GMT") > Some(86_400));
}

#[test]
fn a_retry_after_date_is_read_by_the_servers_clock() {
    let reply = Reply::status(429).header("date", "Fri, 01 Jan 2100 00:00:00 GMT");
    let server = Server::scripted([reply.header("retry-after", "Fri, 01 Jan 2100 00:00:07 GMT")]);
    assert_eq!(get(&client(&server, ""), &server).unwrap_err().retry_after(), Some(Duration::from_secs(7)));
}

#[test]
fn a_reply_that_stalls_or_trickles_times_out() {
    let endless = Reply::new(200, "text/plain", vec![b'x'; 999]).trickle(Duration::from_millis(20));
    for reply in [ok().stall_at(1), endless] {
        let server = Server::scripted([reply]);
        for request in [Request::get(url(&server)), Request::get(url(&server)).interruptible()] {
            let error = send(&client(&server, "timeout = '250ms'"), &cx(), &request).unwrap_err();
            assert!(error.kind() == ErrorKind::Passing && error.to_string().contains("raise `timeout`"), "{error}");
        }
    }
}

#[test]
fn the_deadline_cuts_a_long_time_out() {
    let server = Server::scripted([ok().stall_at(1)]);
    let cx = Context { stop: Stop::new(Some(Instant::now()), Arc::default()), ..cx() };
    let error = send(&client(&server, "timeout = '1h'"), &cx, &Request::get(url(&server))).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Passing);
}

#[test]
fn a_signal_abandons_a_read_but_not_a_write() {
    let signal = Arc::new(AtomicBool::new(false));
    let raised = signal.clone();
    let server = Server::start(move |_| {
        raised.store(true, SeqCst);
        ok().after(Duration::from_millis(300))
    });
    let (client, cx) = (client(&server, ""), Context { stop: Stop::new(None, signal), ..cx() });
    let error = send(&client, &cx, &Request::get(url(&server)).interruptible()).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Stopped);
    assert_eq!(send(&client, &cx, &Request::post(url(&server))).unwrap(), "hello");
}

#[test]
fn gzip_is_unpacked_and_held_to_the_limit() {
    let packed = |size| {
        let mut encoder = GzEncoder::new(Vec::new(), Default::default());
        encoder.write_all(&vec![b'a'; size]).unwrap();
        Reply::new(200, "text/plain", encoder.finish().unwrap()).header("content-encoding", "gzip")
    };
    let server = Server::scripted([packed(1000), packed(1001)]);
    let client = client(&server, "");
    assert_eq!(get(&client, &server).unwrap(), "a".repeat(1000));
    assert!(get(&client, &server).unwrap_err().message().ends_with("larger than 1000B"));
    assert_eq!(server.requests()[0].header("accept-encoding"), Some("gzip"));
}

#[test]
fn a_call_over_the_rate_limit_waits_for_its_turn() {
    let server = Server::scripted([ok()]);
    let client = client(&server, "rate_limit = { calls = 2, per = '1h' }");
    get(&client, &server).unwrap();
    let cx = Context { stop: Stop::default().within(Some(Duration::from_millis(100))), ..cx() };
    assert_eq!(send(&client, &cx, &Request::get(url(&server))).unwrap_err().kind(), ErrorKind::Stopped);
    assert_eq!(server.requests().len(), 1);
}

#[test]
fn a_lease_that_is_lost_during_the_wait_for_a_turn_stops_the_call() {
    #[derive(Debug)]
    struct LostAt(Instant);

    impl bydawn_core::Lease for LostAt {
        fn key(&self) -> i64 {
            0
        }

        fn confirm(&self) -> bydawn_core::Result<()> {
            if Instant::now() < self.0 { Ok(()) } else { Err(bydawn_core::Error::locked("job")) }
        }

        fn check(&self) -> bydawn_core::Result<()> {
            Ok(())
        }
    }

    let server = Server::scripted([ok()]);
    let client = client(&server, "rate_limit = { calls = 1, per = '1s' }");
    let lease = Arc::new(LostAt(Instant::now() + Duration::from_millis(900)));
    get(&client, &server).unwrap();
    let cx = Context { lease: Some(lease), ..cx() };
    assert_eq!(send(&client, &cx, &Request::get(url(&server))).unwrap_err().kind(), ErrorKind::Locked);
    assert_eq!(server.requests().len(), 1);
}

#[test]
fn a_proxy_gets_its_own_password_and_tunnels_the_call() {
    // After CONNECT, this proxy plays the service too.
    let proxy = Server::scripted([Reply::status(200), ok(), Reply::status(407)]);
    let service = Server::scripted([Reply::status(500)]);
    let settings = format!("proxy = '{}'", proxy.url("").replace("//", "//me:p%40ss@"));
    assert_eq!(get(&client(&service, &settings), &service).unwrap(), "hello");
    let sent = proxy.requests();
    assert_eq!(
        (sent[0].method.as_str(), sent[0].header("proxy-authorization")),
        ("CONNECT", Some("Basic bWU6cEBzcw=="))
    );
    assert_eq!(sent[1].header("proxy-authorization"), None);
    assert_eq!(get(&client(&service, &settings), &service).unwrap_err().kind(), ErrorKind::Lasting);
}

#[test]
fn all_mistakes_are_found_at_once() {
    let settings = r#"
        timeout = "0s"
        ca = "absent.pem"
        proxy = "socks5://127.0.0.1:1"
        headers = { "X-Key" = "a\nb" }
        auth = { type = "client_credentials", token_url = "login", client_id = "a", client_secret = "b" }"#;
    let mistakes = load("http://127.0.0.1", settings, Path::new(".")).err().unwrap();
    let paths: Vec<_> = mistakes.found().iter().map(|mistake| mistake.path.join(".")).collect();
    assert_eq!(paths, ["timeout", "ca", "proxy", "headers.X-Key", "auth.token_url"]);
}
