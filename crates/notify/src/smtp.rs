//! Hands a mail to an SMTP server, for each recipient that the server takes.

use std::sync::Arc;
use std::time::Duration;

use bydawn_core::{Context, Error, OrFail, Result};
use bydawn_net::http::Client;
use bydawn_net::tls::Verifier;
use lettre::transport::smtp;
use lettre::transport::smtp::authentication::{Credentials, DEFAULT_MECHANISMS, Mechanism};
use lettre::transport::smtp::client::{CertificateStore, SmtpConnection, TlsParameters};
use lettre::transport::smtp::commands::{Data, Mail, Rcpt};
use lettre::transport::smtp::extension::{ClientId, Extension, MailBodyParameter, MailParameter};
use lettre::{Address, Message};
use schemars::JsonSchema;
use serde::Deserialize;

const TIMEOUT: Duration = Duration::from_secs(20);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Security {
    Starttls,
    Implicit,
    None,
}

#[derive(Clone)]
pub(crate) enum SmtpLogin {
    Password(Credentials),
    /// XOAUTH2 as `user`, with a token that `issuer` fetches.
    OAuth {
        user: String,
        issuer: Arc<Client>,
    },
}

impl SmtpLogin {
    fn credentials(&self, cx: &Context) -> Result<(&'static [Mechanism], Credentials)> {
        match self {
            Self::Password(credentials) => Ok((DEFAULT_MECHANISMS, credentials.clone())),
            Self::OAuth { user, issuer } => {
                let token = issuer.new_token(cx)?.ok_or_else(|| Error::lasting("`auth` gives no token"))?;
                Ok((&[Mechanism::Xoauth2], Credentials::new(user.clone(), token.secret().expose().to_owned())))
            }
        }
    }
}

#[derive(Clone)]
pub(crate) struct SmtpServer {
    pub host: String,
    pub port: u16,
    pub security: Security,
    pub verifier: Arc<Verifier>,
    pub login: Option<SmtpLogin>,
}

impl SmtpServer {
    /// Succeeds if the server took the mail for any recipient, and then logs each that it refused. Sending the mail
    /// again for those would repeat it for the others.
    pub fn send(&self, cx: &Context, message: &Message) -> Result<()> {
        let mut connection = self.connect(cx)?;
        let outcome = self.transfer(&mut connection, message);
        connection.abort();
        outcome
    }

    fn connect(&self, cx: &Context) -> Result<SmtpConnection> {
        let login = self.login.as_ref().map(|login| login.credentials(cx)).transpose()?;
        let tls = (self.security != Security::None).then(|| self.tls_parameters()).transpose()?;
        let open = || {
            let name = ClientId::default();
            let at_once = tls.as_ref().filter(|_| self.security == Security::Implicit);
            let address = (self.host.as_str(), self.port);
            let mut connection = SmtpConnection::connect(address, Some(TIMEOUT), &name, at_once, None)?;
            if let Some(tls) = tls.as_ref().filter(|_| self.security == Security::Starttls) {
                connection.starttls(tls, &name)?;
            }
            Ok(connection)
        };
        let mut connection = open().map_err(|error| self.failure(error))?;
        if tls.is_some() {
            self.check_certificate(&connection)?;
        }
        if let Some((mechanisms, credentials)) = &login {
            connection.auth(mechanisms, credentials).map_err(|error| self.failure(error))?;
        }
        Ok(connection)
    }

    /// The library cannot be given a verifier. So it checks only that the server has its certificate's key, and
    /// [`check_certificate`](Self::check_certificate) does the rest before anything but the greeting is sent.
    fn tls_parameters(&self) -> Result<TlsParameters> {
        let builder = TlsParameters::builder(self.host.clone()).certificate_store(CertificateStore::None);
        let builder = builder.dangerous_accept_invalid_certs(true).dangerous_accept_invalid_hostnames(true);
        builder.build().or_fail("setting up TLS")
    }

    fn check_certificate(&self, connection: &SmtpConnection) -> Result<()> {
        let chain = connection.certificate_chain().map_err(|error| self.failure(error))?;
        self.verifier.check(&self.host, &chain).map_err(|error| {
            Error::passing(format!("{}:{}: {error}", self.host, self.port))
                .with_hint("If the certificate is private, set `ca` to its authority's PEM file, or to its own")
                .with_source(error)
        })
    }

    /// The library's own `send` gives up at the first recipient that is refused, so the commands are given here.
    fn transfer(&self, connection: &mut SmtpConnection, message: &Message) -> Result<()> {
        let envelope = message.envelope();
        let content = message.formatted();
        let mut parameters = Vec::new();
        let is_ascii = |address: &Address| AsRef::<str>::as_ref(address).is_ascii();
        let offers = |extension| connection.server_info().supports_feature(extension);
        if offers(Extension::SmtpUtfEight) && !envelope.to().iter().chain(envelope.from()).all(is_ascii) {
            parameters.push(MailParameter::SmtpUtfEight);
        }
        if offers(Extension::EightBitMime) && !content.is_ascii() {
            parameters.push(MailParameter::Body(MailBodyParameter::EightBitMime));
        }
        connection.command(Mail::new(envelope.from().cloned(), parameters)).map_err(|error| self.failure(error))?;
        let mut refusals = Vec::new();
        for recipient in envelope.to() {
            match connection.command(Rcpt::new(recipient.clone(), Vec::new())) {
                Ok(_) => {}
                Err(error) if error.status().is_some() => refusals.push((recipient, error)),
                Err(error) => return Err(self.failure(error)),
            }
        }
        let named: Vec<_> = refusals.iter().map(|(recipient, error)| format!("{recipient}: {error}")).collect();
        let named = named.join("; ");
        if refusals.len() == envelope.to().len() {
            let message = format!("{}:{} takes no mail for {named}", self.host, self.port);
            let may_pass = refusals.iter().any(|(_, error)| error.is_transient());
            return Err(if may_pass { Error::passing(message) } else { Error::lasting(message) });
        }
        connection.command(Data).and_then(|_| connection.message(&content)).map_err(|error| self.failure(error))?;
        if !refusals.is_empty() {
            log::warn!("the mail went to the other recipients, but not to {named}");
        }
        Ok(())
    }

    fn failure(&self, error: smtp::Error) -> Error {
        let message = format!("{}:{}: {error}", self.host, self.port);
        let is_lasting = error.is_permanent() || error.is_client();
        let failure = if is_lasting { Error::lasting(message) } else { Error::passing(message) };
        failure.with_source(error)
    }
}
