//! A bucket of S3-compatible storage, behind calls that block. For the `s3` source and for retained parts.

mod download;
mod settings;

use std::io::Read;
use std::time::SystemTime;

use bydawn_core::settings::redact;
use bydawn_core::{Error, OrFail, Result, Stop, shorten};
use bydawn_driver::Driver;
use object_store::aws::AmazonS3;
use object_store::path::Path;
use object_store::{ObjectStore, ObjectStoreExt};

pub use download::Download;
pub use settings::{Location, Settings};

/// The least that S3 takes as a piece of an upload, and so the memory that an upload needs.
const PIECE: u64 = 5 << 20;

pub struct Bucket {
    store: AmazonS3,
    driver: Driver,
}

pub struct Facts {
    pub size: u64,
    pub modified: SystemTime,
    pub tag: Option<String>,
}

impl Bucket {
    /// The names of the objects and folders directly in a folder.
    pub fn list(&self, stop: &Stop, folder: &str) -> Result<Vec<String>> {
        let listed = self.wait(stop, self.store.list_with_delimiter(Some(&path(folder)?)))?.map_err(failure)?;
        let paths = listed.objects.iter().map(|object| &object.location).chain(&listed.common_prefixes);
        // Some programs store an empty object under a folder's own name.
        let inside = paths.filter(|path| path.as_ref() != folder.trim_matches('/'));
        Ok(inside.filter_map(Path::filename).map(str::to_owned).collect())
    }

    pub fn facts(&self, stop: &Stop, key: &str) -> Result<Option<Facts>> {
        let found = unless_absent(self.wait(stop, self.store.head(&path(key)?))?)?;
        Ok(found.map(|it| Facts { size: it.size, modified: it.last_modified.into(), tag: it.e_tag }))
    }

    pub fn get<'a>(&'a self, stop: &'a Stop, key: &str) -> Result<Option<Download<'a>>> {
        let found = unless_absent(self.wait(stop, self.store.get(&path(key)?))?)?;
        Ok(found.map(|reply| Download::new(self, stop, reply.into_stream())))
    }

    /// The object appears whole or not at all.
    pub fn put(&self, stop: &Stop, key: &str, mut content: impl Read) -> Result<()> {
        let mut next = || {
            let mut piece = Vec::with_capacity(PIECE as usize);
            content.by_ref().take(PIECE).read_to_end(&mut piece).or_fail("reading what is to be stored").map(|_| piece)
        };
        let (path, mut piece) = (path(key)?, next()?);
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

/// The library gives most refusals no type of their own, so their status is read from its words.
fn failure(error: object_store::Error) -> Error {
    let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
    let (whole, root) = (error.to_string(), causes.last().map(ToString::to_string).unwrap_or_default());
    let after = |mark: &str| whole.split_once(mark).map(|(_, rest)| rest);
    let Some(status) = after("status code: ").and_then(|rest| rest.get(..3)?.parse::<u16>().ok()) else {
        return Error::passing(shorten(&redact(&root), 300));
    };
    let code =
        after("<Code>").and_then(|rest| rest.split_once('<')).map(|(code, _)| format!(" ({})", shorten(code, 60)));
    let message = format!("the storage answered {status}{}", code.unwrap_or_default());
    match status {
        408 | 429 | 500.. => Error::passing(message),
        401 | 403 => Error::lasting(message).with_hint("Check the keys, and that they may list and use the bucket"),
        _ => Error::lasting(message).with_hint("Check the bucket's name, the region and the endpoint"),
    }
}
