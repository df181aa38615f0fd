//! Writes policy status and Events, apart from commands so that neither waits for the other.

mod fields;
mod remediations;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use salve_adapters::api::ApiError;
use salve_proto::wire::{Key, Notice, ObjectRef, Report};
use tokio::sync::mpsc;
use tokio::time::Instant;
use tokio_util::task::AbortOnDropHandle;

use crate::cluster::Cluster;
use crate::events;

/// In a storm, Events beyond this many are dropped: the journal has them all.
const NOTICES_WAITING_MAX: usize = 1024;
const RETRY_DELAY: Duration = Duration::from_secs(10);
const REQUEST_WAIT: Duration = Duration::from_secs(2);
const CONFLICTS_MAX: usize = 5;

#[derive(Clone)]
pub(crate) struct Reporter {
    reports: mpsc::UnboundedSender<Report>,
    notices: mpsc::Sender<Notice>,
}

impl Reporter {
    pub fn start(cluster: Arc<Cluster>) -> (Self, AbortOnDropHandle<()>) {
        let ((reports, reported), (notices, noticed)) =
            (mpsc::unbounded_channel(), mpsc::channel(NOTICES_WAITING_MAX));
        let task = tokio::spawn(async move {
            tokio::join!(write_reports(&cluster, reported), post_notices(&cluster, noticed));
        });
        (Self { reports, notices }, AbortOnDropHandle::new(task))
    }

    pub fn report(&self, report: Report) {
        let _ = self.reports.send(report);
    }

    pub fn notify(&self, notice: Notice) {
        if self.notices.try_send(notice).is_err() {
            tracing::debug!("too many Events are waiting; dropping one");
        }
    }
}

async fn post_notices(cluster: &Cluster, mut notices: mpsc::Receiver<Notice>) {
    while let Some(notice) = notices.recv().await {
        if let Err(error) = events::post(cluster, &notice).await {
            tracing::warn!("cannot post an Event about {}: {error}", notice.about.key());
        }
    }
}

fn subject(report: &Report) -> &ObjectRef {
    match report {
        Report::Pool(pool) => &pool.policy,
        Report::Budget(budget) => &budget.budget,
        Report::MachineHealth { machine, .. } => machine,
    }
}

/// Only the latest report on each object is kept. Policies go before their thousands of Machines, and
/// otherwise the longest wait goes first.
async fn write_reports(cluster: &Cluster, mut reports: mpsc::UnboundedReceiver<Report>) {
    let mut waiting: BTreeMap<Key, (Instant, Report)> = BTreeMap::new();
    loop {
        let now = Instant::now();
        let turn = |due: Instant, report: &Report| {
            (due.max(now), matches!(report, Report::MachineHealth { .. }), due)
        };
        let next = waiting.iter().min_by_key(|(_, (due, report))| turn(*due, report));
        let next = next.map(|(key, (due, _))| (*due, key.clone()));
        let due = async {
            match &next {
                Some((due, _)) => tokio::time::sleep_until(*due).await,
                None => std::future::pending().await,
            }
        };
        let mut arrived = Vec::new();
        tokio::select! {
            biased;
            count = reports.recv_many(&mut arrived, usize::MAX) => if count == 0 { return },
            () = due => {}
        }
        for report in arrived.into_iter().filter(|report| !subject(report).uid.is_empty()) {
            let key = subject(&report).key();
            let due = waiting.get(&key).map_or_else(Instant::now, |(due, _)| *due);
            waiting.insert(key, (due, report));
        }
        if let Some((_, key)) = next.filter(|(due, _)| *due <= Instant::now())
            && let Some((_, report)) = waiting.remove(&key)
        {
            let again = write(cluster, &report).await.unwrap_or_else(|error| {
                tracing::warn!("cannot write the status of {key}: {error}");
                // A status that was refused as malformed would be refused again.
                (!matches!(error.code(), Some(400 | 404 | 422))).then_some(RETRY_DELAY)
            });
            if let Some(delay) = again {
                waiting.insert(key, (Instant::now() + delay, report));
            }
        }
    }
}

/// Says when to write it again, if it lacks something that is about to exist.
async fn write(cluster: &Cluster, report: &Report) -> Result<Option<Duration>, ApiError> {
    let nodes = match report {
        Report::Pool(pool) => remediations::read(&cluster.api, &pool.unhealthy_nodes).await?,
        _ => Default::default(),
    };
    let mut conflicts = 0;
    loop {
        let Some(live) = cluster.get(subject(report)).await? else { return Ok(None) };
        let Some(status) = fields::status(report, &nodes.entries, &live.object) else { return Ok(None) };
        match live.update_status(status).await {
            Err(error) if error.code() == Some(409) && conflicts < CONFLICTS_MAX => conflicts += 1,
            written => return written.map(|()| nodes.awaits_request.then_some(REQUEST_WAIT)),
        }
    }
}
