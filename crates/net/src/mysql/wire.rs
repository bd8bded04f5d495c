//! Sends and receives whole packets.

use bydawn_core::{Error, Result};
use bytes::BytesMut;
use mysql_common::proto::MySerialize;
use mysql_common::proto::codec::PacketCodec;
use mysql_common::proto::codec::error::PacketCodecError;
use mysql_common::proto::sync_framed::MySyncFramed;

use super::failure::{Failure, broken, malformed};
use super::reply::server_error;
use super::socket::{Limits, Socket};

/// The most that any server can be set to.
pub(super) const LARGEST_PACKET: u32 = 1 << 30;
const BUFFER: usize = 64 << 10;

pub(super) struct Wire {
    framed: MySyncFramed<Socket>,
    packet: Vec<u8>,
}

impl Wire {
    pub fn new(socket: Socket) -> Self {
        let mut codec = PacketCodec::default();
        codec.max_allowed_packet = LARGEST_PACKET as usize;
        let framed = MySyncFramed::construct(BytesMut::with_capacity(BUFFER), BytesMut::new(), codec, socket);
        Self { framed, packet: Vec::new() }
    }

    /// Goes on over another socket. What has arrived unasked over this one must not count as having come over that.
    pub fn switch(self, change: impl FnOnce(Socket) -> Result<Socket>) -> Result<Self> {
        let (unread, unsent, codec, socket) = self.framed.destruct();
        if !unread.is_empty() {
            return Err(malformed());
        }
        Ok(Self { framed: MySyncFramed::construct(unread, unsent, codec, change(socket)?), packet: self.packet })
    }

    pub fn limits(&mut self) -> &mut Limits {
        &mut self.framed.get_mut().limits
    }

    /// Begins a new exchange with this command.
    pub fn command(&mut self, code: u8, argument: &[u8]) -> Result<()> {
        self.framed.codec_mut().reset_seq_id();
        self.framed.send(&mut bytes::Buf::chain(&[code][..], argument)).map_err(lost)
    }

    pub fn send(&mut self, mut packet: &[u8]) -> Result<()> {
        self.framed.send(&mut packet).map_err(lost)
    }

    /// The next packet, unless that is an error.
    pub fn receive(&mut self) -> Result<&[u8], Failure> {
        self.packet.clear();
        self.packet.shrink_to(16 * BUFFER);
        if !self.framed.next_packet(&mut self.packet).map_err(lost)? {
            return Err(Error::passing("MySQL closed the connection").into());
        }
        match self.packet.split_first() {
            Some((0xff, error)) => Err(Failure::Server(server_error(error).ok_or_else(malformed)?)),
            _ => Ok(&self.packet),
        }
    }

    /// The packet that was received last.
    pub fn last(&self) -> &[u8] {
        &self.packet
    }
}

pub(super) fn serialized(packet: &impl MySerialize) -> Vec<u8> {
    let mut bytes = Vec::new();
    packet.serialize(&mut bytes);
    bytes
}

fn lost(error: PacketCodecError) -> Error {
    match error {
        PacketCodecError::Io(error) => broken(error),
        // A server that ends a connection sends its reason out of turn.
        _ => Error::passing("MySQL broke the connection off, or the server is of another kind"),
    }
}
