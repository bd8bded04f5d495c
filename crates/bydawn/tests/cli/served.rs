//! A site under `serve`, and requests to its console.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::time::{Duration, Instant};

use crate::site::{Running, Site};

const TOKEN: &str = "the-token-of-the-tests";

pub struct Served {
    server: Running,
    /// Host and port.
    pub address: String,
}

impl Served {
    pub fn start(site: &Site, options: &str) -> Self {
        let mut command = site.command(&format!("serve . --listen 127.0.0.1:0 {options}"));
        command.env("BYDAWN_TOKEN", TOKEN);
        let mut server = Running::start(command);
        let mut log = BufReader::new(server.child().stderr.take().unwrap()).lines().map_while(Result::ok);
        let address = log.find_map(|line| Some(line.split_once(" at http://")?.1.to_owned())).expect("it serves");
        std::thread::spawn(|| log.for_each(|line| eprintln!("{line}")));
        Self { server, address }
    }

    fn send(&self, method: &str, path: &str, form: &str) -> String {
        let mut stream = TcpStream::connect(&self.address).unwrap();
        let head = format!("Host: localhost\r\nAuthorization: Bearer {TOKEN}\r\nContent-Length: {}", form.len());
        stream.write_all(format!("{method} {path} HTTP/1.0\r\n{head}\r\n\r\n{form}").as_bytes()).unwrap();
        let mut reply = String::new();
        stream.read_to_string(&mut reply).unwrap();
        reply
    }

    #[track_caller]
    pub fn post(&self, path: &str, form: &str) {
        let reply = self.send("POST", path, form);
        assert!(reply.starts_with("HTTP/1.0 303"), "{reply}");
    }

    /// Waits until the page has all of these texts.
    #[track_caller]
    pub fn shows(&self, path: &str, texts: &[&str]) {
        let began = Instant::now();
        loop {
            let page = self.send("GET", path, "");
            if texts.iter().all(|text| page.contains(text)) {
                return;
            }
            assert!(began.elapsed() < Duration::from_secs(60), "not all of {texts:?} in {page}");
            std::thread::sleep(Duration::from_millis(100));
        }
    }

    pub fn shut_down(mut self) {
        self.server.signal("TERM");
        self.server.finish().exits(0);
    }
}
