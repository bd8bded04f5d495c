//! Connects to a server that is trusted, and logs in.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use bydawn_core::{Context, Error, OrFail, Result};
use russh::client::{self, GexParams, Handle, Msg};
use russh::keys::{PublicKey, PublicKeyOrCertificate};
use russh::{ChannelStream, Preferred};
use russh_sftp::client::error::Error as SftpError;
use russh_sftp::client::{Config, SftpSession};

use super::algorithms;
use super::auth::{Credentials, SshAuth};
use super::host_keys::{HostKeys, Trust, same_type};

pub(super) struct Account {
    pub user: String,
    pub host: String,
    pub port: u16,
    pub auth: SshAuth,
    /// The job file's folder.
    pub folder: PathBuf,
    pub trust: Trust,
    pub legacy_algorithms: bool,
}

/// One of the library's ways to speak SFTP over a channel.
pub trait Session: Sized {
    fn start(channel: ChannelStream<Msg>, config: Config) -> impl Future<Output = Result<Self, SftpError>>;
}

impl Session for SftpSession {
    async fn start(channel: ChannelStream<Msg>, config: Config) -> Result<Self, SftpError> {
        Self::new_with_config(channel, config).await
    }
}

pub(super) struct Connection<S> {
    pub sftp: S,
    _ssh: Handle<Verifier>,
}

struct Verifier {
    keys: HostKeys,
    refused: Arc<OnceLock<(PublicKey, Error)>>,
}

impl client::Handler for Verifier {
    type Error = russh::Error;

    async fn check_server_key(&mut self, shown: &PublicKeyOrCertificate) -> Result<bool, Self::Error> {
        let PublicKeyOrCertificate::PublicKey { key, .. } = shown else { return Ok(false) };
        let Err(error) = self.keys.verify(key) else { return Ok(true) };
        self.refused.get_or_init(|| (key.clone(), error));
        Ok(false)
    }
}

impl Account {
    pub fn address(&self) -> String {
        let host = if self.host.contains(':') { format!("[{}]", self.host) } else { self.host.clone() };
        format!("sftp://{}@{host}:{}", self.user, self.port)
    }

    pub async fn connect<S: Session>(&self, cx: &Context) -> Result<Connection<S>> {
        let mut ssh = self.reach(cx).await?;
        let credentials = Credentials::read(&self.auth, &self.folder)?;
        credentials.offer(&mut ssh, &self.user).await.map_err(broken)??;
        let channel = ssh.channel_open_session().await.map_err(broken)?;
        channel.request_subsystem(true, "sftp").await.map_err(broken)?;
        // 16 reads of at most 256 KB are in flight. The library's time-out would count a read's time in that queue.
        let config = Config { request_timeout_secs: 24 * 60 * 60, ..Default::default() };
        let sftp = S::start(channel.into_stream(), config).await.map_err(broken)?;
        Ok(Connection { sftp, _ssh: ssh })
    }

    /// Connects, as far as a trusted host key.
    async fn reach(&self, cx: &Context) -> Result<Handle<Verifier>> {
        let keys = self.trust.keys_of(&self.host, self.port)?;
        let mut types = Preferred::DEFAULT.key.to_vec();
        types.sort_by_key(|algorithm| !keys.has(algorithm));
        let mut first_refusal = None;
        loop {
            let mut config = client::Config::default();
            config.preferred = algorithms::preferred(self.legacy_algorithms);
            // As OpenSSH does, this takes a group of 2048 bits from a server that has no larger one.
            config.gex = GexParams::new(2048, 4096, 8192).or_fail("setting up SSH")?;
            config.preferred.key = types.clone().into();
            config.nodelay = true;
            let refused = Arc::new(OnceLock::new());
            let verifier = Verifier { keys: keys.clone(), refused: refused.clone() };
            cx.meter.count_call();
            let failure = match client::connect(config.into(), (self.host.as_str(), self.port), verifier).await {
                Ok(ssh) => return Ok(ssh),
                Err(russh::Error::NoCommonAlgo { theirs, .. }) => algorithms::none_in_common(&theirs),
                Err(error) => broken(error),
            };
            let Some((key, refusal)) = refused.get() else { return Err(first_refusal.unwrap_or(failure)) };
            let refusal = first_refusal.get_or_insert_with(|| refusal.clone());
            // A fingerprint does not tell its key's type, so the server is asked for each of its others.
            let offered = types.len();
            types.retain(|algorithm| !same_type(key, algorithm));
            if self.trust.fingerprint.is_none() || types.is_empty() || types.len() == offered {
                return Err(refusal.clone());
            }
        }
    }
}

/// A failure of the connection, which may pass.
pub(super) fn broken(error: impl std::error::Error + Send + Sync + 'static) -> Error {
    Error::passing(format!("the connection failed ({error})")).with_source(error)
}
