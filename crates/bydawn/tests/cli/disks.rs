//! A disk that is really full, and a state folder that its user may not write to.
#![cfg(target_os = "linux")]

use std::fs;
use std::io::{Read, Write};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Stdio;

use rustix::process::geteuid;

use crate::shop::{NIGHT_1, NIGHT_2, Shop, Target, catalogue};
use crate::site::{Outcome, Running, night, run};

/// A small file system at the site's `disk`, in a mount namespace that ends with its one waiting process.
struct Disk<'a> {
    shop: &'a Shop,
    holder: String,
    _running: Running,
}

impl<'a> Disk<'a> {
    fn mount(shop: &'a Shop) -> Self {
        fs::create_dir(shop.path("disk")).unwrap();
        let namespaces = if geteuid().is_root() { "-m" } else { "-rm" };
        let script = "mount -t tmpfs -o size=4m tmpfs disk && echo && read -r line";
        let mut holder = shop.line(&["unshare", namespaces, "sh", "-c", script], "");
        holder.stdin(Stdio::piped());
        let mut running = Running::start(holder);
        let is_mounted = running.child().stdout.as_mut().unwrap().read_exact(&mut [0]).is_ok();
        assert!(is_mounted, "this test needs the right to mount a tmpfs{}", running.finish());
        Self { shop, holder: running.child().id().to_string(), _running: running }
    }

    /// A file of the disk, as seen from outside.
    fn path(&self, name: &str) -> PathBuf {
        format!("/proc/{}/cwd/disk/{name}", self.holder).into()
    }

    fn night(&self, day: u32, options: &str) -> Outcome {
        let user: &[&str] = if geteuid().is_root() { &[] } else { &["-U", "--preserve-credentials"] };
        run(self.shop.under(&[&["nsenter", "-t", &self.holder, "-m", "-w"], user].concat(), &night(day, options)))
    }

    fn fill_but_for(&self, kilobytes: u64) {
        let mut filler = fs::File::create(self.path("filler")).unwrap();
        assert_eq!(filler.write_all(&vec![1; 5 << 20]).unwrap_err().kind(), std::io::ErrorKind::StorageFull);
        filler.set_len(filler.metadata().unwrap().len() - (kilobytes << 10)).unwrap();
    }
}

/// Leaves more room each time, so that a later write fails, until the night fits.
fn fills_up(target: &str, options: &str, step: u64) {
    for room in (0..).map(|n| n * step) {
        let shop = Shop::new(Target::Sqlite);
        shop.replace("job.toml", "${TARGET_URL}", target);
        let disk = Disk::mount(&shop);
        disk.night(1, options).exits(0).counts(NIGHT_1);
        shop.publish(&catalogue(2));
        disk.fill_but_for(room);
        let outcome = disk.night(2, options);
        if outcome.code == Some(0) {
            return assert!(room > step, "the night fitted too soon");
        }
        let outcome = outcome.exits(1);
        assert!(["is full", "No space left"].iter().any(|it| outcome.stderr.contains(it)), "{room} KB{outcome}");
        fs::remove_file(disk.path("filler")).unwrap();
        // A write whose outcome did not fit is repeated, and may then count as created or as updated.
        let counts = disk.night(2, options).exits(0).json()["counts"].take();
        let count = |name| counts[name].as_u64().unwrap();
        let found = [count("created") + count("updated"), count("unchanged"), count("invalid"), count("deactivated")];
        assert_eq!(found, [22, 37, 2, 3]);
        if disk.path("shop.db").exists() {
            fs::copy(disk.path("shop.db"), shop.path("shop.db")).unwrap();
        }
        shop.is_as_after(&[1, 2]);
    }
}

#[test]
#[ignore = "needs the right to mount"]
fn the_states_disk_fills_up() {
    fills_up("sqlite:shop.db", "--state disk", 100);
}

#[test]
#[ignore = "needs the right to mount"]
fn the_targets_disk_fills_up() {
    fills_up("sqlite:disk/shop.db", "", 12);
}

#[test]
fn a_read_only_state_stops_the_run_before_any_write() {
    const NOBODY: u32 = 65534;
    let shop = Shop::before_night_2(Target::Sqlite);
    let shell = |script: &str| run(shop.line(&["sh", "-c", script, env!("CARGO_BIN_EXE_bydawn")], "")).exits(0);
    // Root may write anywhere, and another user may have no way to the binary.
    if geteuid().is_root() {
        shell(&format!("chown -R {NOBODY} ."));
    }
    shell("ln \"$0\" bydawn || cp \"$0\" bydawn");
    let as_user = || {
        let mut command = shop.line(&[shop.path("bydawn").to_str().unwrap()], &night(2, ""));
        if geteuid().is_root() {
            command.uid(NOBODY).gid(NOBODY);
        }
        run(command)
    };
    for what in ["-R .bydawn", ".bydawn/job", ".bydawn/job/ledger.db", ".bydawn/job/parts"] {
        shell(&format!("chmod a-w {what}"));
        let outcome = as_user();
        shell("chmod -R u+w .bydawn");
        outcome.exits(1).says("state folder").says("writable");
        shop.is_as_after(&[1]);
    }
    as_user().exits(0).counts(NIGHT_2);
    shop.is_as_after(&[1, 2]);
}
