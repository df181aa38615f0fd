//! Polls FoundationDB.

use std::collections::BTreeMap;
use std::time::Duration;

use salve_adapters::api::Api;
use salve_proto::wire::Object;

use crate::{Poller, Seen};

#[derive(Default)]
pub(crate) struct Status;

impl Poller for Status {
    type Source = ();
    const INTERVAL: Duration = Duration::from_secs(5);

    fn sources(_seen: &Seen) -> BTreeMap<String, ()> {
        BTreeMap::new()
    }

    async fn poll(&mut self, _api: &Api, _source: &()) -> Vec<Object> {
        Vec::new()
    }

    fn unreadable(&self, _source: &(), _cause: &str) -> Vec<Object> {
        Vec::new()
    }

    fn trouble(_object: &Object) -> Option<String> {
        None
    }
}
