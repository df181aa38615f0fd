//! Calls to one Alertmanager.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use reqwest::{Certificate, Client, RequestBuilder, Response, Url};
use salve_proto::Timestamp;
use serde::{Deserialize, Serialize};

use crate::http_client::http_client;

const ALERTS_PER_POST: usize = 500;
const FILE_BYTES_MAX: u64 = 1 << 20;

pub(super) type Words = BTreeMap<String, String>;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Posted<'a> {
    pub labels: &'a Words,
    pub annotations: &'a Words,
    /// Without it, Alertmanager takes the end for the start. It keeps the earliest that it is given.
    pub starts_at: Timestamp,
    pub ends_at: Timestamp,
}

#[derive(Deserialize)]
pub(super) struct Listed {
    pub labels: Words,
    pub annotations: Words,
}

pub struct Alertmanager {
    http: Client,
    endpoint: String,
    token_file: Option<PathBuf>,
}

impl Alertmanager {
    /// `url` ends in a slash. With `ca_file`, no other authority is trusted.
    pub fn new(url: &Url, token_file: Option<&Path>, ca_file: Option<&Path>) -> Result<Self> {
        let mut http = http_client(url).timeout(Duration::from_secs(20));
        if let Some(path) = ca_file {
            ensure!(url.scheme() == "https", "--alertmanager-ca needs an address that starts with https://");
            http = http.tls_certs_only(authorities(path).with_context(|| path.display().to_string())?);
        }
        if let Some(path) = token_file {
            let has_login = !url.username().is_empty() || url.password().is_some();
            ensure!(!has_login, "give either a user in the address or --alertmanager-token-file");
            token(path)?;
        }
        let (endpoint, token_file) = (format!("{url}api/v2/alerts"), token_file.map(Path::to_owned));
        Ok(Self { http: http.build()?, endpoint, token_file })
    }

    pub(super) async fn post(&self, alerts: &[Posted<'_>]) -> Result<()> {
        for part in alerts.chunks(ALERTS_PER_POST) {
            self.send(self.http.post(&self.endpoint).json(part)).await?;
        }
        Ok(())
    }

    pub(super) async fn list(&self, matchers: [String; 2]) -> Result<Vec<Listed>> {
        let request = self.http.get(&self.endpoint).query(&matchers.map(|matcher| ("filter", matcher)));
        Ok(self.send(request).await?.json().await?)
    }

    async fn send(&self, mut request: RequestBuilder) -> Result<Response> {
        // The kubelet replaces a service account's token within the hour.
        if let Some(path) = &self.token_file {
            request = request.bearer_auth(token(path)?);
        }
        let response = request.send().await?.error_for_status()?;
        // A proxy in front of Alertmanager may send whoever it does not know to its login page.
        ensure!(response.status().is_success(), "it answered {}", response.status());
        Ok(response)
    }
}

/// An error never quotes the file.
fn token(path: &Path) -> Result<String> {
    let read = || {
        let token = text(path)?.trim().to_owned();
        ensure!(!token.is_empty(), "there is no token in it");
        ensure!(token.bytes().all(|byte| byte.is_ascii_graphic()), "expected the token alone, as one word");
        Ok(token)
    };
    read().with_context(|| path.display().to_string())
}

fn authorities(path: &Path) -> Result<Vec<Certificate>> {
    let certificates = Certificate::from_pem_bundle(text(path)?.as_bytes()).unwrap_or_default();
    ensure!(!certificates.is_empty(), "expected one or more certificates in PEM");
    Ok(certificates)
}

/// Without a byte-order mark, and also from the UTF-16 that PowerShell's `>` writes.
fn text(path: &Path) -> Result<String> {
    let mut text = String::new();
    let bytes = File::open(path)?.take(FILE_BYTES_MAX + 1);
    encoding_rs_io::DecodeReaderBytesBuilder::new().strip_bom(true).build(bytes).read_to_string(&mut text)?;
    ensure!(text.len() as u64 <= FILE_BYTES_MAX, "it is larger than 1 MiB");
    Ok(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn token_in(bytes: &[u8]) -> Result<String, String> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, bytes).unwrap();
        token(file.path()).map_err(|error| error.root_cause().to_string())
    }

    #[test]
    fn a_token_is_read_however_it_was_saved() {
        let utf16: Vec<u8> = "\u{feff}s3.cret\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
        for saved in [&b"s3.cret"[..], b"s3.cret\n", "\u{feff}s3.cret\r\n\r\n".as_bytes(), &utf16] {
            assert_eq!(token_in(saved).as_deref(), Ok("s3.cret"));
        }
        assert_eq!(token_in(b"\n").unwrap_err(), "there is no token in it");
        assert_eq!(token_in(b"one\r\nX-Other: two").unwrap_err(), "expected the token alone, as one word");
    }
}
