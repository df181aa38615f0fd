//! The URLs that a hook may be sent to.

use url::Url;

const NODE: &str = "{node}";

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

/// Fills in `{node}`. A host chooses its own name when it joins, so the name must not choose the domain.
pub(crate) fn for_node(pattern: &str, node: &str) -> Result<Url, String> {
    if !pattern.contains(NODE) {
        return Err(format!("must contain {NODE}, or one system would be powered off for every node"));
    }
    if !node.chars().all(|c| c.is_ascii_alphanumeric() || "-.".contains(c))
        || node.split('.').any(str::is_empty)
    {
        return Err(format!("cannot take {node:?}, which is no node's name"));
    }
    let after_scheme = pattern.split_once("://").map_or("", |(_, rest)| rest);
    let authority = after_scheme.split(['/', '?', '#']).next().unwrap_or_default();
    if authority.rsplit_once(NODE).is_some_and(|(_, domain)| !domain.trim_end_matches('.').contains('.')) {
        return Err(format!("needs a fixed domain after {NODE}, as in https://{NODE}.bmc.example.com"));
    }
    web_address(&pattern.replace(NODE, node))
}
