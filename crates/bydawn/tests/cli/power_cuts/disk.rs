//! Replays what `strace -f -y -xx` saw, to tell what a power cut would leave of a folder at each moment.

use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::path::{Path, PathBuf};

pub const CALLS: &str =
    "trace=/^(open|openat|mkdir|mkdirat|rename|renameat2?|unlink|unlinkat|write|pwrite64|ftruncate|fsync|fdatasync)$";

/// Files by their path within the folder.
pub type Files = BTreeMap<PathBuf, Vec<u8>>;

/// What the folders list, and what the files hold. A sync of a file saves no name, nor one of a folder any content.
#[derive(Clone, Default)]
struct Layer {
    /// A file's number, or `None` for a folder.
    names: BTreeMap<PathBuf, Option<usize>>,
    contents: HashMap<usize, Vec<u8>>,
}

impl Layer {
    fn files(&self) -> Files {
        let is_reachable = |path: &Path| path.ancestors().all(|it| it == Path::new("") || self.names.contains_key(it));
        let content = |file| self.contents.get(&file).cloned().unwrap_or_default();
        let reachable = self.names.iter().filter(|(path, _)| is_reachable(path));
        reachable.filter_map(|(path, file)| Some((path.clone(), content((*file)?)))).collect()
    }
}

#[derive(Clone)]
pub struct Disk {
    root: PathBuf,
    written: Layer,
    synced: Layer,
}

/// The files just before a sync ends, which is when the most is at stake.
pub struct Moment {
    /// What a cut may leave.
    pub written: Files,
    /// What a cut must leave.
    pub synced: Files,
}

/// The bytes that are spelt as `\x41` between the first quotes or angle brackets.
fn bytes(argument: &str) -> Vec<u8> {
    argument.split("\\x").skip(1).map(|hex| u8::from_str_radix(&hex[..2], 16).unwrap()).collect()
}

impl Disk {
    /// Takes the files at the top of the folder as synced.
    pub fn new(root: &Path) -> Self {
        let mut layer = Layer::default();
        for (number, entry) in fs::read_dir(root).unwrap().map(Result::unwrap).enumerate() {
            layer.names.insert(entry.file_name().into(), Some(number));
            layer.contents.insert(number, fs::read(entry.path()).unwrap());
        }
        Self { root: root.canonicalize().unwrap(), written: layer.clone(), synced: layer }
    }

    /// A change counts from the start of its call, and a sync from its end, for what was written before its start.
    /// The syncs of paths that `is_lost` chooses do nothing. The last moment is the end of the trace.
    pub fn replay(mut self, trace: &str, is_lost: impl Fn(&Path) -> bool) -> Vec<Moment> {
        let (mut moments, mut syncing) = (Vec::new(), HashMap::new());
        for line in trace.lines().filter(|line| !line.contains(" = -1 ")) {
            let (thread, call) = line.split_once(' ').unwrap();
            let is_unfinished = call.ends_with("<unfinished ...>");
            if let Some((name, rest)) = call.trim().split_once('(').filter(|_| !call.contains("resumed>")) {
                let arguments: Vec<_> = rest.split(')').next().unwrap().split(", ").collect();
                if !name.ends_with("sync") {
                    self.change(name, &arguments);
                } else if let Some(path) = self.path(arguments[0]).filter(|path| !is_lost(path)) {
                    syncing.insert(thread, (path, self.written.clone()));
                }
            }
            if !is_unfinished && let Some((path, before)) = syncing.remove(thread) {
                moments.push(self.moment());
                self.sync(&path, before);
            }
        }
        moments.push(self.moment());
        moments
    }

    fn moment(&self) -> Moment {
        Moment { written: self.written.files(), synced: self.synced.files() }
    }

    /// `None` for what is outside the folder.
    fn path(&self, argument: &str) -> Option<PathBuf> {
        let path = self.root.join(String::from_utf8(bytes(argument)).ok()?);
        Some(path.strip_prefix(&self.root).ok()?.components().collect())
    }

    fn sync(&mut self, path: &Path, mut before: Layer) {
        if let Some(Some(file)) = before.names.get(path) {
            self.synced.contents.extend(before.contents.remove_entry(file));
        } else {
            self.synced.names.retain(|name, _| name.parent() != Some(path));
            self.synced.names.extend(before.names.into_iter().filter(|(name, _)| name.parent() == Some(path)));
        }
    }

    fn change(&mut self, call: &str, arguments: &[&str]) -> Option<()> {
        let named = |n| self.path(arguments.iter().filter(|it| it.starts_with('"')).nth(n)?);
        if ["write", "pwrite64", "ftruncate"].contains(&call) {
            let file = (*self.written.names.get(&self.path(arguments[0])?)?)?;
            let content = self.written.contents.get_mut(&file)?;
            let number = |n: usize| arguments[n].split(' ').next().unwrap().parse::<usize>().unwrap();
            if call == "ftruncate" {
                content.resize(number(1), 0);
            } else {
                let (data, start) = (bytes(arguments[1]), if call == "write" { content.len() } else { number(3) });
                content.resize(content.len().max(start + data.len()), 0);
                content[start..start + data.len()].copy_from_slice(&data);
            }
            return Some(());
        }
        let (path, second) = (named(0)?, named(1));
        let Layer { names, contents } = &mut self.written;
        if call.starts_with("mkdir") {
            names.entry(path).or_insert(None);
        } else if call.starts_with("unlink") {
            names.remove(&path);
        } else if call.starts_with("rename") {
            let file = names.remove(&path)?;
            names.insert(second?, file);
        } else if arguments.iter().any(|it| it.contains("O_CREAT")) && !names.contains_key(&path) {
            names.insert(path, Some(contents.len()));
            contents.insert(contents.len(), Vec::new());
        }
        Some(())
    }
}
