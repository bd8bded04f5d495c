//! The HTTP client beneath `object_store`, whose own can be given no verifier of certificates.

use std::time::Duration;

use async_trait::async_trait;
use object_store::client::{HttpClient, HttpConnector, HttpError, HttpRequest, HttpResponse, HttpService};
use object_store::{ClientConfigKey as Key, ClientOptions};
use rustls::ClientConfig;

use super::listing::encode_keys;

/// Makes the clients for the bucket and for the services that give credentials.
#[derive(Debug)]
pub struct Connector(pub ClientConfig);

impl Connector {
    fn client(&self, options: &ClientOptions) -> reqwest::Result<reqwest::Client> {
        let option = |key| options.get_config_value(&key);
        let period = |key| Duration::try_from(option(key)?.parse::<jiff::SignedDuration>().ok()?).ok();
        let mut builder = reqwest::Client::builder()
            .tls_backend_preconfigured(self.0.clone())
            .user_agent(concat!("bydawn/", env!("CARGO_PKG_VERSION")))
            .http1_only()
            .https_only(option(Key::AllowHttp).is_none_or(|allowed| !allowed.eq_ignore_ascii_case("true")));
        if let Some(url) = option(Key::ProxyUrl) {
            let exceptions = option(Key::ProxyExcludes).and_then(|list| reqwest::NoProxy::from_string(&list));
            builder = builder.proxy(reqwest::Proxy::all(url)?.no_proxy(exceptions));
        }
        if let Some(timeout) = period(Key::Timeout) {
            builder = builder.timeout(timeout);
        }
        if let Some(timeout) = period(Key::ConnectTimeout) {
            builder = builder.connect_timeout(timeout);
        }
        if let Some(timeout) = period(Key::ReadTimeout) {
            builder = builder.read_timeout(timeout);
        }
        builder.build()
    }
}

impl HttpConnector for Connector {
    fn connect(&self, options: &ClientOptions) -> object_store::Result<HttpClient> {
        let failure = |error: reqwest::Error| object_store::Error::Generic { store: "S3", source: error.into() };
        Ok(HttpClient::new(Service(HttpClient::new(self.client(options).map_err(failure)?))))
    }
}

/// Encodes the keys in the reply to a listing, and passes all else through.
#[derive(Debug)]
struct Service(HttpClient);

#[async_trait]
impl HttpService for Service {
    async fn call(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        let is_listing = request.uri().query().is_some_and(|query| query.split('&').any(|it| it == "list-type=2"));
        let response = self.0.execute(request).await?;
        if !is_listing || !response.status().is_success() {
            return Ok(response);
        }
        let (head, body) = response.into_parts();
        let encoded = encode_keys(&String::from_utf8_lossy(&body.bytes().await?));
        Ok(HttpResponse::from_parts(head, encoded.into()))
    }
}
