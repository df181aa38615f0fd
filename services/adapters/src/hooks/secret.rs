//! What a hook's Secret holds. Nothing here implements `Debug`, and no error quotes a value.

use std::collections::BTreeMap;

use url::Url;

use super::address;

#[derive(Default)]
pub struct Secret {
    /// `namespace/name`.
    pub title: String,
    pub data: BTreeMap<String, Vec<u8>>,
}

impl Secret {
    /// Without the line end that a file or `echo` leaves.
    pub(crate) fn text(&self, key: &str) -> Result<Option<&str>, String> {
        let Some(bytes) = self.data.get(key) else { return Ok(None) };
        let text = str::from_utf8(bytes).map_err(|_| self.fault(key, "is not text"))?;
        Ok(Some(text.trim_end_matches(['\r', '\n'])))
    }

    pub(crate) fn node_text(&self, node: &str, key: &str) -> Result<Option<&str>, String> {
        Ok(self.text(&format!("{node}.{key}"))?.or(self.text(key)?))
    }

    pub(crate) fn controller_address(&self, node: &str) -> Result<Url, String> {
        let own_key = format!("{node}.url");
        match (self.text(&own_key)?, self.text("url")?) {
            (Some(own), _) => address::web_address(own).map_err(|cause| self.fault(&own_key, &cause)),
            (None, Some(shared)) => {
                address::for_node(shared, node).map_err(|cause| self.fault("url", &cause))
            }
            (None, None) => Err(format!("Secret {} has neither the key {own_key} nor url", self.title)),
        }
    }

    pub(crate) fn controller_login(&self, node: &str) -> Result<Option<(&str, &str)>, String> {
        match (self.node_text(node, "username")?, self.node_text(node, "password")?) {
            (Some(user), Some(password)) => Ok(Some((user, password))),
            (None, None) => Ok(None),
            _ => Err(format!("Secret {} has only one of username and password for {node}", self.title)),
        }
    }

    pub(crate) fn fault(&self, key: &str, cause: &str) -> String {
        format!("the key {key} of Secret {} {cause}", self.title)
    }
}
