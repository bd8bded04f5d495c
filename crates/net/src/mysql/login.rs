//! The handshake: TLS, and then the proof of the password.

use bydawn_core::{Error, OrFail, Result};
use mysql_common::auth::plugins::{AuthProc, ChallengeResponsePlugin, Context};
use mysql_common::collations::CollationId;
use mysql_common::constants::{CapabilityFlags, MariadbCapabilities};
use mysql_common::io::ParseBuf;
use mysql_common::packets::{AuthPlugin, AuthSwitchRequest, HandshakePacket, HandshakeResponse, SslRequest};

use super::address::Address;
use super::failure::{Failure, malformed};
use super::socket::{Limits, Socket};
use super::wire::{LARGEST_PACKET, Wire, serialized};
use crate::tls::TlsMode;

/// `FOUND_ROWS` has an update count the rows that it matched. Without `LOCAL_FILES`, no server can ask for a file.
const CAPABILITIES: CapabilityFlags = CapabilityFlags::CLIENT_PROTOCOL_41
    .union(CapabilityFlags::CLIENT_SECURE_CONNECTION)
    .union(CapabilityFlags::CLIENT_PLUGIN_AUTH)
    .union(CapabilityFlags::CLIENT_CONNECT_WITH_DB)
    .union(CapabilityFlags::CLIENT_TRANSACTIONS)
    .union(CapabilityFlags::CLIENT_FOUND_ROWS)
    .union(CapabilityFlags::CLIENT_MULTI_STATEMENTS)
    .union(CapabilityFlags::CLIENT_MULTI_RESULTS);
/// These are used if the server has them. MariaDB leaves out the first, to say that it has capabilities of its own.
const OPTIONAL: CapabilityFlags =
    CapabilityFlags::CLIENT_LONG_PASSWORD.union(CapabilityFlags::CLIENT_PLUGIN_AUTH_LENENC_CLIENT_DATA);
const MOST_CHALLENGES: usize = 8;

/// A connection that has logged in, and whether its columns' descriptions have MariaDB's further field.
pub(super) fn log_in(address: &Address, limits: Limits) -> Result<(Wire, bool), Failure> {
    let mut wire = Wire::new(Socket::connect(address, limits)?);
    let greeting: HandshakePacket<'_> = ParseBuf(wire.receive()?).parse(()).map_err(|_| malformed())?;
    let greeting = greeting.into_owned();
    let offered = greeting.capabilities();
    if greeting.protocol_version() != 10 || !offered.contains(CAPABILITIES) {
        return Err(malformed().into());
    }
    let mut capabilities = CAPABILITIES | (OPTIONAL & offered);
    let extensions = greeting.mariadb_ext_capabilities() & MariadbCapabilities::MARIADB_CLIENT_EXTENDED_METADATA;

    let is_encrypted = uses_tls(address, offered.contains(CapabilityFlags::CLIENT_SSL))?;
    if is_encrypted {
        capabilities |= CapabilityFlags::CLIENT_SSL;
        let request = SslRequest::new(capabilities, LARGEST_PACKET, CollationId::UTF8MB4_GENERAL_CI as u8);
        wire.send(&serialized(&request.with_mariadb_capabilities(extensions)))?;
        wire = wire.switch(|socket| socket.encrypted(address.tls.config()?, &address.host))?;
    }

    let mut login = Login { address, is_encrypted, nonce: greeting.nonce() };
    // The server names the account's own method next, if it is another.
    let method = greeting.auth_plugin().filter(|method| *method == AuthPlugin::CachingSha2Password);
    let method = method.unwrap_or(AuthPlugin::MysqlNativePassword);
    let mut procedure = login.begin(&method)?;
    let proof = login.answer(&mut procedure, &login.nonce)?;
    let (user, database) = (address.user.as_bytes(), address.database.as_bytes());
    let version = (8, 0, 0);
    let response = HandshakeResponse::new(
        proof,
        version,
        Some(user),
        Some(database),
        Some(method),
        capabilities,
        None,
        LARGEST_PACKET,
    );
    wire.send(&serialized(&response.with_mariadb_ext_capabilities(extensions)))?;

    for _ in 0..MOST_CHALLENGES {
        let proof = match wire.receive()? {
            [0, ..] => return Ok((wire, !extensions.is_empty())),
            [1, challenge @ ..] => login.answer(&mut procedure, challenge)?,
            packet => {
                let switch: AuthSwitchRequest<'_> = ParseBuf(packet).parse(()).map_err(|_| malformed())?;
                let method = switch.auth_plugin();
                procedure = login.begin(&method)?;
                // Any other method's nonce ends in a NUL that is no part of it.
                let whole = packet.last_chunk::<32>().filter(|_| method == AuthPlugin::Ed25519);
                login.nonce = whole.map_or(switch.plugin_data(), |whole| whole).to_vec();
                login.answer(&mut procedure, &login.nonce)?
            }
        };
        proof.map_or(Ok(()), |proof| wire.send(&proof))?;
    }
    Err(malformed().into())
}

fn uses_tls(address: &Address, is_offered: bool) -> Result<bool> {
    match address.tls.mode().map_err(Error::lasting)? {
        TlsMode::Disable => Ok(false),
        TlsMode::Prefer => Ok(is_offered && address.socket.is_none()),
        TlsMode::Require if is_offered => Ok(true),
        TlsMode::Require => Err(Error::lasting("the server does not offer TLS")),
    }
}

struct Login<'a> {
    address: &'a Address,
    is_encrypted: bool,
    nonce: Vec<u8>,
}

impl Login<'_> {
    fn begin(&self, method: &AuthPlugin<'_>) -> Result<AuthProc> {
        let name = String::from_utf8_lossy(method.as_bytes());
        let unsupported = || Error::lasting(format!("the account logs in with `{name}`, which is not supported"));
        match method {
            AuthPlugin::MysqlClearPassword if !self.is_encrypted && self.address.socket.is_none() => {
                Err(Error::lasting("the server asks for the password itself, which is sent only over TLS"))
            }
            AuthPlugin::MysqlOldPassword | AuthPlugin::Parsec => Err(unsupported()),
            _ => method.init().map_err(|_| unsupported()),
        }
    }

    /// What to send, if anything.
    fn answer(&self, procedure: &mut AuthProc, challenge: &[u8]) -> Result<Option<Vec<u8>>> {
        Ok(procedure.run(self, challenge).or_fail("cannot log in")?.data().map(<[u8]>::to_vec))
    }
}

impl Context for &Login<'_> {
    fn pass(&self) -> &[u8] {
        self.address.password.as_ref().map_or(&[], |password| password.expose().as_bytes())
    }

    fn is_ipc_transport(&self) -> bool {
        self.address.socket.is_some()
    }

    fn is_tls_transport(&self) -> bool {
        self.is_encrypted
    }

    fn scramble(&self) -> &[u8] {
        &self.nonce
    }

    fn server_key_pem(&self) -> Option<&[u8]> {
        None
    }
}
