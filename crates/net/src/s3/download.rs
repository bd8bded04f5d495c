use std::io::{self, Read};

use bydawn_core::Stop;
use bytes::Bytes;
use futures_util::TryStreamExt;
use futures_util::stream::BoxStream;

use super::failure::failure;
use crate::driver::Driver;

type Body = BoxStream<'static, object_store::Result<Bytes>>;

/// An object's content. Its errors carry an [`Error`](bydawn_core::Error).
pub struct Download<'a> {
    driver: &'a Driver,
    stop: &'a Stop,
    body: Body,
    unread: Bytes,
}

impl<'a> Download<'a> {
    pub(crate) fn new(driver: &'a Driver, stop: &'a Stop, body: Body) -> Self {
        Self { driver, stop, body, unread: Bytes::new() }
    }
}

impl Read for Download<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.unread.is_empty() {
            match self.driver.wait(self.body.try_next(), || self.stop.check())?.map_err(failure)? {
                Some(more) => self.unread = more,
                None => return Ok(0),
            }
        }
        let piece = self.unread.split_to(buffer.len().min(self.unread.len()));
        buffer[..piece.len()].copy_from_slice(&piece);
        Ok(piece.len())
    }
}
