//! A private, real OData v4 service on loopback: SAP's CAP for Node.js, with `tests/cap/shop.cds` in memory.
//!
//! It needs Node.js 20 or later, and the packages of `tests/cap` in the folder that `BYDAWN_TEST_NODE_MODULES` names.

use std::net::TcpStream;
use std::path::PathBuf;
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;
use ureq::http::Request;

use crate::{Daemon, free_ports};

const MODEL: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/cap/shop.cds");

pub struct Cap {
    _daemon: Daemon,
    _folder: TempDir,
    /// The service's root.
    pub url: String,
}

impl Cap {
    /// A service that sends wide numbers as text, so that they read back exactly.
    pub fn start() -> Self {
        Self::with_features(&json!({ "ieee754compatible": true }))
    }

    /// `features` is CAP's setting of that name.
    pub fn with_features(features: &Value) -> Self {
        let modules = PathBuf::from(std::env::var_os("BYDAWN_TEST_NODE_MODULES").expect("BYDAWN_TEST_NODE_MODULES"));
        let folder = tempfile::tempdir().unwrap();
        let [port] = free_ports();
        std::os::unix::fs::symlink(&modules, folder.path().join("node_modules")).unwrap();
        std::fs::copy(MODEL, folder.path().join("shop.cds")).unwrap();
        let database = json!({ "kind": "sqlite", "driver": "sql.js", "credentials": { "url": ":memory:" } });
        // CAP has no setting for the host, but hands this one to Node's `listen` as it is.
        let server = json!({ "port": { "port": port, "host": "127.0.0.1" } });
        let settings =
            json!({ "requires": { "db": database, "auth": "dummy" }, "server": server, "features": features });
        std::fs::write(folder.path().join(".cdsrc.json"), settings.to_string()).unwrap();
        let mut node = Command::new("node");
        node.arg(modules.join("@sap/cds/bin/serve.js")).args(["all", "--from", "shop.cds", "--in-memory"]);
        let is_up = || TcpStream::connect(("127.0.0.1", port)).is_ok();
        let daemon = Daemon::start(node.env_remove("PORT"), folder.path(), is_up);
        Self { _daemon: daemon, _folder: folder, url: format!("http://127.0.0.1:{port}/odata/v4/shop") }
    }

    fn call(&self, method: &str, path: &str, body: String) -> Value {
        let url = format!("{}/{}", self.url, path.replace(' ', "%20"));
        let request = Request::builder().method(method).uri(url).header("content-type", "application/json");
        let agent: ureq::Agent = ureq::Agent::config_builder().proxy(None).build().into();
        let mut response = agent.run(request.body(body).unwrap()).unwrap_or_else(|error| panic!("{path}: {error}"));
        serde_json::from_str(&response.body_mut().read_to_string().unwrap()).unwrap()
    }

    /// Creates an entity or calls an action, as the service's own users would.
    pub fn post(&self, path: &str, body: &Value) -> Value {
        self.call("POST", path, body.to_string())
    }

    /// The first page of a query, with `|` between each entity's values of these properties, in sorted order.
    pub fn rows(&self, query: &str, properties: &[&str]) -> Vec<String> {
        let text = |value: &Value| value.as_str().map_or(value.to_string(), str::to_owned);
        let row = |entity: &Value| properties.iter().map(|name| text(&entity[name])).collect::<Vec<_>>().join("|");
        let mut rows: Vec<_> =
            self.call("GET", query, String::new())["value"].as_array().unwrap().iter().map(row).collect();
        rows.sort();
        rows
    }
}
