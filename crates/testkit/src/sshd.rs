//! A real OpenSSH server on loopback, which serves SFTP to the user who runs the tests.
//!
//! Each connection gets an `sshd -i` of its own, so a test can cut connections, and nothing outlives the test.

use std::fs;
use std::net::{Shutdown, TcpListener, TcpStream};
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::thread;

use parking_lot::Mutex;
use tempfile::TempDir;

pub struct Sshd {
    folder: TempDir,
    port: u16,
    user: String,
    /// `None` once the server is closed.
    connections: Arc<Mutex<Option<Vec<TcpStream>>>>,
}

impl Sshd {
    /// Starts a server with an Ed25519 and an ECDSA host key. `known_hosts` lists the first.
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Self {
            folder: tempfile::tempdir().unwrap(),
            port: listener.local_addr().unwrap().port(),
            user: output(Command::new("id").arg("-un")),
            connections: Arc::new(Mutex::new(Some(Vec::new()))),
        };
        for kind in ["ed25519", "ecdsa"] {
            server.generate(&format!("host_{kind}"), &["-t", kind, "-N", ""]);
        }
        server.authorize("identity", &["-t", "ed25519", "-N", ""]);
        fs::write(server.known_hosts(), server.known_hosts_line("ed25519")).unwrap();
        let is_root = server.user == "root";
        if is_root {
            fs::create_dir_all("/run/sshd").unwrap();
        }
        let (folder, pam) = (server.folder.path().display(), if is_root { "yes" } else { "no" });
        let settings = format!(
            "Include {folder}/more_config\n\
             HostKey {folder}/host_ed25519\nHostKey {folder}/host_ecdsa\nAuthorizedKeysFile {folder}/authorized_keys\n\
             AuthenticationMethods publickey\nStrictModes no\nUsePAM {pam}\nDisableForwarding yes\n\
             Subsystem sftp internal-sftp\nForceCommand internal-sftp\n"
        );
        let (config, log, connections) = (server.file("sshd_config"), server.file("log"), server.connections.clone());
        fs::write(&config, settings).unwrap();
        thread::spawn(move || {
            for socket in listener.incoming().flatten() {
                let Some(open) = &mut *connections.lock() else { break };
                let end = || OwnedFd::from(socket.try_clone().unwrap());
                let mut sshd = Command::new("/usr/sbin/sshd");
                sshd.arg("-i").arg("-f").arg(&config).arg("-E").arg(&log).stdin(end()).stdout(end());
                open.push(socket.try_clone().unwrap());
                thread::spawn(move || {
                    let ended = sshd.status();
                    let _ = socket.shutdown(Shutdown::Both);
                    ended.expect("OpenSSH's server is installed");
                });
            }
        });
        server
    }

    /// The `sftp://` address of an absolute path on this machine.
    pub fn url(&self, path: &Path) -> String {
        format!("sftp://{}@127.0.0.1:{}{}", self.user, self.port, path.display())
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    /// A private key that the server accepts.
    pub fn identity(&self) -> PathBuf {
        self.file("identity")
    }

    pub fn known_hosts(&self) -> PathBuf {
        self.file("known_hosts")
    }

    /// The line that trusts the host key of this kind: `ed25519` or `ecdsa`.
    pub fn known_hosts_line(&self, kind: &str) -> String {
        format!("[127.0.0.1]:{} {}", self.port, fs::read_to_string(self.file(&format!("host_{kind}.pub"))).unwrap())
    }

    /// The fingerprint of the host key of this kind, as `ssh-keygen` shows it.
    pub fn fingerprint(&self, kind: &str) -> String {
        let line = output(Command::new("ssh-keygen").arg("-lf").arg(self.file(&format!("host_{kind}.pub"))));
        line.split(' ').nth(1).unwrap().into()
    }

    /// Makes a private key with these arguments to `ssh-keygen`. The server does not accept it.
    pub fn generate(&self, name: &str, arguments: &[&str]) -> PathBuf {
        output(Command::new("ssh-keygen").arg("-q").args(arguments).arg("-f").arg(self.file(name)));
        self.file(name)
    }

    /// Makes a private key that the server accepts.
    pub fn authorize(&self, name: &str, arguments: &[&str]) -> PathBuf {
        let key = self.generate(name, arguments);
        let list = self.file("authorized_keys");
        let keys =
            fs::read_to_string(&list).unwrap_or_default() + &fs::read_to_string(key.with_extension("pub")).unwrap();
        fs::write(list, keys).unwrap();
        key
    }

    /// Gives new connections these lines of `sshd_config`, in place of those of an earlier call.
    pub fn configure(&self, lines: &str) {
        fs::write(self.file("more_config"), lines).unwrap();
    }

    /// Breaks every open connection. New ones are still accepted.
    pub fn cut_connections(&self) {
        for socket in self.connections.lock().iter().flatten() {
            let _ = socket.shutdown(Shutdown::Both);
        }
    }

    fn file(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }
}

impl Drop for Sshd {
    fn drop(&mut self) {
        self.cut_connections();
        self.connections.lock().take();
        // Wakes the listener.
        let _ = TcpStream::connect(("127.0.0.1", self.port));
    }
}

fn output(command: &mut Command) -> String {
    let output = command.output().expect("OpenSSH is installed");
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().trim().into()
}
