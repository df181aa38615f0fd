//! HTTP calls to a hook: no redirects, a time limit, and errors that quote neither a URL nor an answer.

use std::error::Error;
use std::time::Duration;

use reqwest::{Certificate, Client, ClientBuilder, RequestBuilder, Response, StatusCode, redirect};
use url::{Host, Url};

use super::secret::Secret;
use crate::api::Api;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Debug, thiserror::Error)]
pub enum CallError {
    #[error("could not be reached: {0}")]
    NotSent(String),
    /// The call may or may not have had its effect.
    #[error("gave no answer: {0}")]
    NoAnswer(String),
    #[error("answered {0}{note}", note = if .0.is_redirection() { ", and Salve follows no redirect" } else { "" })]
    Status(StatusCode),
    #[error("{0}")]
    Unusable(String),
}

impl CallError {
    /// Asking again will not help until a person has changed something.
    pub fn is_lasting(&self) -> bool {
        match self {
            Self::NotSent(_) | Self::NoAnswer(_) => false,
            Self::Status(status) => !status.is_server_error() && ![408, 409, 429].contains(&status.as_u16()),
            Self::Unusable(_) => true,
        }
    }

    pub fn may_have_run(&self) -> bool {
        match self {
            Self::NoAnswer(_) => true,
            // A 302 or 303 is also how a form says that it has done its work.
            Self::Status(status) => status.is_server_error() || [302, 303].contains(&status.as_u16()),
            Self::NotSent(_) | Self::Unusable(_) => false,
        }
    }
}

impl From<reqwest::Error> for CallError {
    fn from(error: reqwest::Error) -> Self {
        let error = error.without_url();
        let mut cause: &dyn Error = &error;
        while let Some(source) = cause.source() {
            cause = source;
        }
        if error.is_connect() { Self::NotSent(cause.to_string()) } else { Self::NoAnswer(cause.to_string()) }
    }
}

impl Secret {
    pub async fn read(api: &Api, namespace: &str, name: &str) -> Result<Self, String> {
        Self::read_or_advise(api, namespace, name, "list it in the chart's rbac.hookSecrets").await
    }

    /// One that a watcher needs, to read a status.
    pub(crate) async fn read_for_source(api: &Api, namespace: &str, name: &str) -> Result<Self, String> {
        Self::read_or_advise(api, namespace, name, "list its namespace in the chart's rbac.secretNamespaces")
            .await
    }

    pub(crate) async fn read_or_advise(
        api: &Api,
        namespace: &str,
        name: &str,
        remedy: &str,
    ) -> Result<Self, String> {
        let title = format!("{namespace}/{name}");
        match api.secret(namespace, name).await {
            Ok(Some(data)) => Ok(Self { title, data }),
            Ok(None) => Err(format!("Secret {title} does not exist")),
            Err(error) if error.code() == Some(403) => {
                Err(format!("reading Secret {title} is forbidden; {remedy}"))
            }
            Err(error) => Err(format!("Secret {title} could not be read: {error}")),
        }
    }
}

pub(super) fn client(
    server: &Url,
    authority: Option<&str>,
    skips_verification: bool,
) -> Result<Client, String> {
    finish(builder(server, authority, skips_verification)?)
}

/// Trusts only `authority` if there is one, and otherwise the system's store.
pub(super) fn builder(
    server: &Url,
    authority: Option<&str>,
    skips_verification: bool,
) -> Result<ClientBuilder, String> {
    let mut client = Client::builder().redirect(redirect::Policy::none()).connect_timeout(CONNECT_TIMEOUT);
    if is_loopback(server) {
        client = client.no_proxy();
    }
    Ok(match authority {
        _ if skips_verification => client.tls_certs_only([]).tls_danger_accept_invalid_certs(true),
        Some(pem) => match Certificate::from_pem_bundle(pem.as_bytes()) {
            Ok(certificates) if !certificates.is_empty() => client.tls_certs_only(certificates),
            _ => return Err("the Secret's ca.crt holds no certificate in PEM".to_owned()),
        },
        // Plain HTTP must work in an image that has no certificate store.
        None if server.scheme() == "http" => client.tls_certs_only([]),
        None => client,
    })
}

pub(super) fn finish(client: ClientBuilder) -> Result<Client, String> {
    client.build().map_err(|error| format!("cannot set up TLS: {}", error.source().unwrap_or(&error)))
}

fn is_loopback(server: &Url) -> bool {
    match server.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}

pub(super) async fn send(request: RequestBuilder, limit: Duration) -> Result<Response, CallError> {
    let response = request.timeout(limit).send().await?;
    if response.status().is_success() { Ok(response) } else { Err(CallError::Status(response.status())) }
}
