use std::time::Duration;

use reqwest::{ClientBuilder, Url, redirect};

use crate::same_origin;

/// Settings for calling one server: no redirects, and no proxy on the way to loopback.
pub fn http_client(server: &Url) -> ClientBuilder {
    let mut client =
        ClientBuilder::new().redirect(redirect::Policy::none()).connect_timeout(Duration::from_secs(10));
    if server.host_str().is_some_and(same_origin::is_loopback) {
        client = client.no_proxy();
    }
    // Plain HTTP must work in an image that has no certificate store.
    if server.scheme() == "http" { client.tls_certs_only([]) } else { client }
}
