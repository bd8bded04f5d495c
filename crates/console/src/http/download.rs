//! A file that is written as it is sent, so that its size does not matter.

use std::io::{self, BufWriter, Write};

use axum::body::{Body, Bytes};
use axum::http::header::{CONTENT_DISPOSITION, CONTENT_TYPE};
use axum::response::{IntoResponse, Response};
use bydawn_core::Result;
use http_body_util::channel::{Channel, Sender};
use tokio::runtime::Handle;
use tokio::time::timeout;

use super::server::CLIENT_TIMEOUT;
use super::text::encoded;

const PIECE: usize = 64 << 10;

/// A failure of `write` breaks the connection, so that half a file is never taken for a whole one.
pub fn download(
    file_name: &str,
    media_type: &str,
    write: impl FnOnce(&mut (dyn Write + Send)) -> Result<()> + Send + 'static,
) -> Response {
    let (sender, channel) = Channel::new(2);
    let mut pipe = Pipe { sender, runtime: Handle::current() };
    tokio::task::spawn_blocking(move || {
        let mut out = BufWriter::with_capacity(PIECE, &mut pipe);
        let written = write(&mut out).and_then(|()| Ok(out.flush()?));
        drop(out.into_parts());
        if let Err(error) = written {
            pipe.sender.abort(io::Error::other(error));
        }
    });
    let disposition = format!("attachment; filename*=UTF-8''{}", encoded(file_name));
    ([(CONTENT_TYPE, media_type.to_owned()), (CONTENT_DISPOSITION, disposition)], Body::new(channel)).into_response()
}

struct Pipe {
    sender: Sender<Bytes, io::Error>,
    runtime: Handle,
}

impl Write for Pipe {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let sent = self.sender.send_data(Bytes::copy_from_slice(bytes));
        self.runtime.block_on(async { timeout(CLIENT_TIMEOUT, sent).await })?.map_err(io::Error::other)?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
