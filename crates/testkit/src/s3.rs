//! A private, real S3-compatible server on loopback, with one bucket. It needs SeaweedFS's program `weed`, and `curl`.

use std::io::Write;
use std::process::{Command, Stdio};

use serde_json::json;
use tempfile::TempDir;

use crate::{Daemon, free_ports};

pub const BUCKET: &str = "example-sync";
pub const KEY_ID: &str = "sync";
pub const SECRET: &str = "s3-s3cret-key";

pub struct S3 {
    _daemon: Daemon,
    _folder: TempDir,
    pub endpoint: String,
}

/// Makes a signed call, and gives its reply if it succeeded.
fn call(method: &str, url: &str, body: &[u8]) -> Option<String> {
    let mut curl = Command::new("curl");
    curl.args(["--silent", "--fail", "--noproxy", "*", "--max-time", "60", "--aws-sigv4", "aws:amz:us-east-1:s3"]);
    curl.args(["--user", &format!("{KEY_ID}:{SECRET}"), "--header", "x-amz-content-sha256: UNSIGNED-PAYLOAD"]);
    curl.args(["--header", "content-type: application/octet-stream", "--request", method, "--data-binary", "@-", url]);
    let mut curl = curl.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    curl.stdin.take().unwrap().write_all(body).unwrap();
    let output = curl.wait_with_output().unwrap();
    output.status.success().then(|| String::from_utf8_lossy(&output.stdout).into_owned())
}

impl S3 {
    pub fn start() -> Self {
        let (folder, ports) = (tempfile::tempdir().unwrap(), free_ports::<8>());
        let keys = json!([{ "accessKey": KEY_ID, "secretKey": SECRET }]);
        let users = json!({ "identities": [{ "name": KEY_ID, "credentials": keys, "actions": ["Admin"] }] });
        std::fs::write(folder.path().join("users.json"), users.to_string()).unwrap();
        let options = "server -dir=. -ip=127.0.0.1 -ip.bind=127.0.0.1 -master.telemetry=false -master.peers=none \
                       -master.volumeSizeLimitMB=64 -volume.max=100 -volume.minFreeSpace=0 -filer -s3 \
                       -s3.config=users.json -s3.port.iceberg=0 -filer.localSocket=filer.sock -s3.localSocket=s3.sock";
        let mut weed = Command::new("weed");
        weed.args(options.split_whitespace()).env_clear().env("PATH", std::env::var_os("PATH").unwrap());
        for (service, ports) in ["s3", "master", "volume", "filer"].iter().zip(ports.chunks(2)) {
            weed.args([format!("-{service}.port={}", ports[0]), format!("-{service}.port.grpc={}", ports[1])]);
        }
        let endpoint = format!("http://127.0.0.1:{}", ports[0]);
        let is_up = || {
            call("PUT", &format!("{endpoint}/{BUCKET}"), b"");
            call("PUT", &format!("{endpoint}/{BUCKET}/up"), b"up").is_some()
        };
        Self { _daemon: Daemon::start(&mut weed, folder.path(), is_up), _folder: folder, endpoint }
    }

    /// What a program needs to use it.
    pub fn variables(&self) -> [(&'static str, &str); 3] {
        [("AWS_ENDPOINT_URL", &self.endpoint), ("AWS_ACCESS_KEY_ID", KEY_ID), ("AWS_SECRET_ACCESS_KEY", SECRET)]
    }

    /// `key` is percent-encoded.
    pub fn put(&self, key: &str, content: impl AsRef<[u8]>) {
        assert!(call("PUT", &format!("{}/{BUCKET}/{key}", self.endpoint), content.as_ref()).is_some(), "{key}");
    }

    /// `key` is percent-encoded.
    pub fn get(&self, key: &str) -> String {
        call("GET", &format!("{}/{BUCKET}/{key}", self.endpoint), b"").unwrap_or_else(|| panic!("no {key}"))
    }

    /// Those that start so, among the bucket's first thousand.
    pub fn keys(&self, start: &str) -> Vec<String> {
        let listing = call("GET", &format!("{}/{BUCKET}", self.endpoint), b"").unwrap();
        let keys = listing.split("<Key>").skip(1).map(|rest| rest.split_once('<').unwrap().0);
        keys.filter(|key| key.starts_with(start)).map(str::to_owned).collect()
    }
}
