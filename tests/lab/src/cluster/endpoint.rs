//! How to reach an API server.

use std::net::SocketAddr;
use std::path::PathBuf;

use reqwest::{Certificate, Client};
use serde_json::Value;

use crate::http::{self, Reply};

#[derive(Clone)]
pub struct Endpoint {
    pub(super) address: SocketAddr,
    pub(super) authority_pem: String,
    /// For the test's own calls, which the audit log leaves out.
    pub(super) test_token: String,
    /// For the program under test.
    pub(super) guest_token: String,
    pub(super) audit_log: PathBuf,
    client: Client,
}

impl Endpoint {
    pub fn new(
        address: SocketAddr,
        authority_pem: String,
        [test_token, guest_token]: [String; 2],
        audit_log: PathBuf,
    ) -> Self {
        let client = http::client(Some(Certificate::from_pem(authority_pem.as_bytes()).unwrap()));
        Self { address, authority_pem, test_token, guest_token, audit_log, client }
    }

    pub(super) fn send(
        &self,
        method: &str,
        path: &str,
        media: &str,
        body: Option<&Value>,
    ) -> reqwest::Result<Reply> {
        let url = format!("https://{}{path}", self.address);
        let request = self.client.request(method.parse().unwrap(), url).bearer_auth(&self.test_token);
        http::execute(match body {
            Some(body) => request.header("content-type", media).body(body.to_string()),
            None => request,
        })
    }
}
