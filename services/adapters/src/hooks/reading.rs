//! Reads an answer over HTTP, with what a Secret holds, and up to a limit on its size.

use std::time::Duration;

use reqwest::{Client, Identity, Method};
use serde_json::Value;
use url::Url;

use super::client::{CallError, builder, finish, send};
use super::secret::Secret;

const BYTES_MAX: usize = 1 << 20;
const KEYS: [&str; 4] = ["token", "username", "ca.crt", "tls.crt"];

pub(crate) struct Source<'s> {
    client: Client,
    secret: Option<&'s Secret>,
    bytes_max: usize,
}

impl<'s> Source<'s> {
    /// `server` stands for any with the same scheme. With `is_direct`, no proxy is used.
    pub fn new(
        server: &Url,
        secret: Option<&'s Secret>,
        skips_verification: bool,
        is_direct: bool,
    ) -> Result<Self, String> {
        let text = |key| secret.map_or(Ok(None), |secret| secret.text(key));
        if let Some(secret) = secret.filter(|secret| KEYS.iter().all(|key| !secret.data.contains_key(*key))) {
            return Err(format!("Secret {} has none of the keys {}", secret.title, KEYS.join(", ")));
        }
        let mut client = builder(server, text("ca.crt")?, skips_verification)?;
        if let Some(certificate) = text("tls.crt")? {
            let pem = format!("{certificate}\n{}\n", text("tls.key")?.unwrap_or_default());
            let identity = Identity::from_pem(pem.as_bytes());
            client = client.identity(
                identity.map_err(|_| "the Secret's tls.crt and tls.key are no certificate and key in PEM")?,
            );
        }
        Ok(Self {
            client: finish(if is_direct { client.no_proxy() } else { client })?,
            secret,
            bytes_max: BYTES_MAX,
        })
    }

    pub fn up_to(self, bytes_max: usize) -> Self {
        Self { bytes_max, ..self }
    }

    /// A POST if there is a body. An answer that is not JSON is given as a string.
    pub async fn read(&self, url: Url, body: Option<&Value>, limit: Duration) -> Result<Value, CallError> {
        let text = |key| self.secret.map_or(Ok(None), |secret| secret.text(key)).map_err(CallError::Unusable);
        let mut request = self.client.request(if body.is_some() { Method::POST } else { Method::GET }, url);
        if let Some(token) = text("token")? {
            request = request.bearer_auth(token);
        } else if let Some(user) = text("username")? {
            request = request.basic_auth(user, text("password")?);
        }
        if let Some(body) = body {
            request = request.json(body);
        }
        let (mut response, mut bytes) = (send(request, limit).await?, Vec::new());
        while let Some(chunk) = response.chunk().await? {
            if bytes.len() + chunk.len() > self.bytes_max {
                return Err(CallError::Unusable(format!(
                    "answered with more than the limit of {} MiB",
                    self.bytes_max >> 20
                )));
            }
            bytes.extend_from_slice(&chunk);
        }
        Ok(serde_json::from_slice(&bytes).unwrap_or_else(|_| String::from_utf8_lossy(&bytes).trim().into()))
    }
}
