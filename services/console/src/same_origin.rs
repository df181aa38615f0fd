//! Keeps other web pages from driving or reading the console through a visitor's browser.

use std::net::{IpAddr, SocketAddr};

use axum::Router;
use axum::extract::{Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderValue};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use reqwest::Url;

use crate::refusal::Refusal;

const RESPONSE_HEADERS: [(&str, &str); 5] = [
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
         base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'",
    ),
    ("cross-origin-resource-policy", "same-origin"),
    ("x-content-type-options", "nosniff"),
    ("referrer-policy", "same-origin"),
    ("cache-control", "no-store"),
];

#[derive(Clone)]
pub struct SameOrigin {
    on_loopback: bool,
    external_url: Option<Url>,
}

/// `host` is as in a URL, so an IPv6 address has brackets.
pub(crate) fn is_loopback(host: &str) -> bool {
    let address = host.trim_matches(['[', ']']).parse::<IpAddr>();
    host.eq_ignore_ascii_case("localhost")
        || address.is_ok_and(|address| address.to_canonical().is_loopback())
}

impl SameOrigin {
    pub fn new(listening_on: SocketAddr, external_url: Option<&Url>) -> Self {
        Self {
            on_loopback: listening_on.ip().to_canonical().is_loopback(),
            external_url: external_url.cloned(),
        }
    }

    pub fn protect(&self, routes: Router) -> Router {
        routes.layer(middleware::from_fn_with_state(self.clone(), screen))
    }

    fn check(&self, headers: &HeaderMap) -> Result<(), &'static str> {
        let header = |name| headers.get(name).map(|value| value.to_str().unwrap_or_default());
        // A page can point its own name at 127.0.0.1, and is then its own origin. Only the name gives it away.
        if self.on_loopback && !header("host").is_none_or(|host| self.is_own_name(host)) {
            return Err("this server answers to localhost and to its --external-url only");
        }
        let is_foreign = match (header("sec-fetch-site"), header("origin")) {
            // A link from an alert may open the page. The page that holds the link cannot read it.
            (Some("cross-site" | "same-site"), origin) => {
                origin.is_some() || header("sec-fetch-dest") != Some("document")
            }
            (Some(_), _) | (None, None) => false,
            (None, Some(origin)) => !self.is_own_origin(origin, header("host")),
        };
        if is_foreign { Err("requests from other web pages are refused") } else { Ok(()) }
    }

    fn is_own_name(&self, host: &str) -> bool {
        let external = self.external_url.as_ref().and_then(Url::host_str);
        host.parse::<Authority>().is_ok_and(|host| is_loopback(host.host()) || external == Some(host.host()))
    }

    fn is_own_origin(&self, origin: &str, host: Option<&str>) -> bool {
        origin.split_once("://").is_some_and(|(_, authority)| Some(authority) == host)
            || self.external_url.as_ref().is_some_and(|url| url.origin().ascii_serialization() == origin)
    }
}

async fn screen(State(policy): State<SameOrigin>, request: Request, next: Next) -> Response {
    let mut response = match policy.check(request.headers()) {
        Ok(()) => next.run(request).await,
        Err(cause) => Refusal::forbidden(cause).into_response(),
    };
    for (name, value) in RESPONSE_HEADERS {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}

#[cfg(test)]
mod tests {
    use super::*;

    fn allows(address: &str, headers: &[(&str, &str)]) -> bool {
        let external_url = "https://salve.example/".parse().unwrap();
        let headers = headers.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap()));
        SameOrigin::new(address.parse().unwrap(), Some(&external_url)).check(&headers.collect()).is_ok()
    }

    #[test]
    fn loopback_answers_to_its_own_names_only() {
        for host in ["localhost:9000", "127.0.0.1:7258", "[::1]:7258", "salve.example"] {
            assert!(allows("127.0.0.1:7258", &[("host", host)]), "{host}");
        }
        for host in ["other.example:7258", "localhost.other.example", "127.0.0.1.other.example", ""] {
            assert!(!allows("127.0.0.1:7258", &[("host", host)]), "{host}");
        }
        assert!(allows("0.0.0.0:7258", &[("host", "salve.monitoring.svc:7258")]));
    }

    #[test]
    fn another_page_may_link_here_and_no_more() {
        let from =
            |headers: &[_]| allows("127.0.0.1:7258", &[&[("host", "127.0.0.1:7258")], headers].concat());
        assert!(from(&[("origin", "http://127.0.0.1:7258")]));
        assert!(from(&[("origin", "https://salve.example")]));
        assert!(from(&[("sec-fetch-site", "cross-site"), ("sec-fetch-dest", "document")]));
        assert!(!from(&[("origin", "http://127.0.0.1:8000")]));
        assert!(!from(&[("origin", "null")]));
        assert!(!from(&[("sec-fetch-site", "same-site"), ("sec-fetch-dest", "script")]));
        assert!(!from(&[
            ("sec-fetch-site", "cross-site"),
            ("sec-fetch-dest", "document"),
            ("origin", "null")
        ]));
    }
}
