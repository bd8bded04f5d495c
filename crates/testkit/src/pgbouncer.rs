//! A real PgBouncer on loopback, before a private PostgreSQL.

use std::fs;
use std::net::TcpStream;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::process::CommandExt;
use std::process::Command;

use tempfile::TempDir;

use crate::postgres::{NOBODY, Postgres, rows_as_text};
use crate::{Daemon, free_ports};

pub struct PgBouncer {
    _daemon: Daemon,
    _folder: TempDir,
    port: u16,
}

impl PgBouncer {
    /// `settings` are lines of its section `[pgbouncer]`, such as `pool_mode = transaction`.
    pub fn start(server: &Postgres, settings: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let [port] = free_ports();
        let config = format!(
            "[databases]\n* = host=127.0.0.1 port={}\n[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\n\
             unix_socket_dir =\nauth_type = trust\nauth_file = users\n{settings}\n",
            server.port()
        );
        fs::write(folder.path().join("pgbouncer.ini"), config).unwrap();
        fs::write(folder.path().join("users"), "\"sync\" \"\"\n").unwrap();
        let mut command = Command::new("/usr/sbin/pgbouncer");
        if folder.path().metadata().unwrap().uid() == 0 {
            fs::set_permissions(folder.path(), fs::Permissions::from_mode(0o755)).unwrap();
            command.uid(NOBODY).gid(NOBODY);
        }
        let is_up = || TcpStream::connect(("127.0.0.1", port)).is_ok();
        Self { _daemon: Daemon::start(command.arg("pgbouncer.ini"), folder.path(), is_up), _folder: folder, port }
    }

    /// As [`Postgres::sql`], in one of the pool's sessions.
    pub fn sql(&self, sql: &str) -> Vec<String> {
        rows_as_text(&self.url(), sql)
    }

    pub fn url(&self) -> String {
        format!("postgres://sync@127.0.0.1:{}/postgres", self.port)
    }
}
