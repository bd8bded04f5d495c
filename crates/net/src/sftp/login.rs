use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use bydawn_core::settings::Secret;
use bydawn_core::{Context, Error, OrFail, Result};
use russh::client::{self, AuthResult, Handle, KeyboardInteractiveAuthResponse as Interactive};
use russh::keys::{PrivateKey, PrivateKeyWithHashAlg, PublicKey, PublicKeyOrCertificate, decode_secret_key};
use russh::{MethodKind, Preferred};
use russh_sftp::client::SftpSession;
use schemars::JsonSchema;
use serde::Deserialize;

use super::host_keys::{HostKeys, Trust, same_type};

/// How to log in to an SFTP server.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum SshAuth {
    /// A private key: Ed25519, ECDSA or RSA.
    Key {
        /// The key's file, in OpenSSH, PEM or PuTTY format, or the text of that file.
        private_key: String,
        /// The key's passphrase. Default: none.
        passphrase: Option<Secret>,
    },
    /// A password.
    Password {
        /// The user's password.
        password: Secret,
    },
}

pub(super) struct Account {
    pub user: String,
    pub host: String,
    pub port: u16,
    pub auth: SshAuth,
    /// The job file's folder.
    pub folder: PathBuf,
    pub trust: Trust,
}

pub(super) struct Connection {
    pub sftp: SftpSession,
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

    pub async fn connect(&self, cx: &Context) -> Result<Connection> {
        let mut ssh = self.reach(cx).await?;
        let accepted = match &self.auth {
            SshAuth::Key { private_key, passphrase } => {
                let key = read_key(&self.folder, private_key, passphrase.as_ref())?;
                self.offer_key(&mut ssh, key).await
            }
            SshAuth::Password { password } => self.offer_password(&mut ssh, password.expose()).await,
        };
        if !accepted.map_err(broken)? {
            let hint = "Check the user in `url`, and `auth`. It is not tried again, since that could lock the account";
            return Err(Error::lasting("the server refused the login").with_hint(hint));
        }
        let channel = ssh.channel_open_session().await.map_err(broken)?;
        channel.request_subsystem(true, "sftp").await.map_err(broken)?;
        // 16 reads of at most 256 KB are in flight. The library's time-out would count a read's time in that queue.
        let config = russh_sftp::client::Config { request_timeout_secs: 24 * 60 * 60, ..Default::default() };
        let sftp = SftpSession::new_with_config(channel.into_stream(), config).await.map_err(broken)?;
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
            config.preferred.key = types.clone().into();
            config.nodelay = true;
            let refused = Arc::new(OnceLock::new());
            let verifier = Verifier { keys: keys.clone(), refused: refused.clone() };
            cx.meter.count_call();
            let failure = match client::connect(config.into(), (self.host.as_str(), self.port), verifier).await {
                Ok(ssh) => return Ok(ssh),
                Err(error @ russh::Error::NoCommonAlgo { .. }) => Error::lasting(error.to_string()).with_source(error),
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

    async fn offer_key(&self, ssh: &mut Handle<Verifier>, key: PrivateKey) -> Result<bool, russh::Error> {
        let hash = if key.algorithm().is_rsa() { ssh.best_supported_rsa_hash().await?.flatten() } else { None };
        let answer = ssh.authenticate_publickey(&self.user, PrivateKeyWithHashAlg::new(Arc::new(key), hash)).await?;
        Ok(answer.success())
    }

    /// Offers the password once, in the way that the server takes it.
    async fn offer_password(&self, ssh: &mut Handle<Verifier>, password: &str) -> Result<bool, russh::Error> {
        let AuthResult::Failure { remaining_methods, .. } = ssh.authenticate_none(&self.user).await? else {
            return Ok(true);
        };
        if remaining_methods.contains(&MethodKind::Password) {
            return Ok(ssh.authenticate_password(&self.user, password).await?.success());
        }
        let mut password = Some(password.to_owned());
        let mut answer = ssh.authenticate_keyboard_interactive_start(&self.user, None).await?;
        loop {
            let replies = match answer {
                Interactive::InfoRequest { prompts, .. } if prompts.is_empty() => Vec::new(),
                Interactive::InfoRequest { prompts, .. } if prompts.len() == 1 && password.is_some() => {
                    password.take().into_iter().collect()
                }
                last => return Ok(matches!(last, Interactive::Success)),
            };
            answer = ssh.authenticate_keyboard_interactive_respond(replies).await?;
        }
    }
}

/// A path from the job file, where SSH's users are used to `~`.
pub(super) fn resolve(folder: &Path, path: &Path) -> PathBuf {
    match (path.strip_prefix("~"), std::env::home_dir()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => folder.join(path),
    }
}

/// A failure of the connection, which may pass.
pub(super) fn broken(error: impl std::error::Error + Send + Sync + 'static) -> Error {
    Error::passing(format!("the connection failed ({error})")).with_source(error)
}

fn read_key(folder: &Path, setting: &str, passphrase: Option<&Secret>) -> Result<PrivateKey> {
    let is_text = setting.contains("PRIVATE KEY") || setting.contains('\n');
    let text = if is_text {
        setting.to_owned()
    } else {
        // The setting is not quoted: a key in some other form would be shown.
        bydawn_core::text::read_file(&resolve(folder, Path::new(setting)))
            .or_fail("reading the file `auth.private_key`")?
    };
    decode_secret_key(text.trim_start_matches('\u{feff}').trim(), passphrase.map(Secret::expose)).map_err(|error| {
        Error::lasting(format!("`auth.private_key` cannot be used ({error})"))
            .with_hint("Check that it is the private key, not the `.pub` file, and that `auth.passphrase` is right")
            .with_source(error)
    })
}
