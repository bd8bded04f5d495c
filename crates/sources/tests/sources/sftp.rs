use std::fs;
use std::process::Command;
use std::rc::Rc;

use bydawn_core::ErrorKind::{Lasting, Passing};
use bydawn_testkit::sshd::Sshd;

use super::changes::{Feed, takes_each_file_once, takes_missed_nights_in_order};
use super::files::{fetches_a_changing_file_again, gzip};
use super::resume::resumes_only_while_its_files_stand;
use super::support::{Job, assert_fails, cx};

fn remote(sshd: &Sshd, name: &str, more: &str) -> Job {
    let mut job = Job::new("");
    let (url, known_hosts, key) = (sshd.url(&job.path(name)), sshd.known_hosts(), sshd.identity());
    job.source = format!(
        "type = 'sftp'\nurl = '{url}'\nknown_hosts = {known_hosts:?}\n{more}\n[auth]\ntype = 'key'\nprivate_key = {key:?}\n"
    );
    job
}

fn with_a_file(sshd: &Sshd, more: &str) -> Job {
    let job = remote(sshd, "p.csv", more);
    job.write_ids("p.csv", "1", 0);
    job
}

#[test]
#[ignore = "needs OpenSSH"]
fn sftp_resumes() {
    resumes_only_while_its_files_stand(&remote(&Sshd::start(), "?.csv", ""));
}

#[test]
#[ignore = "needs OpenSSH"]
fn a_dated_packed_file_is_read_once_its_marker_is_there() {
    let sshd = Sshd::start();
    let job = remote(&sshd, "my files/{{night:yyyyMMdd}}.csv.gz", "ready = { marker = 'done', give_up_after = '0s' }");
    assert_fails(job.read(), Lasting, "there is no file sftp://");
    job.write("my files/20270110.csv.gz", gzip("id\n1\n"));
    assert_fails(job.read(), Lasting, "done is missing");
    job.write("my files/done", "");
    assert_eq!(job.read().unwrap(), "1");
    assert_eq!(job.start().source.check(&cx()).unwrap(), "found 20270110.csv.gz");
}

#[test]
#[ignore = "needs OpenSSH"]
fn a_change_within_the_same_second_is_noticed() {
    let sshd = Sshd::start();
    fetches_a_changing_file_again(&remote(&sshd, "p.csv", ""));
}

#[test]
#[ignore = "needs OpenSSH"]
fn a_cut_connection_is_not_the_end_of_the_file() {
    let sshd = Rc::new(Sshd::start());
    let job = remote(&sshd, "p.csv", "");
    let ids = (0..6000).map(|id| format!("{id:01000}")).collect::<Vec<_>>().join(" ");
    job.write_ids("p.csv", &ids, 0);
    let (mut reading, server) = (job.start(), sshd.clone());
    reading.spool.midway = Some(Box::new(move || server.cut_connections()));
    assert_fails(reading.step(), Passing, "the connection failed");
    assert!(reading.finish().unwrap() == ids);
}

#[test]
#[ignore = "needs OpenSSH"]
fn an_unknown_host_is_refused_with_the_line_that_trusts_it() {
    let sshd = Sshd::start();
    let job = with_a_file(&sshd, "ready = { give_up_after = '1h' }");
    fs::write(sshd.known_hosts(), "").unwrap();
    let error = assert_fails(job.read(), Lasting, &format!("{} is not known", sshd.fingerprint("ed25519")));
    fs::write(sshd.known_hosts(), error.hint().unwrap().rsplit(": ").next().unwrap()).unwrap();
    assert_eq!(job.read().unwrap(), "1");
}

#[test]
#[ignore = "needs OpenSSH"]
fn known_hosts_is_read_as_openssh_reads_it() {
    let sshd = Sshd::start();
    let (job, line) = (with_a_file(&sshd, ""), sshd.known_hosts_line("ecdsa"));
    let read_with = |lines: &str| fs::write(sshd.known_hosts(), lines).map(|()| job.read()).unwrap();
    assert_eq!(
        read_with(&format!("# note\r\nbroken line here\r\n{}", line.replace("127.0.0.1", "127.*"))).unwrap(),
        "1"
    );
    assert_fails(read_with(&format!("{line}@revoked * {}", line.split_once(' ').unwrap().1)), Lasting, "is revoked");
    let other = fs::read_to_string(sshd.identity().with_extension("pub")).unwrap();
    assert_fails(read_with(&format!("* {other}")), Lasting, "is not the trusted one");

    fs::write(sshd.known_hosts(), line).unwrap();
    Command::new("ssh-keygen").arg("-Hf").arg(sshd.known_hosts()).output().unwrap();
    assert!(fs::read_to_string(sshd.known_hosts()).unwrap().starts_with("|1|"));
    assert_eq!(job.read().unwrap(), "1");
}

#[test]
#[ignore = "needs OpenSSH"]
fn a_fingerprint_of_any_of_the_servers_keys_is_enough() {
    let sshd = Sshd::start();
    fs::remove_file(sshd.known_hosts()).unwrap();
    let pinned = |fingerprint: String| with_a_file(&sshd, &format!("fingerprint = '{fingerprint}'")).read();
    assert_eq!(pinned(sshd.fingerprint("ecdsa")).unwrap(), "1");
    assert_fails(pinned(format!("SHA256:{}", "A".repeat(43))), Lasting, "is not the trusted one");
}

#[test]
#[ignore = "needs OpenSSH"]
fn keys_of_each_kind_log_in_and_a_refusal_is_lasting() {
    let sshd = Sshd::start();
    let read_with = |key: &str, passphrase: &str| {
        let mut job = with_a_file(&sshd, "");
        job.source = format!("{}private_key = {key:?}\n{passphrase}", job.source.split("private_key").next().unwrap());
        job.read()
    };
    let rsa = sshd.authorize("rsa", &["-t", "rsa", "-b", "2048", "-m", "PEM", "-N", ""]);
    assert_eq!(read_with(&fs::read_to_string(rsa).unwrap(), "").unwrap(), "1");
    let locked = sshd.authorize("locked", &["-t", "ecdsa", "-a", "1", "-N", "open sesame"]);
    assert_eq!(read_with(locked.to_str().unwrap(), "passphrase = 'open sesame'").unwrap(), "1");
    assert_fails(read_with(locked.to_str().unwrap(), "passphrase = 'wrong'"), Lasting, "`auth.passphrase`");
    let stranger = sshd.generate("stranger", &["-t", "ed25519", "-N", ""]);
    assert_fails(read_with(stranger.to_str().unwrap(), ""), Lasting, "refused the login");
}

#[test]
#[ignore = "needs OpenSSH"]
fn a_feed_of_changes_misses_no_file() {
    let sshd = Sshd::start();
    takes_each_file_once(Feed::new(remote(&sshd, "in/*.csv", "")));
    takes_missed_nights_in_order(Feed::new(remote(&sshd, "{{night}}.csv", "")));
}

#[test]
#[ignore = "needs OpenSSH"]
fn taken_files_are_not_downloaded_again_and_a_touched_one_only_once() {
    let sshd = Sshd::start();
    let mut feed = Feed::new(remote(&sshd, "*.csv", "allow_empty = true"));
    let calls_of_an_empty_night = |feed: &Feed, day| {
        let mut reading = feed.start(day);
        assert_eq!(reading.finish().unwrap(), "");
        reading.cx.meter.calls.load(std::sync::atomic::Ordering::Relaxed)
    };
    feed.job.write_ids("a.csv", "1", 0);
    feed.job.write_ids("b.csv", "2", 0);
    assert_eq!(feed.night(1).unwrap(), "1 2");
    let listing_and_two_stats = calls_of_an_empty_night(&feed, 2);
    feed.job.write_ids("a.csv", "1", 5);
    assert_eq!(calls_of_an_empty_night(&feed, 2), listing_and_two_stats + 1);
    feed.job.write_ids("c.csv", "3", 5);
    assert_eq!(feed.night(2).unwrap(), "3");
    fs::remove_file(feed.job.path("c.csv")).unwrap();
    assert_eq!(calls_of_an_empty_night(&feed, 3), listing_and_two_stats);
}

#[test]
#[ignore = "needs OpenSSH"]
fn current_algorithms_need_no_setting_and_old_ones_name_theirs() {
    let sshd = Sshd::start();
    for offered in [
        "KexAlgorithms ecdh-sha2-nistp256",
        "KexAlgorithms ecdh-sha2-nistp384",
        "KexAlgorithms ecdh-sha2-nistp521",
        "KexAlgorithms diffie-hellman-group16-sha512",
        "KexAlgorithms diffie-hellman-group-exchange-sha256",
        "Ciphers aes128-gcm@openssh.com",
        "Ciphers aes256-gcm@openssh.com\nMACs hmac-sha1",
    ] {
        sshd.configure(offered);
        assert_eq!(with_a_file(&sshd, "").read().expect(offered), "1");
    }
    for offered in
        ["KexAlgorithms diffie-hellman-group14-sha1", "Ciphers aes128-cbc", "Ciphers aes256-ctr\nMACs hmac-sha1"]
    {
        sshd.configure(offered);
        let error = assert_fails(with_a_file(&sshd, "").read(), Lasting, "`legacy_algorithms = true`");
        assert!(error.message().ends_with(offered.rsplit(' ').next().unwrap()), "{error}");
        assert_eq!(with_a_file(&sshd, "legacy_algorithms = true").read().expect(offered), "1");
    }
}

#[test]
#[ignore = "needs OpenSSH"]
fn an_rsa_key_logs_in_under_whichever_name_the_server_takes() {
    let sshd = Sshd::start();
    let key = sshd.authorize("rsa", &["-t", "rsa", "-b", "2048", "-N", ""]);
    let mut job = with_a_file(&sshd, "");
    job.source = job.source.replace(sshd.identity().to_str().unwrap(), key.to_str().unwrap());
    for name in ["rsa-sha2-512", "rsa-sha2-256", "ssh-rsa"] {
        sshd.configure(&format!("PubkeyAcceptedAlgorithms {name}"));
        assert_eq!(job.read().expect(name), "1");
    }
}

#[test]
#[ignore = "needs OpenSSH"]
fn a_server_that_wants_a_password_after_the_key_says_so() {
    let sshd = Sshd::start();
    sshd.configure("AuthenticationMethods publickey,password");
    assert_fails(with_a_file(&sshd, "").read(), Lasting, "now wants password");
}
