//! Proves to a server who the user is.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use bydawn_core::settings::Secret;
use bydawn_core::{Error, OrFail, Result};
use russh::MethodKind;
use russh::client::{AuthResult, Handle, Handler, KeyboardInteractiveAuthResponse as Interactive};
use russh::keys::{HashAlg, PrivateKey, PrivateKeyWithHashAlg, decode_secret_key};
use schemars::JsonSchema;
use serde::Deserialize;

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
        /// The user's password, for a server that wants it as well as the key. Default: none.
        password: Option<Secret>,
    },
    /// A password.
    Password {
        /// The user's password.
        password: Secret,
    },
}

/// What has not been offered yet.
pub(super) struct Credentials<'a> {
    key: Option<PrivateKey>,
    password: Option<&'a Secret>,
}

impl<'a> Credentials<'a> {
    /// A key's file is relative to `folder`.
    pub fn read(auth: &'a SshAuth, folder: &Path) -> Result<Self> {
        Ok(match auth {
            SshAuth::Key { private_key, passphrase, password } => {
                Self { key: Some(read_key(folder, private_key, passphrase.as_ref())?), password: password.as_ref() }
            }
            SshAuth::Password { password } => Self { key: None, password: Some(password) },
        })
    }

    /// Offers each once, in the order in which the server asks for them. The inner error is the server's refusal.
    pub async fn offer(mut self, ssh: &mut Handle<impl Handler>, user: &str) -> Result<Result<()>, russh::Error> {
        let mut answer = ssh.authenticate_none(user).await?;
        while let AuthResult::Failure { remaining_methods: wanted, partial_success } = answer {
            answer = if let Some(key) = self.key.take_if(|_| wanted.contains(&MethodKind::PublicKey)) {
                offer_key(ssh, user, key).await?
            } else if let Some(password) = self.password.take_if(|_| wanted.contains(&MethodKind::Password)) {
                ssh.authenticate_password(user, password.expose()).await?
            } else if let Some(password) = self.password.take_if(|_| wanted.contains(&MethodKind::KeyboardInteractive))
            {
                answer_prompt(ssh, user, password.expose()).await?
            } else {
                return Ok(Err(refusal(&wanted, partial_success)));
            };
        }
        Ok(Ok(()))
    }
}

fn refusal(wanted: &[MethodKind], is_partial: bool) -> Error {
    let methods = wanted.iter().map(<&str>::from).collect::<Vec<_>>().join(" or ");
    if is_partial {
        return Error::lasting(format!("the server took the first step of the login, and now wants {methods}"))
            .with_hint("For a key and a password, set `auth.private_key` and `auth.password`, with the type `key`");
    }
    let takes = if methods.is_empty() { String::new() } else { format!("; it takes {methods}") };
    Error::lasting(format!("the server refused the login{takes}"))
        .with_hint("Check the user in `url`, and `auth`. It is not tried again, since that could lock the account")
}

/// An RSA key signs under three names. A server may announce none of them, or more than it takes from this user.
async fn offer_key(ssh: &mut Handle<impl Handler>, user: &str, key: PrivateKey) -> Result<AuthResult, russh::Error> {
    let key = Arc::new(key);
    let is_rsa = key.algorithm().is_rsa();
    let announced = if is_rsa { ssh.best_supported_rsa_hash().await?.flatten() } else { None };
    let mut answer = ssh.authenticate_publickey(user, PrivateKeyWithHashAlg::new(key.clone(), announced)).await?;
    for hash in [Some(HashAlg::Sha512), Some(HashAlg::Sha256), None] {
        let may_try_another = matches!(&answer, AuthResult::Failure { remaining_methods, partial_success: false }
            if remaining_methods.contains(&MethodKind::PublicKey));
        if is_rsa && may_try_another && hash != announced {
            answer = ssh.authenticate_publickey(user, PrivateKeyWithHashAlg::new(key.clone(), hash)).await?;
        }
    }
    Ok(answer)
}

/// Gives the password to the first prompt, and gives up at any other.
async fn answer_prompt(ssh: &mut Handle<impl Handler>, user: &str, password: &str) -> Result<AuthResult, russh::Error> {
    let mut password = Some(password.to_owned());
    let mut answer = ssh.authenticate_keyboard_interactive_start(user, None).await?;
    loop {
        let replies = match answer {
            Interactive::Success => return Ok(AuthResult::Success),
            Interactive::Failure { remaining_methods, partial_success } => {
                return Ok(AuthResult::Failure { remaining_methods, partial_success });
            }
            Interactive::InfoRequest { prompts, .. } if prompts.is_empty() => Vec::new(),
            Interactive::InfoRequest { prompts, .. } if prompts.len() == 1 && password.is_some() => {
                password.take().into_iter().collect()
            }
            Interactive::InfoRequest { .. } => {
                return Ok(AuthResult::Failure {
                    remaining_methods: russh::MethodSet::empty(),
                    partial_success: false,
                });
            }
        };
        answer = ssh.authenticate_keyboard_interactive_respond(replies).await?;
    }
}

/// A path from the job file, where SSH's users are used to `~`.
pub(super) fn resolve(folder: &Path, path: &Path) -> PathBuf {
    match (path.strip_prefix("~"), std::env::home_dir()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => folder.join(path),
    }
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
