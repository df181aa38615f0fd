//! The server that a webhook calls.

use std::time::Duration;

use reqwest::Client;
use reqwest::header::{AUTHORIZATION, HeaderValue};
use serde_json::Value;
use url::Url;

use super::address::web_address;
use super::client::{CallError, client, send};
use super::secret::Secret;

pub struct Receiver {
    client: Client,
    url: Url,
    bearer: Option<HeaderValue>,
}

impl Receiver {
    pub fn new(url: &str, secret: Option<&Secret>) -> Result<Self, String> {
        let url = web_address(url).map_err(|cause| format!("the webhook's URL {cause}"))?;
        let Some(secret) = secret else {
            return Ok(Self { client: client(&url, None, false)?, url, bearer: None });
        };
        let (token, authority) = (secret.text("token")?, secret.text("ca.crt")?);
        if token.is_none() && authority.is_none() {
            return Err(format!("Secret {} has neither the key token nor ca.crt", secret.title));
        }
        let bearer = token.map(|token| HeaderValue::try_from(format!("Bearer {token}"))).transpose();
        let mut bearer = bearer.map_err(|_| secret.fault("token", "cannot be sent in a header"))?;
        if let Some(bearer) = &mut bearer {
            bearer.set_sensitive(true);
        }
        Ok(Self { client: client(&url, authority, false)?, url, bearer })
    }

    /// `key` is the same for calls that ask for the same thing. The answer's body is not read.
    pub async fn post(&self, body: &Value, key: &str, limit: Duration) -> Result<(), CallError> {
        let mut request = self.client.post(self.url.clone()).header("idempotency-key", key).json(body);
        if let Some(bearer) = &self.bearer {
            request = request.header(AUTHORIZATION, bearer);
        }
        send(request, limit).await?;
        Ok(())
    }
}
