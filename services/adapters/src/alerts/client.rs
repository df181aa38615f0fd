//! Asks Prometheus or Alertmanager.

use std::time::Duration;

use salve_proto::wire::alerts::{Query, Reading};

use super::query::address;
use super::reply::reading;
use crate::api::Api;
use crate::hooks::reading::Source;
use crate::hooks::secret::Secret;

const TIME_LIMIT: Duration = Duration::from_secs(5);
/// Enough for an alert on each of 5,000 Nodes.
const BYTES_MAX: usize = 16 << 20;

/// `home` is Salve's namespace.
pub async fn read(api: &Api, home: &str, query: &Query) -> Result<Reading, String> {
    let secret = match &query.secret {
        Some(name) => {
            Some(Secret::read_or_advise(api, home, name, "list it in the chart's rbac.alertSecrets").await?)
        }
        None => None,
    };
    let url = address(query)?;
    let source = Source::new(&url, secret.as_ref(), false, false)?.up_to(BYTES_MAX);
    let reply =
        source.read(url, None, TIME_LIMIT).await.map_err(|error| format!("{} {error}", query.server))?;
    reading(query, &reply)
}
