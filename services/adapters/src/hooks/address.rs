//! The URLs that a hook may be sent to.

use url::Url;

/// The error completes "it ...", and never quotes the text, which may hold a password.
pub(crate) fn web_address(text: &str) -> Result<Url, String> {
    let url = Url::parse(text)
        .map_err(|error| format!("is not a URL such as https://example.com/path: {error}"))?;
    if !["http", "https"].contains(&url.scheme()) {
        Err("must begin with http:// or https://".to_owned())
    } else if !url.username().is_empty() || url.password().is_some() {
        Err("must hold no login; credentials have keys of their own in a Secret".to_owned())
    } else {
        Ok(url)
    }
}
