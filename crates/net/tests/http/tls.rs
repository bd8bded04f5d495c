use std::fs;
use std::time::Duration;

use bydawn_core::ErrorKind;
use bydawn_testkit::http::Authority;
use tempfile::TempDir;

use super::*;

const CA: &str = "ca = 'ca.pem'";
const IDENTITY: &str = "client_certificate = { certificate = 'me.pem', private_key = 'me.key' }";

/// A folder with the authority's certificate, and a client's from it.
fn folder(authority: &Authority) -> TempDir {
    let (folder, (certificate, key)) = (tempfile::tempdir().unwrap(), authority.issue_pem("client"));
    for (name, pem) in [("ca.pem", authority.pem()), ("me.pem", certificate), ("me.key", key)] {
        fs::write(folder.path().join(name), pem).unwrap();
    }
    folder
}

fn call(server: &Server, settings: &str, folder: &TempDir) -> Result<String> {
    let client = load(&server.url("/"), settings, folder.path()).unwrap();
    send(&client, &cx(), &Request::get(url(server)).interruptible())
}

#[track_caller]
fn assert_lasting(outcome: Result<String>, words: &str) {
    let error = outcome.unwrap_err();
    assert!(error.kind() == ErrorKind::Lasting && error.to_string().contains(words), "{error:?}");
}

#[test]
fn a_private_authority_is_trusted_only_when_named() {
    let authority = Authority::new("Plant CA");
    let server = Server::start_tls(authority.server("127.0.0.1", None), |_| ok().after(Duration::from_millis(250)));
    assert_eq!(call(&server, CA, &folder(&authority)).unwrap(), "hello");
    assert_lasting(call(&server, "", &folder(&authority)), "set `ca`");
    assert_lasting(call(&server, CA, &folder(&Authority::new("Other CA"))), "set `ca`");
}

#[test]
fn a_certificate_for_another_name_is_refused() {
    let authority = Authority::new("Plant CA");
    let server = Server::start_tls(authority.server("sap.example", None), |_| ok());
    assert_lasting(call(&server, CA, &folder(&authority)), "not valid for name");
}

#[test]
fn a_client_certificate_opens_a_server_that_demands_one() {
    let authority = Authority::new("Plant CA");
    let (server, folder) =
        (Server::start_tls(authority.server("127.0.0.1", Some(&authority)), |_| ok()), folder(&authority));
    assert_eq!(call(&server, &format!("{CA}\n{IDENTITY}"), &folder).unwrap(), "hello");
    assert_lasting(call(&server, CA, &folder), "`client_certificate`");
}

#[test]
fn a_key_of_another_certificate_is_a_mistake() {
    let authority = Authority::new("Plant CA");
    let folder = folder(&authority);
    fs::write(folder.path().join("me.key"), authority.issue_pem("other").1).unwrap();
    let mistakes = load("https://127.0.0.1", IDENTITY, folder.path()).err().unwrap();
    assert!(mistakes.found()[0].message.contains("cannot be used with the certificate"));
}

#[test]
fn https_is_not_redirected_to_http() {
    let (authority, plain) = (Authority::new("Plant CA"), Server::scripted([ok()]));
    let location = plain.url("/");
    let server = Server::start_tls(authority.server("127.0.0.1", None), move |_| {
        Reply::status(302).header("location", &location)
    });
    assert_lasting(call(&server, CA, &folder(&authority)), "was not followed");
    assert!(plain.requests().is_empty());
}

/// Runs itself again in another process, which has the environment that it needs.
#[test]
#[cfg(target_os = "linux")]
fn the_systems_store_is_trusted_and_loopback_bypasses_its_proxy() {
    if let Ok(address) = std::env::var("BYDAWN_TEST_ADDRESS") {
        let client = load(&address, "", Path::new(".")).unwrap();
        send(&client, &cx(), &Request::get(address.parse().unwrap())).unwrap();
        return;
    }
    let (authority, proxy) = (Authority::new("Plant CA"), Server::scripted([Reply::status(403)]));
    let (server, folder) = (Server::start_tls(authority.server("127.0.0.1", None), |_| ok()), folder(&authority));
    let child = std::process::Command::new(std::env::current_exe().unwrap())
        .arg("the_systems_store_is_trusted")
        .env_clear()
        .envs([("BYDAWN_TEST_ADDRESS", server.url("/")), ("HTTPS_PROXY", proxy.url(""))])
        .env("SSL_CERT_FILE", folder.path().join("ca.pem"))
        .output()
        .unwrap();
    assert_eq!((child.status.success(), server.requests().len(), proxy.requests().len()), (true, 1, 0));
}
