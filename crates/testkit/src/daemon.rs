use std::fs::File;
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

/// Loopback ports that are free now, and differ.
pub fn free_ports<const N: usize>() -> [u16; N] {
    let held: [_; N] = std::array::from_fn(|_| TcpListener::bind("127.0.0.1:0").unwrap());
    held.each_ref().map(|listener| listener.local_addr().unwrap().port())
}

/// A server's process, which is killed when this is dropped.
pub struct Daemon {
    process: Child,
    log: PathBuf,
}

impl Daemon {
    /// Runs it in `folder`, and waits until it `is_up`.
    pub fn start(command: &mut Command, folder: &Path, mut is_up: impl FnMut() -> bool) -> Self {
        let log = folder.join("server.log");
        let file = File::create(&log).unwrap();
        command.current_dir(folder).stdin(Stdio::null()).stdout(file.try_clone().unwrap()).stderr(file);
        let process = command.spawn().unwrap_or_else(|error| panic!("{:?}: {error}", command.get_program()));
        let (mut daemon, began) = (Self { process, log }, Instant::now());
        while !is_up() {
            let is_coming = daemon.process.try_wait().unwrap().is_none() && began.elapsed() < Duration::from_secs(120);
            assert!(is_coming, "{command:?} did not come up:\n{}", std::fs::read_to_string(&daemon.log).unwrap());
            std::thread::sleep(Duration::from_millis(200));
        }
        daemon
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
