//! Databases on a private, real MariaDB on loopback, which its own client queries. It needs `openssl` for TLS.
//!
//! With `BYDAWN_TEST_MYSQLD` set to the path of MySQL's `mysqld`, that server is started in MariaDB's place.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use crate::free_ports;

pub const PASSWORD: &str = "p4ssw0rd-of-sync";

/// Runs the server in a folder until standard input closes, as it also does when the tests' process dies.
const KEEPER: &str = r#"folder=$1; shift; "$@" >"$folder/log" 2>&1 & read -r _; kill -9 $!; wait; rm -rf "$folder""#;
/// They keep a start quick, leave the disk alone, and let a test make its rows with a recursive query.
const SMALL: &str = "--innodb-buffer-pool-size=32M --innodb-flush-log-at-trx-commit=0 --innodb-doublewrite=0 \
                     --innodb-use-native-aio=0 --loose-innodb-log-file-size=16M --loose-innodb-flush-method=nosync \
                     --loose-debug-no-sync --performance-schema=0 --loose-mysqlx=0 --max-connections=500 \
                     --loose-max-recursive-iterations=100000 --loose-cte-max-recursion-depth=100000";

/// An empty database, in Debian's default character set and collation. The user `sync` may do anything in it.
pub struct Mysql {
    server: Arc<Server>,
    name: String,
}

impl Mysql {
    /// On the server that all tests of this process share, since a start takes a second.
    pub fn start() -> Self {
        static SHARED: OnceLock<Arc<Server>> = OnceLock::new();
        Self::on(SHARED.get_or_init(|| Arc::new(Server::start(&[], false))).clone())
    }

    /// On a server of its own, for a test that changes the server's settings.
    pub fn start_alone(options: &[&str]) -> Self {
        Self::on(Arc::new(Server::start(options, false)))
    }

    /// On a server that offers TLS, with a certificate for `localhost` alone that [`ca_file`](Self::ca_file) signed.
    pub fn start_with_tls() -> Self {
        Self::on(Arc::new(Server::start(&[], true)))
    }

    /// Another database on the same server.
    pub fn neighbour(&self) -> Self {
        Self::on(self.server.clone())
    }

    fn on(server: Arc<Server>) -> Self {
        let name = format!("shop{}", server.databases.fetch_add(1, Ordering::Relaxed));
        let create = format!("CREATE DATABASE {name} COLLATE utf8mb4_general_ci; GRANT ALL ON {name}.* TO sync");
        server.sql("mysql", &create).unwrap();
        Self { server, name }
    }

    pub fn is_mariadb() -> bool {
        other_server().is_none()
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn url(&self) -> String {
        format!("mysql://sync:{PASSWORD}@127.0.0.1:{}/{}", self.server.port, self.name)
    }

    pub fn socket(&self) -> PathBuf {
        self.server.folder.join("socket")
    }

    pub fn ca_file(&self) -> PathBuf {
        self.server.folder.join("ca.pem")
    }

    /// Runs one or more statements, and gives their rows as text, with `|` between values and `NULL` for null.
    ///
    /// As in standard SQL, names may be in double quotes, `||` joins texts, and a backslash is a plain character.
    pub fn sql(&self, sql: &str) -> Vec<String> {
        self.server.sql(&self.name, sql).unwrap_or_else(|error| panic!("{sql}: {error}"))
    }

    /// Runs statements in a transaction that stays open until the result is dropped.
    pub fn hold(&self, sql: &str) -> OpenTransaction {
        let mut client = self.server.client(&self.name).spawn().unwrap();
        writeln!(client.stdin.as_ref().unwrap(), "BEGIN; {sql}; SELECT 'open';").unwrap();
        let mut lines = BufReader::new(client.stdout.as_mut().unwrap()).lines();
        assert!(lines.any(|line| line.unwrap() == "open"), "{sql} failed");
        OpenTransaction(client)
    }

    /// Ends every connection that the user `sync` has to this database.
    pub fn cut_connections(&self) {
        for process in self.sql("SHOW PROCESSLIST") {
            if let [id, "sync", _, database, ..] = process.split('|').collect::<Vec<_>>()[..]
                && database == self.name
            {
                let _ = self.server.sql(&self.name, &format!("KILL {id}"));
            }
        }
    }
}

pub struct OpenTransaction(Child);

impl Drop for OpenTransaction {
    fn drop(&mut self) {
        let _ = writeln!(self.0.stdin.as_ref().unwrap(), "ROLLBACK;");
        let _ = self.0.wait();
    }
}

struct Server {
    keeper: Child,
    folder: PathBuf,
    port: u16,
    databases: AtomicUsize,
}

impl Server {
    /// Another test may take a free port before the server does, so several are tried.
    fn start(options: &[&str], has_tls: bool) -> Self {
        let mut log = String::new();
        for _ in 0..5 {
            let server = Self::spawn(options, has_tls);
            let began = Instant::now();
            log.clear();
            while !log.contains("Aborting") && began.elapsed() < Duration::from_secs(120) {
                let create = format!("CREATE USER IF NOT EXISTS sync IDENTIFIED BY '{PASSWORD}'");
                if server.folder.join("socket").exists() && server.sql("mysql", &create).is_ok() {
                    return server;
                }
                std::thread::sleep(Duration::from_millis(50));
                log = fs::read_to_string(server.folder.join("log")).unwrap_or_default();
            }
        }
        panic!("the server did not start: {log}");
    }

    fn spawn(options: &[&str], has_tls: bool) -> Self {
        let folder = tempfile::Builder::new().prefix("bydawn-my").tempdir().unwrap().keep();
        let [port] = free_ports();
        unpack_data(&folder);
        let mut command = Command::new("sh");
        command.args(["-c", KEEPER, "sh"]).arg(&folder).arg(other_server().unwrap_or("/usr/sbin/mariadbd".into()));
        command.args(common_options(&folder)).args(["--bind-address=127.0.0.1", "--skip-name-resolve"]);
        command.arg(format!("--port={port}")).arg(format!("--socket={}/socket", folder.display()));
        if has_tls {
            make_certificates(&folder);
            command.args(["cert", "key"].map(|kind| format!("--ssl-{kind}={}/server.{kind}", folder.display())));
        }
        command.args(options).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        Self { keeper: command.spawn().unwrap(), folder, port, databases: AtomicUsize::new(0) }
    }

    fn client(&self, database: &str) -> Command {
        let mut client = Command::new("mariadb");
        client.args(["--no-defaults", "--batch", "--skip-column-names", "--unbuffered", "--user=root"]);
        client.args(["--default-character-set=utf8mb4", "--skip-ssl"]);
        client
            .arg("--init-command=SET sql_mode = 'ANSI_QUOTES,PIPES_AS_CONCAT,NO_BACKSLASH_ESCAPES,STRICT_ALL_TABLES'");
        client.arg("--socket").arg(self.folder.join("socket")).arg(database);
        client.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        client
    }

    fn sql(&self, database: &str, sql: &str) -> Result<Vec<String>, String> {
        // With another delimiter the client leaves the statements to the server, which knows where a trigger ends.
        let mut client = self.client(database).arg("--delimiter=~~~").spawn().expect("MariaDB's client is missing");
        let _ = client.stdin.take().unwrap().write_all(sql.as_bytes());
        let output = client.wait_with_output().unwrap();
        if !output.status.success() {
            return Err(String::from_utf8_lossy(&output.stderr).into_owned());
        }
        let unescaped =
            |piece: &str| piece.replace('\t', "|").replace("\\n", "\n").replace("\\t", "\t").replace("\\0", "\0");
        let line = |line: &str| line.split("\\\\").map(unescaped).collect::<Vec<_>>().join("\\");
        Ok(String::from_utf8_lossy(&output.stdout).split_terminator('\n').map(line).collect())
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.keeper.wait();
    }
}

fn other_server() -> Option<PathBuf> {
    std::env::var_os("BYDAWN_TEST_MYSQLD").map(PathBuf::from)
}

fn common_options(folder: &Path) -> Vec<String> {
    let is_root = folder.metadata().unwrap().uid() == 0;
    let places = [format!("--datadir={}/data", folder.display()), format!("--tmpdir={}", folder.display())];
    let user = is_root.then(|| "--user=root".into());
    ["--no-defaults".into()].into_iter().chain(places).chain(user).chain(SMALL.split(' ').map(String::from)).collect()
}

/// Making the system's tables takes seconds, so that is done once and then copied.
fn unpack_data(folder: &Path) {
    static PRISTINE: OnceLock<Vec<u8>> = OnceLock::new();
    let pristine = PRISTINE.get_or_init(|| {
        let mut install = Command::new(other_server().unwrap_or("mariadb-install-db".into()));
        install.args(common_options(folder));
        match other_server() {
            Some(_) => install.arg("--initialize-insecure"),
            None => install.args(["--skip-test-db", "--auth-root-authentication-method=normal"]),
        };
        succeed(&mut install);
        succeed(Command::new("tar").args(["-cf", "-", "data"]).current_dir(folder))
    });
    if !folder.join("data").exists() {
        let mut tar = Command::new("tar").args(["-xf", "-"]).current_dir(folder).stdin(Stdio::piped()).spawn().unwrap();
        tar.stdin.take().unwrap().write_all(pristine).unwrap();
        assert!(tar.wait().unwrap().success());
    }
}

fn make_certificates(folder: &Path) {
    let request = "req -x509 -days 2 -nodes -newkey ec -pkeyopt ec_paramgen_curve:prime256v1";
    let leaf = "-subj /CN=localhost -CA ca.pem -CAkey ca.key -keyout server.key -out server.cert \
                -addext subjectAltName=DNS:localhost -addext basicConstraints=CA:FALSE";
    for rest in ["-subj /CN=authority -keyout ca.key -out ca.pem", leaf] {
        succeed(Command::new("openssl").args(request.split(' ')).args(rest.split(' ')).current_dir(folder));
    }
}

fn succeed(command: &mut Command) -> Vec<u8> {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    output.stdout
}
