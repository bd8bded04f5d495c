//! The way to a real OpenSSH server breaks in mid-run.

use std::io::{self, Read};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::mpsc::{Sender, channel};
use std::thread;

use bydawn_testkit::sshd::Sshd;

use crate::site::Site;

/// What happens to a connection once the server has sent so many bytes.
#[derive(Clone, Copy)]
enum Break {
    Cut(u64),
    Silence(u64),
}

/// Relays connections to a port. Each takes one of the breaks that have been sent, if any is left.
fn proxy(to: u16) -> (u16, Sender<Break>) {
    let (listener, (breaks, planned)) = (TcpListener::bind("127.0.0.1:0").unwrap(), channel());
    let port = listener.local_addr().unwrap().port();
    thread::spawn(move || -> io::Result<()> {
        for client in listener.incoming() {
            let (client, server) = (client?, TcpStream::connect(("127.0.0.1", to))?);
            let (mut from, mut onward) = (client.try_clone()?, server.try_clone()?);
            thread::spawn(move || (io::copy(&mut from, &mut onward), onward.shutdown(Shutdown::Both)));
            let fate = planned.try_recv().unwrap_or(Break::Cut(u64::MAX));
            thread::spawn(move || {
                let (Break::Cut(bytes) | Break::Silence(bytes)) = fate;
                io::copy(&mut (&server).take(bytes), &mut &client)?;
                if let Break::Silence(_) = fate {
                    io::copy(&mut &server, &mut io::sink())?;
                }
                client.shutdown(Shutdown::Both)
            });
        }
        Ok(())
    });
    (port, breaks)
}

/// Two files of 100 KB, in which every name begins with `edition`.
fn publish(site: &Site, edition: char) {
    for file in 0..2 {
        let rows: String = (0..100).map(|n| format!("{file}-{n},{edition}{}\n", "x".repeat(1000))).collect();
        site.write(&format!("outbox/{file}.csv"), format!("id,name\n{rows}"));
        // A file that has just been written would be read twice.
        let written = std::fs::File::open(site.path(&format!("outbox/{file}.csv"))).unwrap();
        written.set_modified(std::time::UNIX_EPOCH).unwrap();
    }
}

/// After a first night, and with the next edition published.
fn behind_a_proxy(sshd: &Sshd) -> (Site, Sender<Break>) {
    let (site, (port, breaks), key) = (Site::empty(), proxy(sshd.port()), sshd.identity());
    let divert = |text: String| text.replacen(&format!(":{}", sshd.port()), &format!(":{port}"), 1);
    let url = divert(sshd.url(&site.path("outbox/*.csv")));
    site.write("known_hosts", divert(sshd.known_hosts_line("ed25519")));
    site.write(
        "job.toml",
        format!(
            "item = {{ key = 'id' }}\nfields = {{ id = {{}}, name = {{}} }}\n\
             [source]\ntype = 'sftp'\nurl = '{url}'\nknown_hosts = 'known_hosts'\n\
             auth = {{ type = 'key', private_key = {key:?} }}\nretry = {{ attempts = 1, backoff = '1ms' }}\n\
             [target]\ntype = 'sql'\nurl = 'sqlite:shop.db'\n[[target.write]]\nto = 'rows'\ncreate = true\n\
             deactivate = {{ field = 'active', active = true, inactive = false, at_most = '100%' }}\n"
        ),
    );
    publish(&site, 'a');
    site.night(1, "").exits(0).counts("created 200");
    publish(&site, 'b');
    (site, breaks)
}

fn editions(site: &Site) -> Vec<String> {
    site.sql("SELECT substr(name, 1, 1), count(*) FROM rows WHERE active AND length(name) = 1001 GROUP BY 1")
}

#[test]
#[ignore = "needs OpenSSH"]
fn a_cut_past_the_retries_fails_the_run_and_the_next_goes_on() {
    let sshd = Sshd::start();
    let (site, breaks) = behind_a_proxy(&sshd);
    for (bytes, place) in [(500, "sftp://"), (50_000, "0.csv"), (150_000, "1.csv")] {
        breaks.send(Break::Cut(bytes)).unwrap();
        site.night(2, "").exits(1).says(place).says("connection");
        // A file that came whole may have been delivered.
        let left = editions(&site);
        assert!(left == ["a|200"] || (place == "1.csv" && left == ["a|100", "b|100"]), "{left:?}");
    }
    site.night(2, "").exits(0).counts("updated 200");
    assert_eq!(editions(&site), ["b|200"]);
}

#[test]
#[ignore = "needs OpenSSH"]
fn a_link_that_is_cut_or_falls_silent_is_made_again() {
    let sshd = Sshd::start();
    let (site, breaks) = behind_a_proxy(&sshd);
    site.replace("job.toml", "retry = { attempts = 1,", "timeout = '3s'\nretry = { attempts = 9,");
    [Break::Cut(500), Break::Silence(50_000), Break::Cut(150_000)].into_iter().for_each(|it| breaks.send(it).unwrap());
    let outcome = site.night(2, "").exits(0).counts("updated 200").says("did not answer");
    assert!(outcome.json()["retries"].as_u64() >= Some(3), "{outcome}");
    assert_eq!(editions(&site), ["b|200"]);
}
