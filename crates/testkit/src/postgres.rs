//! A private, real PostgreSQL on loopback. It needs the server's programs, and `openssl` for TLS.

use std::fs;
use std::io::Write;
use std::net::TcpListener;
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::OnceLock;

use postgres::{Client, NoTls, SimpleQueryMessage};
use tempfile::TempDir;

/// The account that the server runs under when the tests run as root, which PostgreSQL refuses.
pub(crate) const NOBODY: u32 = 65534;
const ACCESS: &str = "host all sync 127.0.0.1/32 trust\nhost all all 127.0.0.1/32 scram-sha-256\n";

/// Stops, and removes its folder, when dropped. The user `sync` needs no password; any other user does.
pub struct Postgres {
    folder: TempDir,
    port: u16,
    as_root: bool,
}

impl Postgres {
    pub fn start() -> Self {
        Self::create().listen()
    }

    /// Also offers TLS, with a certificate for `localhost` alone that is signed by [`ca_file`](Self::ca_file).
    pub fn start_with_tls() -> Self {
        let server = Self::create();
        let request = "req -x509 -days 2 -nodes -newkey ec -pkeyopt ec_paramgen_curve:prime256v1";
        let leaf = "-subj /CN=localhost -CA ca.pem -CAkey ca.key -keyout data/server.key -out data/server.crt \
                    -addext subjectAltName=DNS:localhost -addext basicConstraints=CA:FALSE";
        for rest in ["-subj /CN=authority -keyout ca.key -out ca.pem", leaf] {
            succeed(server.command(Path::new("openssl")).args(request.split(' ')).args(rest.split(' ')));
        }
        fs::write(server.folder.path().join("data/postgresql.auto.conf"), "ssl = on\n").unwrap();
        server.listen()
    }

    /// Also knows these locales, such as `de_DE`, each under its name with `.UTF-8`. It needs Debian's `locales`.
    pub fn start_with_locales(locales: &[&str]) -> Self {
        let server = Self::create();
        for locale in locales {
            let built = format!("./{locale}.UTF-8");
            succeed(server.command(Path::new("localedef")).args(["-i", locale, "-f", "UTF-8", &built]));
        }
        server.listen()
    }

    pub fn url(&self) -> String {
        format!("postgres://sync@127.0.0.1:{}/postgres", self.port)
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    pub fn ca_file(&self) -> PathBuf {
        self.folder.path().join("ca.pem")
    }

    /// A connection of the caller's own, for holding a lock or a transaction.
    pub fn client(&self) -> Client {
        Client::connect(&self.url(), NoTls).unwrap()
    }

    /// Runs one or more statements, and gives their rows as text, with `|` between values and `NULL` for null.
    pub fn sql(&self, sql: &str) -> Vec<String> {
        rows_as_text(&self.url(), sql)
    }

    /// Offers TLS from now on, with the `server.crt` and `server.key` of this folder.
    pub fn show_certificate(&self, folder: &Path) {
        for name in ["server.crt", "server.key"] {
            self.put(name, &fs::read(folder.join(name)).unwrap());
        }
        self.sql("ALTER SYSTEM SET ssl = on");
        self.reload();
    }

    /// From now on, this user logs in with a certificate that the authority signed.
    pub fn demand_certificate_of(&self, user: &str, authority: &Path) {
        self.put("clients.crt", &fs::read(authority).unwrap());
        self.put("pg_hba.conf", format!("hostssl all {user} 127.0.0.1/32 cert\n{ACCESS}").as_bytes());
        self.sql("ALTER SYSTEM SET ssl_ca_file = 'clients.crt'");
        self.reload();
    }

    fn put(&self, name: &str, content: &[u8]) {
        let path = self.folder.path().join("data").join(name);
        fs::write(&path, content).unwrap();
        fs::set_permissions(&path, fs::Permissions::from_mode(0o600)).unwrap();
        if self.as_root {
            chown(&path, Some(NOBODY), Some(NOBODY)).unwrap();
        }
    }

    /// Returns once new connections get the new settings.
    fn reload(&self) {
        let loaded = self.sql("SELECT pg_conf_load_time()");
        self.sql("SELECT pg_reload_conf()");
        assert!((0..1000).any(|_| self.sql("SELECT pg_conf_load_time()") != loaded));
    }

    /// Cuts every connection, and comes back on the same port.
    pub fn restart(&self) {
        succeed(self.control().args(["-m", "fast", "restart"]));
    }

    fn create() -> Self {
        let folder = tempfile::Builder::new().prefix("bydawn-pg").tempdir().unwrap();
        let as_root = folder.path().metadata().unwrap().uid() == 0;
        if as_root {
            chown(folder.path(), Some(NOBODY), Some(NOBODY)).unwrap();
        }
        let server = Self { folder, port: 0, as_root };
        // `initdb` takes a second, so its work is done once and then copied.
        static PRISTINE: OnceLock<Vec<u8>> = OnceLock::new();
        let pristine = PRISTINE.get_or_init(|| {
            let arguments = "-D data -U sync -A trust -E UTF8 --no-locale --no-sync";
            succeed(server.command(&program("initdb")).args(arguments.split(' ')));
            fs::write(server.folder.path().join("data/pg_hba.conf"), ACCESS).unwrap();
            succeed(server.command(Path::new("tar")).args(["-cf", "-", "data"]))
        });
        let mut tar = server.command(Path::new("tar")).args(["-xf", "-"]).stdin(Stdio::piped()).spawn().unwrap();
        tar.stdin.take().unwrap().write_all(pristine).unwrap();
        assert!(tar.wait().unwrap().success());
        server
    }

    /// Another test may take a free port before the server does, so several are tried.
    fn listen(mut self) -> Self {
        for _ in 0..5 {
            self.port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
            let options = format!("-h 127.0.0.1 -p {} -k '' -F", self.port);
            if self.control().args(["-o", &options, "start"]).output().unwrap().status.success() {
                return self;
            }
        }
        panic!("PostgreSQL did not start: {:?}", fs::read_to_string(self.folder.path().join("log")));
    }

    fn control(&self) -> Command {
        let mut command = self.command(&program("pg_ctl"));
        command.args(["-D", "data", "-l", "log", "-w"]).env("LOCPATH", self.folder.path()).env("LC_ALL", "C");
        command
    }

    fn command(&self, program: &Path) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.folder.path());
        if self.as_root {
            command.uid(NOBODY).gid(NOBODY);
        }
        command
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        let _ = self.control().args(["-m", "immediate", "stop"]).output();
    }
}

pub(crate) fn rows_as_text(url: &str, sql: &str) -> Vec<String> {
    let mut client = Client::connect(url, NoTls).unwrap();
    let messages = client.simple_query(sql).unwrap_or_else(|error| panic!("{sql}: {error:?}"));
    let line = |message: &SimpleQueryMessage| match message {
        SimpleQueryMessage::Row(row) => {
            Some((0..row.len()).map(|n| row.get(n).unwrap_or("NULL")).collect::<Vec<_>>().join("|"))
        }
        _ => None,
    };
    messages.iter().filter_map(line).collect()
}

/// Debian keeps the server's programs off the `PATH`.
fn program(name: &str) -> PathBuf {
    let versions = fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
    let installed = versions.map(|version| version.path().join("bin").join(name)).filter(|path| path.exists());
    installed.max().unwrap_or_else(|| name.into())
}

fn succeed(command: &mut Command) -> Vec<u8> {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    output.stdout
}
