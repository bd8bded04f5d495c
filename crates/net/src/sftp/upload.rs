//! Replaces a file on the server so that no reader sees a part of it.

use std::io::Read;

use bydawn_core::{Context, Error, Result};
use futures_util::future::try_join_all;
use russh::ChannelStream;
use russh::client::Msg;
use russh_sftp::client::error::Error as SftpError;
use russh_sftp::client::{Config, RawSftpSession};
use russh_sftp::extensions::{FSYNC, HardlinkExtension};
use russh_sftp::protocol::{FileAttributes, OpenFlags, Packet, StatusCode};

use super::client::Client;
use super::login::Session;

/// Unlike the protocol's own rename, this one replaces a file.
const POSIX_RENAME: &str = "posix-rename@openssh.com";
/// Every server takes a write of this size.
const PIECE: usize = 32_000;
/// So many writes are in flight together. Each such group must end within the time-out.
const PIECES_AT_ONCE: usize = 32;

/// A client that writes. It has a session of its own kind, as only the library's raw one can use every extension.
pub type Uploader = Client<UploadSession>;

pub struct UploadSession {
    raw: RawSftpSession,
    can_replace: bool,
    can_sync: bool,
}

impl Session for UploadSession {
    async fn start(channel: ChannelStream<Msg>, config: Config) -> Result<Self, SftpError> {
        let raw = RawSftpSession::new_with_config(channel, config);
        let offered = raw.init().await?.extensions;
        Ok(Self { raw, can_replace: offered.contains_key(POSIX_RENAME), can_sync: offered.contains_key(FSYNC) })
    }
}

/// Gives `None` for the server's refusal, which keeps the connection.
fn unless_refused<T>(outcome: Result<T, SftpError>) -> Result<Option<T>, SftpError> {
    match outcome {
        Err(SftpError::Status(_)) => Ok(None),
        outcome => outcome.map(Some),
    }
}

impl UploadSession {
    async fn create(&self, path: &str, like: &str) -> Result<String, SftpError> {
        // A run that has lost its lease may still be writing to a file of this name.
        unless_refused(self.raw.remove(path).await)?;
        let flags = OpenFlags::CREATE | OpenFlags::TRUNCATE | OpenFlags::WRITE;
        let handle = self.raw.open(path, flags, FileAttributes::empty()).await?.handle;
        if let Some(mode) = unless_refused(self.raw.stat(like).await)?.and_then(|old| old.attrs.permissions) {
            let attributes = FileAttributes { permissions: Some(mode & 0o777), ..FileAttributes::empty() };
            unless_refused(self.raw.fsetstat(&handle, attributes).await)?;
        }
        Ok(handle)
    }

    async fn write(&self, handle: &str, offset: u64, bytes: &[u8]) -> Result<(), SftpError> {
        let pieces = (offset..).step_by(PIECE).zip(bytes.chunks(PIECE));
        try_join_all(pieces.map(|(at, piece)| self.raw.write(handle, at, piece.to_vec()))).await.map(drop)
    }

    async fn close(&self, handle: &str) -> Result<(), SftpError> {
        if self.can_sync {
            match self.raw.fsync(handle).await {
                Err(SftpError::Status(status)) if status.status_code != StatusCode::Failure => {}
                outcome => drop(outcome?),
            }
        }
        self.raw.close(handle).await.map(drop)
    }

    async fn rename(&self, from: &str, to: &str) -> Result<(), SftpError> {
        if self.can_replace {
            // Both extensions take two paths.
            let paths = HardlinkExtension { oldpath: from.into(), newpath: to.into() };
            match self.raw.extended(POSIX_RENAME, paths.try_into()?).await? {
                Packet::Status(status) if status.status_code == StatusCode::Ok => return Ok(()),
                Packet::Status(status) if status.status_code == StatusCode::Failure => return Err(status.into()),
                // A server may offer an extension that its settings then forbid.
                _ => {}
            }
        }
        if unless_refused(self.raw.rename(from, to).await)?.is_some() {
            return Ok(());
        }
        // Without the extension, the name has no file for a moment.
        let is_uploaded = unless_refused(self.raw.stat(from).await)?.is_some();
        if is_uploaded {
            unless_refused(self.raw.remove(to).await)?;
        }
        self.raw.rename(from, to).await.map(drop)
    }
}

impl Client<UploadSession> {
    /// Whether the server says that this is a file, and not a folder.
    pub fn is_file(&mut self, cx: &Context, path: &str) -> Result<bool> {
        let named = if path.is_empty() { "." } else { path };
        let found = self.ask(cx, path, async |it| unless_refused(it.sftp.raw.stat(named).await))?;
        Ok(found.flatten().is_some_and(|found| found.attrs.file_type().is_file()))
    }

    /// True unless the server says that there is no such file. A drop folder may not tell.
    pub fn exists(&mut self, cx: &Context, path: &str) -> Result<bool> {
        let found = self.ask(cx, path, async |it| match it.sftp.raw.stat(path).await {
            Err(SftpError::Status(status)) if status.status_code == StatusCode::PermissionDenied => Ok(()),
            outcome => outcome.map(drop),
        })?;
        Ok(found.is_some())
    }

    /// Uploads to `temporary`, and renames that to `path`. The file keeps its permissions, if the server lets it.
    pub fn replace(&mut self, cx: &Context, path: &str, temporary: &str, content: &mut dyn Read) -> Result<()> {
        let place = self.describe(path);
        let lost = || Error::lasting(format!("{place}: its folder is not there, or the upload was removed from it"));
        let mut handle = self.ask(cx, path, async |it| it.sftp.create(temporary, path).await)?;
        if handle.is_none() {
            self.make_folders_above(cx, path)?;
            handle = self.ask(cx, path, async |it| it.sftp.create(temporary, path).await)?;
        }
        let handle = handle.ok_or_else(lost)?;
        let (mut offset, mut bytes) = (0, Vec::new());
        while content.take((PIECE * PIECES_AT_ONCE) as u64).read_to_end(&mut bytes)? > 0 {
            self.ask(cx, path, async |it| it.sftp.write(&handle, offset, &bytes).await)?.ok_or_else(lost)?;
            offset += bytes.len() as u64;
            bytes.clear();
        }
        self.ask(cx, path, async |it| it.sftp.close(&handle).await)?.ok_or_else(lost)?;
        cx.confirm_lease()?;
        self.ask(cx, path, async |it| it.sftp.rename(temporary, path).await)?.ok_or_else(lost)
    }

    /// A folder that is there already is refused, like one that may not be made. The upload then tells which it was.
    fn make_folders_above(&mut self, cx: &Context, path: &str) -> Result<()> {
        for folder in path.match_indices('/').map(|(end, _)| &path[..end]).filter(|folder| !folder.is_empty()) {
            self.ask(cx, folder, async |it| unless_refused(it.sftp.raw.mkdir(folder, FileAttributes::empty()).await))?;
        }
        Ok(())
    }
}
