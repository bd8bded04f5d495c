//! Connects to Temporal, by the variables that its own tools read.

use std::collections::BTreeMap;
use std::sync::Arc;

use bydawn_core::settings::Secret;
use bydawn_core::{Error, OrFail, Result, with_causes};
use bydawn_net::tls::{Convention, Trust, Verifier, certificates};
use temporalio_client::{Client, ClientOptions, ClientTlsOptions, Connection, ConnectionOptions, TlsOptions};
use url::Url;

type Variables = BTreeMap<String, String>;

pub async fn connect(variables: &Variables) -> Result<Client> {
    let given = |name: &str, default| variables.get(name).map_or(default, |value| value.trim());
    let address = given("TEMPORAL_ADDRESS", "localhost:7233");
    let namespace = given("TEMPORAL_NAMESPACE", "default");
    let key = variables.get("TEMPORAL_API_KEY").map(|key| Secret::from(key.trim()).expose().to_owned());
    let tls = tls(variables, key.is_some())?;
    let url = Url::parse(&format!("{}://{address}", if tls.is_some() { "https" } else { "http" }));
    let url = url.ok().filter(|_| !address.contains(['/', '@']));
    let url = url.ok_or_else(|| Error::usage("TEMPORAL_ADDRESS: expected HOST:PORT, such as localhost:7233"))?;
    let server = url.origin().ascii_serialization();
    let options = ConnectionOptions::new(url).maybe_api_key(key).maybe_tls_options(tls);
    let connection = Connection::connect(options.build()).await.map_err(|error| {
        Error::lasting(format!("cannot connect to Temporal at {server}: {}", with_causes(&error)))
            .with_hint("Check TEMPORAL_ADDRESS, TEMPORAL_API_KEY and the TEMPORAL_TLS variables")
            .with_source(error)
    })?;
    log::info!("connected to Temporal at {server}, namespace `{namespace}`");
    Client::new(connection, ClientOptions::new(namespace).build()).or_fail("setting up Temporal's client")
}

/// A key or a certificate switches TLS on, unless `TEMPORAL_TLS` says otherwise.
fn tls(variables: &Variables, has_key: bool) -> Result<Option<TlsOptions>> {
    let file = |name: &str| {
        let read = |path| std::fs::read(path).map_err(|why| Error::usage(format!("{name}: cannot read {path}: {why}")));
        variables.get(name).map(read).transpose()
    };
    let authority =
        variables.get("TEMPORAL_TLS_SERVER_CA_CERT_PATH").map(|path| certificates(path.as_ref())).transpose();
    let authority = authority.map_err(|why| Error::usage(format!("TEMPORAL_TLS_SERVER_CA_CERT_PATH: {why}")))?;
    let client = match (file("TEMPORAL_TLS_CLIENT_CERT_PATH")?, file("TEMPORAL_TLS_CLIENT_KEY_PATH")?) {
        (Some(chain), Some(key)) => {
            Some(ClientTlsOptions::builder().client_cert(chain).client_private_key(key).build())
        }
        (None, None) => None,
        _ => return Err(Error::usage("TEMPORAL_TLS_CLIENT_CERT_PATH and TEMPORAL_TLS_CLIENT_KEY_PATH go together")),
    };
    let name = variables.get("TEMPORAL_TLS_SERVER_NAME").cloned();
    let is_on = match variables.get("TEMPORAL_TLS").map(|value| value.trim().to_lowercase()).as_deref() {
        None => has_key || authority.is_some() || client.is_some() || name.is_some(),
        Some("true" | "1") => true,
        Some("false" | "0") => false,
        Some(_) => return Err(Error::usage("TEMPORAL_TLS: expected true or false")),
    };
    let verifier = Verifier::new(authority.map_or(Trust::System, Trust::Only), Convention::Curl);
    let options = TlsOptions::builder().server_cert_verifier(Arc::new(verifier)).maybe_domain(name);
    Ok(is_on.then(|| options.maybe_client_tls_options(client).build()))
}
