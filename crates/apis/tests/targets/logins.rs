//! Logins by certificate, with keys as OpenSSL writes them and signatures as OpenSSL checks them.

use std::fs;
use std::path::Path;
use std::process::Command;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use bydawn_apis::{NetSuiteSettings, SalesforceSettings};
use bydawn_testkit::http::{Reply, Server};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::*;
use crate::{netsuite, salesforce};

fn openssl(folder: &Path, arguments: &str) {
    let output = Command::new("openssl").args(arguments.split(' ')).current_dir(folder).output().unwrap();
    assert!(output.status.success(), "{arguments}: {}", String::from_utf8_lossy(&output.stderr));
}

/// A token holds an ECDSA signature's two numbers side by side, and OpenSSL wants them in DER.
fn as_der(signature: &[u8]) -> Vec<u8> {
    let integer = |half: &[u8]| {
        let digits = &half[half.iter().take_while(|byte| **byte == 0).count()..];
        let sign = &[0][..usize::from(digits[0] >> 7)];
        [&[2, (sign.len() + digits.len()) as u8], sign, digits].concat()
    };
    let both: Vec<u8> = signature.chunks(signature.len() / 2).flat_map(integer).collect();
    [&[0x30, both.len() as u8], &both[..]].concat()
}

/// Checks the signature, and returns the header and the claims.
fn verified(folder: &Path, token: &str, options: &str) -> [Value; 2] {
    let parts: Vec<_> = token.split('.').map(|part| BASE64_URL_SAFE_NO_PAD.decode(part).unwrap()).collect();
    let json = [0, 1].map(|n| serde_json::from_slice::<Value>(&parts[n]).unwrap());
    let elliptic = json[0]["alg"].as_str().unwrap().starts_with("ES");
    fs::write(folder.join("signature"), if elliptic { as_der(&parts[2]) } else { parts[2].clone() }).unwrap();
    fs::write(folder.join("message"), token.rsplit_once('.').unwrap().0).unwrap();
    openssl(folder, &format!("dgst {options} -prverify key.pem -signature signature message"));
    json
}

#[test]
#[ignore = "needs OpenSSL"]
fn netsuite_takes_rsa_and_ec_keys_in_each_pem_form() {
    const PSS: &str = "-sha256 -sigopt rsa_padding_mode:pss -sigopt rsa_pss_saltlen:32";
    let folder = TempDir::new().unwrap();
    openssl(folder.path(), "genrsa -out rsa.pem 3072");
    for (make, algorithm, options) in [
        ("pkey -in rsa.pem", "PS256", PSS),
        ("pkey -in rsa.pem -traditional", "PS256", PSS),
        ("ecparam -genkey -name prime256v1", "ES256", "-sha256"),
        ("genpkey -algorithm EC -pkeyopt ec_paramgen_curve:P-384", "ES384", "-sha384"),
    ] {
        openssl(folder.path(), &format!("{make} -out key.pem"));
        let server = Server::scripted([Reply::status(400)]);
        let settings = netsuite::settings(&server.url(""));
        inspection_error(&*load::<NetSuiteSettings>(settings, &netsuite::copy(), json!({}), folder.path()).unwrap());
        let [header, _] = verified(folder.path(), &server.requests()[0].form("client_assertion").unwrap(), options);
        assert_eq!(header, json!({ "typ": "JWT", "alg": algorithm, "kid": "cert-1" }));
    }
}

#[test]
#[ignore = "needs OpenSSL"]
fn salesforce_gets_an_rs256_assertion_for_its_user() {
    let (folder, server) = (TempDir::new().unwrap(), Server::scripted([Reply::status(400)]));
    openssl(folder.path(), "genrsa -out key.pem 2048");
    let mut settings = salesforce::settings(&server.url(""));
    settings["auth"] =
        json!({ "type": "jwt", "client_id": "sync", "user": "sync@example.com", "private_key": "key.pem" });
    inspection_error(&*load::<SalesforceSettings>(settings, &salesforce::names(), json!({}), folder.path()).unwrap());
    let [header, claims] = verified(folder.path(), &server.requests()[0].form("assertion").unwrap(), "-sha256");
    let named = [&header["alg"], &claims["iss"], &claims["sub"], &claims["aud"]];
    assert_eq!(named, ["RS256", "sync", "sync@example.com", "https://login.salesforce.com"]);
}

#[test]
fn a_file_that_is_no_private_key_is_named_before_any_call() {
    let (folder, server) = (TempDir::new().unwrap(), Server::scripted([Reply::status(400)]));
    fs::write(folder.path().join("key.pem"), "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n").unwrap();
    let target =
        load::<NetSuiteSettings>(netsuite::settings(&server.url("")), &netsuite::copy(), json!({}), folder.path());
    assert_says(inspection_error(&*target.unwrap()), &["key.pem", "not its certificate"]);
    assert!(server.requests().is_empty());
}
