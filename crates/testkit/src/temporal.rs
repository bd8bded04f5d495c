//! A private, real Temporal server on loopback. It needs the program `temporal`.

use std::process::Command;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;
use tempfile::TempDir;

use crate::{Daemon, free_ports};

pub struct Temporal {
    daemon: Option<Daemon>,
    folder: TempDir,
    port: u16,
}

impl Temporal {
    pub fn start() -> Self {
        let mut server = Self { daemon: None, folder: tempfile::tempdir().unwrap(), port: free_ports::<1>()[0] };
        server.start_again();
        server
    }

    pub fn address(&self) -> String {
        format!("127.0.0.1:{}", self.port)
    }

    pub fn kill(&mut self) {
        self.daemon = None;
    }

    /// On the same port, with all that it had stored.
    pub fn start_again(&mut self) {
        let options = "server start-dev --headless --ip 127.0.0.1 --db-filename temporal.db --log-level error \
                       --dynamic-config-value frontend.enableServerVersionCheck=false";
        let mut command = self.command(options);
        command.args(["--port", &self.port.to_string()]).env("TEMPORAL_VERSION_CHECK_DISABLED", "1");
        let is_up = || self.client("schedule list").output().unwrap().status.success();
        self.daemon = Some(Daemon::start(&mut command, self.folder.path(), is_up));
    }

    /// Runs a command of Temporal's own client, such as `workflow list`.
    pub fn ask(&self, arguments: &str) -> Value {
        let output = self.client(arguments).args(["--output", "json"]).output().unwrap();
        assert!(output.status.success(), "{arguments}: {}", String::from_utf8_lossy(&output.stderr));
        serde_json::from_slice(&output.stdout).unwrap_or_default()
    }

    /// All that the server keeps of a workflow, and after it each payload decoded.
    pub fn history(&self, workflow: &str) -> String {
        let events = self.ask(&format!("workflow show --workflow-id {workflow}")).to_string();
        let payloads = events.split(r#""data":""#).skip(1).map(|rest| rest.split_once('"').unwrap().0);
        let decoded: Vec<u8> = payloads.flat_map(|payload| BASE64_STANDARD.decode(payload).unwrap()).collect();
        format!("{events}{}", String::from_utf8_lossy(&decoded))
    }

    fn client(&self, arguments: &str) -> Command {
        let mut command = self.command(arguments);
        command.args(["--address", &self.address()]);
        command
    }

    fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new("temporal");
        command.args(arguments.split_whitespace()).args(["--disable-config-file", "--disable-config-env"]);
        command
    }
}
