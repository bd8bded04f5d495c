//! Passwords are tried on a server in this process, since OpenSSH checks them against the system's accounts.

use std::net::TcpListener;
use std::sync::Arc;

use bydawn_core::ErrorKind::{Lasting, Passing};
use bydawn_core::Result;
use parking_lot::Mutex;
use russh::keys::PrivateKey;
use russh::keys::ssh_key::private::Ed25519Keypair;
use russh::server::{self, Auth, ChannelOpenHandle, Msg, Response, Session};
use russh::{Channel, MethodKind};
use russh_sftp::protocol::StatusCode;

use super::support::{Job, assert_fails, cx};

/// Notes the passwords that it is offered.
struct Gate {
    offered: Arc<Mutex<Vec<String>>>,
    /// What it wants next after a right answer, if the login has two steps.
    second_step: Option<MethodKind>,
}

impl Gate {
    fn judge(&mut self, is_right: bool) -> Auth {
        match self.second_step.take() {
            _ if !is_right => Auth::reject(),
            Some(next) => Auth::Reject { proceed_with_methods: Some([next][..].into()), partial_success: true },
            None => Auth::Accept,
        }
    }
}

impl server::Handler for Gate {
    type Error = russh::Error;

    async fn auth_password(&mut self, user: &str, password: &str) -> Result<Auth, Self::Error> {
        self.offered.lock().push(password.into());
        Ok(self.judge((user, password) == ("me@pim", "right")))
    }

    async fn auth_publickey(&mut self, _: &str, key: server::VerifiedPublicKey<'_>) -> Result<Auth, Self::Error> {
        Ok(self.judge(key.public_key.key_data() == user_key().public_key().key_data()))
    }

    async fn auth_keyboard_interactive<'a>(
        &'a mut self,
        user: &str,
        _: &str,
        response: Option<Response<'a>>,
    ) -> Result<Auth, Self::Error> {
        match response.and_then(|mut answers| answers.next()) {
            Some(answer) => self.auth_password(user, str::from_utf8(&answer).unwrap()).await,
            None => {
                let prompts = vec![("Password: ".into(), false)].into();
                Ok(Auth::Partial { name: "".into(), instructions: "".into(), prompts })
            }
        }
    }

    async fn channel_open_session(
        &mut self,
        channel: Channel<Msg>,
        reply: ChannelOpenHandle,
        _: &mut Session,
    ) -> Result<(), Self::Error> {
        reply.accept().await;
        russh_sftp::server::run(channel.into_stream(), NoFiles).await;
        Ok(())
    }
}

struct NoFiles;

impl russh_sftp::server::Handler for NoFiles {
    type Error = StatusCode;

    fn unimplemented(&self) -> StatusCode {
        StatusCode::NoSuchFile
    }
}

fn job(listener: &TcpListener, auth: &str, more: &str) -> Job {
    let url = format!("sftp://me%40pim@{}/~/p.csv", listener.local_addr().unwrap());
    let fingerprint = host_key().fingerprint(Default::default());
    let auth = format!("auth = {{ {auth} }}");
    Job::new(format!("type = 'sftp'\nurl = '{url}'\nfingerprint = '{fingerprint}'\nready = {{}}\n{auth}\n{more}"))
}

fn host_key() -> PrivateKey {
    Ed25519Keypair::from_seed(&[7; 32]).into()
}

fn user_key() -> PrivateKey {
    Ed25519Keypair::from_seed(&[8; 32]).into()
}

fn log_in(methods: &[MethodKind], password: &str) -> (Result<String>, Vec<String>) {
    check(methods, None, &format!("type = 'password', password = '{password}'"))
}

/// Checks a job against a server that offers `methods`. Also gives the passwords that the server saw.
fn check(methods: &[MethodKind], second_step: Option<MethodKind>, auth: &str) -> (Result<String>, Vec<String>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (job, offered) = (job(&listener, auth, ""), Arc::new(Mutex::new(Vec::new())));
    let (mut config, gate) = (server::Config::default(), Gate { offered: offered.clone(), second_step });
    (config.keys, config.methods, config.auth_rejection_time) = (vec![host_key()], methods.into(), Default::default());
    listener.set_nonblocking(true).unwrap();
    let runtime = tokio::runtime::Runtime::new().unwrap();
    runtime.spawn(async move {
        let (socket, _) = tokio::net::TcpListener::from_std(listener)?.accept().await?;
        server::run_stream(config.into(), socket, gate).await?.await
    });
    let outcome = job.start().source.check(&cx());
    (outcome, offered.lock().clone())
}

#[test]
fn a_password_is_offered_once_in_the_way_that_the_server_takes_it() {
    for methods in [&[MethodKind::Password, MethodKind::KeyboardInteractive][..], &[MethodKind::KeyboardInteractive]] {
        assert!(log_in(methods, "right").0.unwrap().ends_with("/~/p.csv yet"));
        let (outcome, offered) = log_in(methods, "wrong");
        assert_fails(outcome, Lasting, "refused the login");
        assert_eq!(offered, ["wrong"]);
    }
}

#[test]
fn a_key_and_a_password_are_offered_in_the_order_that_the_server_wants() {
    use MethodKind::{KeyboardInteractive, Password, PublicKey};
    let key = user_key().to_openssh(Default::default()).unwrap();
    let auth = |password| format!("type = 'key', private_key = {:?}, password = '{password}'", key.as_str());
    for (first, second) in [(PublicKey, Password), (PublicKey, KeyboardInteractive), (Password, PublicKey)] {
        let (outcome, offered) = check(&[first], Some(second), &auth("right"));
        assert!(outcome.is_ok() && offered == ["right"], "{first:?}, {second:?}: {outcome:?}");
        let (outcome, offered) = check(&[first], Some(second), &auth("wrong"));
        assert_fails(outcome, Lasting, "refused the login");
        assert_eq!(offered, ["wrong"]);
    }
}

#[test]
fn a_silent_server_times_out() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    assert_fails(
        job(&listener, "type = 'password', password = ''", "timeout = '100ms'").read(),
        Passing,
        "did not answer within 100ms",
    );
}
