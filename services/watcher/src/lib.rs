//! Turns a cluster's objects, and the status of its databases, into events.

mod derived_feeds;
mod fdb;
mod feed;
mod file_policies;
mod mongodb;
mod options;
mod poller;
mod publish;
mod seen;
mod session;
mod sources;
mod view;

use std::time::Duration;

use salve_adapters::api::{Api, ApiError, NODE};
use salve_adapters::doctor::Note;
use salve_adapters::input::Document;
use salve_bus::{BusError, Link};
use salve_proto::wire::{Event, Object, qualified};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

pub use options::Options;
use poller::Poller;
use publish::Publisher;
use session::{Session, SessionOutput};

const RESTART_DELAY: Duration = Duration::from_secs(5);

pub struct Watcher {
    api: Api,
    options: Options,
    ready: watch::Sender<bool>,
}

impl Watcher {
    pub fn new(api: Api, options: Options) -> Self {
        Self { api, options, ready: watch::Sender::new(false) }
    }

    /// Turns true once every kind has been listed, or reported unreadable.
    pub fn readiness(&self) -> watch::Receiver<bool> {
        self.ready.subscribe()
    }

    /// Outlasts every outage, until it is told to stop.
    pub async fn run(self, link: Link, stop: CancellationToken) {
        let work = async {
            loop {
                if let Err(error) = self.serve(&link).await {
                    tracing::error!(cluster = link.cluster(), "the watcher starts again: {error}");
                }
                tokio::time::sleep(RESTART_DELAY).await;
            }
        };
        stop.run_until_cancelled(work).await;
    }

    async fn serve(&self, link: &Link) -> Result<(), BusError> {
        let mut relists = link.relist_requests().await?;
        loop {
            let mut session = Session::start(self.api.clone(), &self.options);
            let mut publisher = Publisher::new(link);
            let mut is_complete = false;
            loop {
                tokio::select! {
                    output = session.next() => match output {
                        Some(SessionOutput::Events(events)) => publisher.events(events).await?,
                        Some(SessionOutput::Heartbeat(at)) => {
                            publisher.heartbeat(at).await?;
                            is_complete = true;
                            self.ready.send_if_modified(|ready| !std::mem::replace(ready, true));
                        }
                        None => return Ok(()),
                    },
                    // Requests wait for the lists under way, or frequent ones would keep them from ever ending.
                    request = relists.next(), if is_complete => match request {
                        Some(()) => break,
                        None => return Ok(()),
                    },
                }
            }
            tracing::info!(cluster = link.cluster(), "listing everything again, as the planner asks");
            while let Some(Some(())) = futures::FutureExt::now_or_never(relists.next()) {}
        }
    }
}

/// What a watcher would say up to its first heartbeat.
pub async fn list_once(api: &Api, policies: &[Document]) -> Result<Vec<Event>, ApiError> {
    api.probe(&NODE).await?;
    let mut session =
        Session::start(api.clone(), &Options { policies: policies.to_vec(), ..Options::default() });
    let mut all = Vec::new();
    loop {
        match tokio::time::timeout(Duration::from_secs(300), session.next()).await {
            Ok(Some(SessionOutput::Events(events))) => all.extend(events),
            Ok(Some(SessionOutput::Heartbeat(_))) => return Ok(all),
            Ok(None) | Err(_) => return Err(ApiError::NoAnswer("the lists did not finish".to_owned())),
        }
    }
}

/// Polls each database once, and says which gave no usable status.
pub async fn unreadable_databases(api: &Api, policies: &[Document]) -> Vec<Note> {
    let events = match list_once(api, policies).await {
        Ok(events) => events,
        Err(error) => return vec![Note::error("database", api.context(), error)],
    };
    let note = |status: &Object| {
        let cause = mongodb::Status::trouble(status).or_else(|| fdb::Status::trouble(status))?;
        Some(Note::error("database", qualified(&status.meta.namespace, &status.meta.name), cause))
    };
    let objects = events.iter().filter_map(|event| match event {
        Event::Upsert(object) => Some(object.as_ref()),
        _ => None,
    });
    objects.filter_map(note).collect()
}
