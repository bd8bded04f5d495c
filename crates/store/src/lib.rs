//! Where jobs keep their state: in a folder, or shared, with the ledger in PostgreSQL and the parts in S3 or a folder.

mod ledger;
mod locks;
mod parts;
mod schema;
mod server;

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bydawn_core::{Error, Result, Stop};
use bydawn_engine::State;
use bydawn_net::postgres::Address;

use schema::Schema;
use server::Server;

/// The state of any number of jobs. By default each job's is beside its file.
#[derive(Clone, Default)]
pub struct StateStore(Option<Place>);

#[derive(Clone)]
enum Place {
    Folder(PathBuf),
    Shared(Arc<Server>),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    /// Creates nothing: a job that has never run has an empty state.
    Read,
    /// For remarks, messages and the audit trail, which are written without the run lock.
    Annotate,
    /// With the job's run lock.
    Write,
}

/// An address that is mistyped, or in another form, must not become a folder with a password in its name.
fn is_no_folder(text: &str) -> bool {
    let text = text.trim().to_lowercase();
    ["://", "host=", "dbname=", "password="].iter().any(|mark| text.contains(mark))
        || ["postgres:", "postgresql:", "jdbc:", "s3:"].iter().any(|start| text.starts_with(start))
}

/// A state's folder or URL, fit to be shown.
pub fn without_password(state: &Path) -> PathBuf {
    match state.to_string_lossy().split_once("://") {
        Some((scheme, address)) => format!("{scheme}://{}", Address::without_password(address)).into(),
        None => state.to_owned(),
    }
}

impl StateStore {
    /// `state` is a folder or a PostgreSQL URL, and `parts` a folder or an S3 URL. Connects to nothing yet.
    ///
    /// Of the `variables`, `PGPASSWORD` and those that start with `AWS_` are used.
    pub fn new(state: Option<&OsStr>, parts: Option<&str>, variables: &BTreeMap<String, String>) -> Result<Self> {
        let text = state.and_then(OsStr::to_str).unwrap_or_default().trim();
        let url = text.split_once("://");
        match url.map(|(scheme, address)| (scheme.to_lowercase(), address)) {
            Some((scheme, address)) if scheme == "postgres" || scheme == "postgresql" => {
                Ok(Self(Some(Place::Shared(Arc::new(Server::new(address, parts, variables)?)))))
            }
            _ if is_no_folder(text) => {
                Err(Error::usage("the state is kept in a folder, or at `postgres://user@host/database`")
                    .with_hint("A bucket can take the retained parts, with --parts"))
            }
            _ if parts.is_some() => {
                Err(Error::usage("a place for parts goes with a state at `postgres://…`; a folder keeps its own"))
            }
            _ => Ok(Self(state.map(|folder| Place::Folder(folder.into())))),
        }
    }

    pub fn is_shared(&self) -> bool {
        matches!(self.0, Some(Place::Shared(_)))
    }

    /// Once `stop` says so, no call to a shared state is waited for more than a few seconds.
    pub fn set_stop(&self, stop: Stop) {
        if let Some(Place::Shared(server)) = &self.0 {
            server.stop.get_or_init(|| stop);
        }
    }

    /// Reaches a shared state and the place of the job's parts, and changes nothing. Gives that place.
    pub fn check(&self, job: &str) -> Result<Option<String>> {
        let Some(Place::Shared(server)) = &self.0 else { return Ok(None) };
        Schema::of(server.clone(), job).check().map(Some)
    }

    /// Without credentials. `folder` is the one that holds the job's file.
    pub fn name(&self, folder: &Path) -> String {
        match self.place(folder) {
            Place::Folder(root) => std::path::absolute(&root).unwrap_or(root).display().to_string(),
            Place::Shared(server) => server.name(),
        }
    }

    /// Refuses a state that was left behind by a move.
    pub fn open(&self, folder: &Path, job: &str, access: Access) -> Result<State> {
        let state = self.open_even_if_moved(folder, job, access)?;
        if access == Access::Write && self.is_shared() && state.ledger.latest_run()?.is_none() {
            self.refuse_to_start_over(folder, job)?;
        }
        let Some(place) = state.ledger.moved_to()? else { return Ok(state) };
        Err(Error::usage(format!("the state of `{job}` was moved from {} to {place}", self.name(folder)))
            .with_hint("Name that with --state. If `bydawn move` was cut off, run it again"))
    }

    fn refuse_to_start_over(&self, folder: &Path, job: &str) -> Result<()> {
        let beside = Self::default();
        if beside.open(folder, job, Access::Read).and_then(|old| old.ledger.latest_run()).ok().flatten().is_none() {
            return Ok(());
        }
        Err(Error::usage(format!("`{job}` has runs in {}, and none in {}", beside.name(folder), self.name(folder)))
            .with_hint("Take them along with `bydawn move`, or put that folder away to start from nothing"))
    }

    pub fn open_even_if_moved(&self, folder: &Path, job: &str, access: Access) -> Result<State> {
        match (self.place(folder), access) {
            (Place::Folder(root), Access::Read) => State::read(&root, job),
            (Place::Folder(root), Access::Annotate) => State::annotate(&root, job),
            (Place::Folder(root), Access::Write) => State::lock(&root, job),
            (Place::Shared(server), _) => Schema::of(server, job).open(access),
        }
    }

    fn place(&self, folder: &Path) -> Place {
        self.0.clone().unwrap_or_else(|| Place::Folder(folder.join(".bydawn")))
    }
}
