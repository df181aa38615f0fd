//! `--adopt`: takes over every health check, those that appear later included.

use std::collections::BTreeSet;
use std::time::Duration;

use salve_adapters::adopt::{self, Direction, Outcome};
use salve_adapters::api::ApiError;

use crate::cluster::Cluster;

const INTERVAL: Duration = Duration::from_secs(10);

pub(crate) async fn keep_adopting(cluster: &Cluster) {
    let mut reported = BTreeSet::new();
    loop {
        let troubles = adopt_all(cluster).await;
        let troubles =
            troubles.unwrap_or_else(|error| [format!("cannot list health checks: {error}")].into());
        for trouble in troubles.difference(&reported) {
            tracing::warn!("{trouble}");
        }
        reported = troubles;
        tokio::time::sleep(INTERVAL).await;
    }
}

/// Returns why some are not adopted.
async fn adopt_all(cluster: &Cluster) -> Result<BTreeSet<String>, ApiError> {
    if let Some(pause) = cluster.brake().await {
        return Ok([format!("adopting no health check: {pause}")].into());
    }
    let mut troubles = BTreeSet::new();
    for check in adopt::health_checks(&cluster.api).await? {
        let outcome = check.turn(Direction::Adopt, &cluster.api).await;
        match outcome.unwrap_or_else(|error| Outcome::Refused(error.to_string())) {
            Outcome::Changed => tracing::info!("adopted {}", check.key()),
            Outcome::Unchanged => {}
            Outcome::Refused(cause) => {
                troubles.insert(format!("cannot adopt {}: {cause}", check.key()));
            }
        }
    }
    Ok(troubles)
}
