//! Blocking HTTP calls to servers on loopback.

use std::sync::LazyLock;
use std::time::Duration;

use reqwest::header::HeaderMap;
use reqwest::{Certificate, Client, RequestBuilder};
use serde_json::Value;

use crate::runtime::{self, RUNTIME};

const TIMEOUT: Duration = Duration::from_secs(90);

static PLAIN: LazyLock<Client> = LazyLock::new(|| client(None));

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: String,
}

impl Reply {
    pub fn is_success(&self) -> bool {
        (200..300).contains(&self.status)
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap_or_else(|error| panic!("{error} in {self:?}"))
    }
}

/// `None` means that nothing answered.
pub fn get(url: &str) -> Option<Reply> {
    send("GET", url, &[], "")
}

pub fn send(method: &str, url: &str, headers: &[(&str, &str)], body: &str) -> Option<Reply> {
    let request = PLAIN.request(method.parse().expect("an HTTP method"), url).body(body.to_owned());
    execute(headers.iter().fold(request, |request, (name, value)| request.header(*name, *value))).ok()
}

pub(crate) fn client(trusted: Option<Certificate>) -> Client {
    // The runtime chooses the TLS provider.
    LazyLock::force(&RUNTIME);
    Client::builder().no_proxy().timeout(TIMEOUT).tls_certs_only(trusted).build().expect("an HTTP client")
}

pub(crate) fn execute(request: RequestBuilder) -> reqwest::Result<Reply> {
    runtime::run(async move {
        let response = request.send().await?;
        let (status, headers) = (response.status().as_u16(), response.headers().clone());
        Ok(Reply { status, headers, body: response.text().await? })
    })
}
