//! Certificates as OpenSSL's own commands make them. `curl` and `psql` judge each too, and must agree with bydawn.
#![cfg(unix)]

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use bydawn_core::settings::Mistakes;
use bydawn_core::{Context, Result, StopGrace};
use bydawn_net::http::{HttpSettings, Request, Url};
use bydawn_net::postgres::Address;
use bydawn_testkit::http::{Reply, Server, server_from_files};
use bydawn_testkit::postgres::Postgres;
use tempfile::TempDir;

/// `own NAME CN OPTIONS…` makes a self-signed certificate, and `by ISSUER NAME CN EXTENSION…` one that ISSUER signs.
/// The server shows `server.crt`, and the client trusts `root.crt`.
const FUNCTIONS: &str = r#"
    set -e
    KEY='ec -pkeyopt ec_paramgen_curve:prime256v1'
    HOST=subjectAltName=DNS:localhost
    CA=basicConstraints=critical,CA:TRUE
    own() { n=$1 cn=$2; shift 2; $AT openssl req -x509 -text -nodes -newkey $KEY -subj "/CN=$cn" -keyout $n.key -out $n.crt "$@"; }
    by() {
        issuer=$1 n=$2 cn=$3; shift 3; printf '%s\n' "$@" > extensions
        openssl req -new -nodes -newkey $KEY -subj "/CN=$cn" -keyout $n.key -out request
        $AT openssl x509 -req -in request -CA $issuer.crt -CAkey $issuer.key -out $n.crt ${1:+-extfile extensions} $SIGN
    }
    old() { AT='faketime -f -100d' "$@"; AT=; }
    pin() { cp server.crt root.crt; }
    send() { for n in "$@"; do cat $n.crt >> server.crt; done; }
    own root root
"#;

/// Each makes certificates that both programs take for the host `localhost`.
const TAKEN: [&str; 11] = [
    "by root server other $HOST",
    "by root server localhost",
    "KEY=rsa:2048; own root root; by root server localhost",
    "by root server localhost basicConstraints=CA:FALSE",
    "by root server other $HOST $CA",
    "by root middle middle $CA; by middle server localhost; send middle",
    "by root a a $CA; by a b b $CA,pathlen:0; by b server localhost; send b a",
    "own server localhost; pin",
    "own server other -addext $HOST; pin",
    "own server LocalHost; cat server.crt >> root.crt",
    "own another another; by root server localhost; cat root.crt >> another.crt; mv another.crt root.crt",
];

const REFUSED: [&str; 20] = [
    "own server localhost",
    "own server localhost; own root localhost",
    "own server other; pin",
    "old own server localhost; pin",
    "own server localhost -addext extendedKeyUsage=clientAuth; pin",
    "by root server other",
    "by root server localhost subjectAltName=DNS:other",
    "by root server localhost; own root root",
    "old by root server localhost",
    "SIGN=-sha1; by root server localhost",
    "old own root root; by root server localhost",
    "old own root root; by root server localhost $HOST",
    "by root server localhost $HOST keyUsage=cRLSign",
    "by root server localhost 1.2.3.4=critical,ASN1:NULL",
    "by root middle middle $CA; by middle server localhost",
    "by root middle middle; by middle server localhost; send middle",
    "by root middle middle basicConstraints=CA:FALSE; by middle server localhost; send middle",
    "by root middle middle $CA keyUsage=digitalSignature; by middle server localhost $HOST; send middle",
    "by root a a $CA,pathlen:0; by a b b $CA; by b server localhost; send b a",
    "by root middle middle $CA 'nameConstraints=permitted;DNS:example.com'; by middle server localhost $HOST $CA; send middle",
];

fn make(commands: &str) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    let script = format!("{FUNCTIONS}\n{commands}");
    let output = Command::new("bash").args(["-c", &script]).current_dir(&folder).output().unwrap();
    assert!(output.status.success(), "{commands}: {}", String::from_utf8_lossy(&output.stderr));
    folder
}

fn cases() -> impl Iterator<Item = (&'static str, bool)> {
    TAKEN.map(|commands| (commands, true)).into_iter().chain(REFUSED.map(|commands| (commands, false)))
}

fn succeeds(program: &str, arguments: &[&str], folder: &Path) -> bool {
    Command::new(program).args(arguments).current_dir(folder).output().unwrap().status.success()
}

fn get(url: &Url, folder: &Path) -> Result<()> {
    let settings: HttpSettings = toml::from_str("ca = 'root.crt'").unwrap();
    let client = settings.load(Some(url), None, folder, &mut Mistakes::default()).unwrap();
    client.send(&Context::new(jiff::civil::date(2027, 1, 10)), &Request::get(url.clone())).map(drop)
}

fn https(folder: &Path, key: &str, version: &'static rustls::SupportedProtocolVersion) -> (Server, Url) {
    let config = server_from_files(&folder.join("server.crt"), &folder.join(key), version);
    let server = Server::start_tls(config, |_| Reply::status(200));
    let url = server.url("/").replace("127.0.0.1", "localhost").parse().unwrap();
    (server, url)
}

fn connect(url: &str, folder: &Path) -> Result<()> {
    let address = Address::parse(url.strip_prefix("postgres://").unwrap(), None, folder).unwrap();
    address.connect(Duration::from_secs(30), StopGrace::default()).map(drop)
}

#[test]
#[ignore = "needs OpenSSL, faketime and curl"]
fn https_agrees_with_curl() {
    let only_curl =
        [("by root server localhost; pin", true), ("by root server localhost subjectAltName=IP:192.0.2.1", false)];
    for (commands, is_taken) in cases().chain(only_curl) {
        let folder = make(commands);
        let (_server, url) = https(folder.path(), "server.key", &rustls::version::TLS13);
        let curl = succeeds("curl", &["--noproxy", "*", "--cacert", "root.crt", url.as_str()], folder.path());
        let ours = get(&url, folder.path());
        assert_eq!((curl, ours.is_ok()), (is_taken, is_taken), "{commands}: {ours:?}");
    }
}

#[test]
#[ignore = "needs OpenSSL"]
fn a_server_must_have_the_key_of_its_certificate() {
    let folder = make("by root server localhost; by root other localhost");
    for version in rustls::ALL_VERSIONS {
        for (key, is_taken) in [("server.key", true), ("other.key", false)] {
            let (_server, url) = https(folder.path(), key, version);
            assert_eq!(get(&url, folder.path()).is_ok(), is_taken, "{key} in {version:?}");
        }
    }
}

#[test]
#[ignore = "needs PostgreSQL, OpenSSL and faketime"]
fn postgres_agrees_with_psql() {
    let server = Postgres::start();
    let url = server.url().replace("127.0.0.1", "localhost");
    let only_psql =
        [("by root server localhost; pin", false), ("by root server localhost subjectAltName=IP:192.0.2.1", true)];
    // The server itself refuses to load a certificate that is signed with SHA-1.
    for (commands, is_taken) in cases().chain(only_psql).filter(|(commands, _)| !commands.contains("sha1")) {
        let folder = make(commands);
        server.show_certificate(folder.path());
        let verified = format!("{url}?sslmode=verify-full&sslrootcert=root.crt");
        let psql = succeeds("psql", &["-X", "-c", "SELECT", &verified], folder.path());
        let ours = connect(&verified, folder.path());
        assert_eq!((psql, ours.is_ok()), (is_taken, is_taken), "{commands}: {ours:?}");
        connect(&format!("{url}?sslmode=require"), folder.path()).expect(commands);
    }
}

#[test]
#[ignore = "needs PostgreSQL and OpenSSL"]
fn postgres_takes_a_client_certificate_of_version_1() {
    let (server, folder) = (Postgres::start(), make("by root server localhost; by root me clerk"));
    server.sql("CREATE USER clerk");
    server.show_certificate(folder.path());
    server.demand_certificate_of("clerk", &folder.path().join("root.crt"));
    let url = format!("{}?sslmode=require", server.url().replace("sync@", "clerk@"));
    connect(&format!("{url}&sslcert=me.crt&sslkey=me.key"), folder.path()).unwrap();
    assert!(connect(&url, folder.path()).unwrap_err().message().contains("requires a valid client certificate"));
}
