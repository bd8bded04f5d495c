use std::io::Read;
use std::time::SystemTime;

use bydawn_core::{OrFail, Result, Stop};
use object_store::aws::AmazonS3;
use object_store::path::Path;
use object_store::{ObjectStore, ObjectStoreExt};

use super::download::Download;
use super::failure::failure;
use super::listing;
use crate::driver::Driver;

/// The least that S3 takes as a piece of an upload, and so the memory that an upload needs.
const PIECE: u64 = 5 << 20;

pub struct Bucket {
    store: AmazonS3,
    driver: Driver,
}

pub struct Metadata {
    pub size: u64,
    pub modified: SystemTime,
    pub tag: Option<String>,
}

impl Bucket {
    pub(super) fn new(store: AmazonS3, driver: Driver) -> Self {
        Self { store, driver }
    }

    /// The names of the objects and folders directly in a folder.
    pub fn list(&self, stop: &Stop, folder: &str) -> Result<Vec<String>> {
        let folder = path(folder)?;
        let listed = self.wait(stop, self.store.list_with_delimiter(Some(&folder)))?.map_err(failure)?;
        let keys = listed.objects.iter().map(|object| &object.location).chain(&listed.common_prefixes);
        Ok(keys.filter_map(|key| listing::name(key.as_ref(), folder.as_ref())).collect())
    }

    pub fn metadata(&self, stop: &Stop, key: &str) -> Result<Option<Metadata>> {
        let path = path(key)?;
        let mut outcome = self.wait(stop, self.store.head(&path))?;
        // The reply to a HEAD has no body, and only the body of a refusal tells a wrong key from a missing right.
        if matches!(outcome, Err(object_store::Error::PermissionDenied { .. })) {
            outcome = self.wait(stop, self.store.get(&path))?.map(|reply| reply.meta);
        }
        let found = unless_absent(outcome)?;
        Ok(found.map(|it| Metadata { size: it.size, modified: it.last_modified.into(), tag: it.e_tag }))
    }

    pub fn get<'a>(&'a self, stop: &'a Stop, key: &str) -> Result<Option<Download<'a>>> {
        let found = unless_absent(self.wait(stop, self.store.get(&path(key)?))?)?;
        Ok(found.map(|reply| Download::new(&self.driver, stop, reply.into_stream())))
    }

    /// The object appears whole or not at all.
    pub fn put(&self, stop: &Stop, key: &str, mut content: impl Read) -> Result<()> {
        let mut next = || {
            let mut piece = Vec::with_capacity(PIECE as usize);
            content.by_ref().take(PIECE).read_to_end(&mut piece).or_fail("reading what is to be stored").map(|_| piece)
        };
        let path = path(key)?;
        let mut piece = next()?;
        if (piece.len() as u64) < PIECE {
            return self.wait(stop, self.store.put(&path, piece.into()))?.map(drop).map_err(failure);
        }
        let mut upload = self.wait(stop, self.store.put_multipart(&path))?.map_err(failure)?;
        let send = || {
            while !piece.is_empty() {
                self.wait(stop, upload.put_part(piece.into()))?.map_err(failure)?;
                piece = next()?;
            }
            self.wait(stop, upload.complete())?.map(drop).map_err(failure)
        };
        let outcome = { send }();
        outcome.inspect_err(|_| drop(self.wait(stop, upload.abort())))
    }

    pub fn remove(&self, stop: &Stop, key: &str) -> Result<()> {
        unless_absent(self.wait(stop, self.store.delete(&path(key)?))?).map(drop)
    }

    /// The client has its own time-outs, so only a stop cuts the wait short.
    fn wait<T>(&self, stop: &Stop, work: impl Future<Output = T>) -> Result<T> {
        self.driver.wait(work, || stop.check())
    }
}

fn path(key: &str) -> Result<Path> {
    Path::parse(key).or_fail("the name cannot be used in a bucket")
}

fn unless_absent<T>(outcome: object_store::Result<T>) -> Result<Option<T>> {
    match outcome {
        Err(object_store::Error::NotFound { .. }) => Ok(None),
        outcome => outcome.map(Some).map_err(failure),
    }
}
