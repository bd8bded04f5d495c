use bydawn_core::{Context, Error, Result};
use wildmatch::WildMatch;

use super::ready::Ready;
use super::settings::Pick;
use super::{FileSystem, Stat};
use crate::template::Template;

/// How uploads in progress and markers end. A wildcard matches these only if it spells them out.
const NOT_DATA: [&str; 9] =
    [".tmp", ".temp", ".part", ".partial", ".filepart", ".crdownload", ".done", ".ready", ".ok"];
/// How hidden files and Excel's lock files start.
const HIDDEN: [&str; 2] = [".", "~$"];

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Found {
    pub path: String,
    pub stat: Stat,
}

/// Turns a job's path into tonight's files.
pub(super) struct Finder {
    pub written: String,
    template: Template,
    pick: Pick,
}

impl Finder {
    pub fn new(path: &str, pick: Pick) -> Result<Self, String> {
        if path.is_empty() || path.ends_with('/') {
            return Err("expected the path of a file; for all in a folder, end it with `/*.csv` or the like".into());
        }
        if path.contains("**") {
            return Err("`**` is not supported: write `*` for each level of folders".into());
        }
        Ok(Self { written: path.into(), template: Template::parse(path, &[])?, pick })
    }

    pub fn tonight(&self, cx: &Context) -> String {
        self.template.fill(cx.night, &[], str::to_owned)
    }

    pub fn may_find_many(&self) -> bool {
        self.pick == Pick::All && is_wild(&self.written)
    }

    /// A file's name, with its folders from the first wildcard on.
    pub fn name<'a>(&self, path: &'a str) -> &'a str {
        let folders = self.written.split('/').skip_while(|part| !is_wild(part)).count().saturating_sub(1);
        path.rmatch_indices('/').nth(folders).map_or(path, |(slash, _)| &path[slash + 1..])
    }

    /// The files to read, in order.
    pub fn find(&self, cx: &Context, system: &mut impl FileSystem, ready: &Ready) -> Result<Vec<Found>> {
        let pattern = self.tonight(cx);
        let mut paths = expand(cx, system, &pattern)?;
        let markers: std::collections::HashSet<_> = paths.iter().filter_map(|path| ready.marker(cx, path)).collect();
        paths.retain(|path| !markers.contains(path));
        paths.sort_by(|a, b| natord::compare(a, b).then_with(|| a.cmp(b)));
        let mut found = Vec::new();
        for path in paths {
            match system.stat(cx, &path)? {
                Some(stat) if !stat.is_folder => found.push(Found { path, stat }),
                Some(_) if !is_wild(&pattern) => {
                    let error = Error::lasting(format!("{} is a folder", system.describe(&path)));
                    return Err(error.with_hint("To read the files in it, add `/*.csv` or the like"));
                }
                // Leaving out a match would make a part of the feed pass for all of it.
                None if path.contains(char::REPLACEMENT_CHARACTER) => {
                    return Err(Error::lasting(format!("the name of {} is not UTF-8", system.describe(&path))));
                }
                _ => {}
            }
        }
        Ok(match self.pick {
            Pick::All => found,
            Pick::Newest => found.into_iter().max_by_key(|file| file.stat.modified).into_iter().collect(),
            Pick::Last => found.pop().into_iter().collect(),
        })
    }
}

fn is_wild(pattern: &str) -> bool {
    pattern.contains(['*', '?'])
}

fn expand(cx: &Context, system: &mut impl FileSystem, pattern: &str) -> Result<Vec<String>> {
    let mut paths = vec![String::new()];
    for part in pattern.split_inclusive('/') {
        if !is_wild(part) {
            paths.iter_mut().for_each(|path| path.push_str(part));
            continue;
        }
        let (wildcard, slash) = part.strip_suffix('/').map_or((part, ""), |wildcard| (wildcard, "/"));
        let matcher = WildMatch::new(wildcard);
        for folder in std::mem::take(&mut paths) {
            let names = system.list(cx, &folder)?.into_iter();
            let names = names.filter(|name| matcher.matches(name) && is_data(name, wildcard));
            paths.extend(names.map(|name| format!("{folder}{name}{slash}")));
        }
    }
    Ok(paths)
}

fn is_data(name: &str, wildcard: &str) -> bool {
    let (name, wildcard) = (name.to_lowercase(), wildcard.to_lowercase());
    HIDDEN.iter().all(|start| !name.starts_with(start) || wildcard.starts_with(start))
        && NOT_DATA.iter().all(|end| !name.ends_with(end) || wildcard.ends_with(end))
}
