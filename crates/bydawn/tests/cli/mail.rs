//! Mail, against a real SMTP server.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use bydawn_testkit::http::{Authority, Reply, Server};
use serde_json::{Value, json};

use crate::messages::{ITEMS, items};
use crate::site::Site;

pub struct MailServer {
    process: Child,
    lines: Receiver<String>,
    /// A `[[notify]]` section that reaches it.
    pub section: String,
}

impl MailServer {
    pub fn start(site: &Site, security: &str) -> Self {
        let authority = Authority::new("mail");
        let (certificate, key) = authority.issue_pem("127.0.0.1");
        site.write("mail.pem", certificate + &key);
        site.write("ca.pem", authority.pem());
        Self::with_the_sites_certificate(site, security)
    }

    /// The server has the certificate and key in `mail.pem`, and the job trusts `ca.pem`.
    fn with_the_sites_certificate(site: &Site, security: &str) -> Self {
        let mut command = Command::new(std::env::var("BYDAWN_TEST_PYTHON").unwrap_or("python3".into()));
        command.args(["-W", "ignore", "-c", include_str!("smtp_server.py"), security]).arg(site.path("mail.pem"));
        let mut process = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let ((sender, lines), output) = (channel(), BufReader::new(process.stdout.take().unwrap()));
        std::thread::spawn(move || output.lines().map_while(Result::ok).try_for_each(|line| sender.send(line)));
        let port = lines.recv().expect("aiosmtpd did not start");
        let section = format!(
            "[[notify]]\ntype = 'email'\nhost = '127.0.0.1'\nport = {port}\ntls = '{security}'\nca = 'ca.pem'\n\
             user = 'sync'\npassword = 'mail-password'\nfrom = 'Sync <sync@example.com>'\nto = ['ops@example.com']\n"
        );
        Self { process, lines, section }
    }

    pub fn next(&self) -> Value {
        serde_json::from_str(&self.lines.recv_timeout(Duration::from_secs(60)).expect("no mail came")).unwrap()
    }
}

impl Drop for MailServer {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

#[track_caller]
pub fn assert_has(mail: &Value, part: &str, text: &str) {
    assert!(mail[part].as_str().is_some_and(|it| it.contains(text)), "no {text:?} in {part} of {mail:#}");
}

#[test]
#[ignore = "needs Python with tests/requirements.txt, named by BYDAWN_TEST_PYTHON"]
fn a_mail_carries_the_errors_and_escalations_go_to_their_own_recipients() {
    let site = items("");
    let server = MailServer::start(&site, "starttls");
    let more = "escalate_to = ['owner@example.com']\n[alerts]\nescalate_after = 2\n";
    site.write("job.toml", format!("console_url = 'https://sync.example.com/'\n{ITEMS}{}{more}", server.section));
    site.write("items.csv", "id,count\n1,1\n2,2\nsüß,x\n");
    site.night(1, "").exits(0);
    let mail = server.next();
    assert_eq!(mail["subject"], "[bydawn] items, night of 2027-01-01: Complete, with 1 record to mend");
    assert_has(&mail, "text/plain", "3 read: 2 created, 1 invalid");
    assert_has(&mail, "text/html", "href=\"https://sync.example.com/jobs/items/runs/1\"");
    assert_has(&mail, "text/csv", "süß");
    assert_has(&mail, "text/plain", r#"süß: count: "x" is not"#);
    assert_has(&mail, "text/plain", "See what is wrong: https://sync.example.com/jobs/items/errors");
    assert!(!mail["text/plain"].as_str().unwrap().contains("bydawn errors"), "{mail:#}");

    site.write("items.csv", "id,count\n1,1\n2,2\nsüß,x\nnew,y\n");
    site.night(2, "").exits(3);
    let mut mails = [server.next(), server.next()];
    mails.sort_by_key(|mail| mail["to"].to_string());
    let rows =
        mails.each_ref().map(|mail| (mail["to"][0].as_str(), mail["text/csv"].as_str().unwrap().lines().count()));
    assert_eq!(rows, [(Some("ops@example.com"), 3), (Some("owner@example.com"), 2)]);
}

#[test]
#[ignore = "needs Python with tests/requirements.txt, named by BYDAWN_TEST_PYTHON"]
fn mail_goes_only_to_a_server_that_is_secure_and_trusted() {
    let site = items("");
    let (secure, plain) = {
        let plain = MailServer::start(&site, "none");
        (MailServer::start(&site, "implicit"), plain)
    };
    let test = |section: String| {
        site.write("job.toml", format!("{ITEMS}{section}"));
        site.bydawn("notify job.toml --test")
    };
    test(secure.section.clone()).exits(0).says("email: sent");
    assert_has(&secure.next(), "subject", "Test message");
    test(secure.section.replace("ca = 'ca.pem'", "")).exits(1).says("certificate");
    test(secure.section.replace("mail-password", "wrong-password")).exits(1).says("535");
    test(plain.section.replace("'none'", "'starttls'")).exits(1).says("STARTTLS");
    test(plain.section.clone()).exits(2).says("never sent without TLS");
}

#[test]
#[ignore = "needs Python with tests/requirements.txt, named by BYDAWN_TEST_PYTHON"]
fn a_mail_holds_no_column_that_the_job_does_not_read() {
    let site = Site::empty();
    let mails = MailServer::start(&site, "starttls");
    site.write("job.toml", format!("format = {{ multiline = false }}\n{ITEMS}{}", mails.section));
    site.write("items.csv", "id,count,salary\n1,1,unread\n2,dear,unread\n3,3,unread,unread\n\"4,4,unread\n");
    site.night(1, "").counts("created 1, invalid 3");
    let mail = mails.next();
    assert_has(&mail, "text/csv", "dear");
    assert!(!mail.to_string().contains("unread"), "{mail}");
    site.bydawn("errors job.toml --format csv").says("unread");
}

#[test]
#[ignore = "needs Python with tests/requirements.txt, named by BYDAWN_TEST_PYTHON"]
fn a_closed_mailbox_is_named_and_costs_the_others_nothing() {
    let site = items("");
    let server = MailServer::start(&site, "starttls");
    let section = server.section.replace("['ops@", "['closed@example.com', 'ops@");
    site.write("job.toml", format!("{ITEMS}{section}"));
    site.night(1, "").exits(0).says("not to closed@example.com").says("User unknown");
    assert_eq!(server.next()["to"], json!(["ops@example.com"]));
    site.bydawn("notify job.toml").exits(0).says("No message is waiting");
    site.replace("job.toml", "'ops@", "'closed-too@");
    site.night(2, "").exits(0).says("kept for later").says("closed-too@example.com");
}

#[test]
#[ignore = "needs Python with tests/requirements.txt, named by BYDAWN_TEST_PYTHON"]
fn a_mail_logs_in_with_a_token_and_waits_while_none_is_issued() {
    let site = items("");
    let server = MailServer::start(&site, "starttls");
    let refusal =
        Reply::json(401, &json!({ "error": "invalid_client", "error_description": "The secret has expired" }));
    let issuer = Server::scripted([refusal, Reply::json(200, &json!({ "access_token": "mail-token" }))]);
    let auth = format!(
        "auth = {{ type = 'client_credentials', token_url = '{}', client_id = 'app', client_secret = 'app-secret' }}",
        issuer.url("/token")
    );
    site.write("job.toml", format!("{ITEMS}{}", server.section.replace("password = 'mail-password'", &auth)));
    site.night(1, "").exits(0).says("kept for later").says("The secret has expired");
    site.bydawn("notify job.toml").exits(0);
    assert_has(&server.next(), "subject", "Complete");
    site.replace("job.toml", &issuer.url(""), "http://login.example.com");
    site.bydawn("check job.toml").exits(2).says("unencrypted");
}

#[test]
#[ignore = "needs OpenSSL, and Python with tests/requirements.txt, named by BYDAWN_TEST_PYTHON"]
fn a_self_signed_certificate_is_trusted_as_its_own_ca_and_for_its_own_name() {
    let site = items("");
    let request =
        "req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -subj /CN=localhost -keyout key -out ca.pem";
    assert!(
        Command::new("openssl").args(request.split(' ')).current_dir(site.path("")).output().unwrap().status.success()
    );
    site.write("mail.pem", ["ca.pem", "key"].map(|name| std::fs::read(site.path(name)).unwrap()).concat());
    for security in ["starttls", "implicit"] {
        let server = MailServer::with_the_sites_certificate(&site, security);
        let test = |section: &str| {
            site.write("job.toml", format!("{ITEMS}{section}"));
            site.bydawn("notify job.toml --test")
        };
        let by_name = server.section.replace("127.0.0.1", "localhost");
        test(&server.section).exits(1).says("not valid for name");
        test(&by_name.replace("ca = 'ca.pem'", "")).exits(1).says("invalid peer certificate");
        test(&by_name).exits(0).says("email: sent");
    }
}
