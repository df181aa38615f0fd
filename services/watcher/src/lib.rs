//! Turns a cluster's objects, and the status of its databases, into events.

mod alerts;
mod derived_feeds;
mod etcd;
mod fdb;
mod feed;
mod file_policies;
mod mirror;
mod mongodb;
mod options;
mod poller;
mod publish;
mod safety;
mod seen;
mod session;
mod sources;
mod view;
mod witness;

use std::time::Duration;

use salve_adapters::api::{Api, ApiError, NODE};
use salve_adapters::doctor::Note;
use salve_adapters::input::Document;
use salve_bus::{BusError, Link};
use salve_proto::wire::Event;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

pub use mirror::Mirror;
pub use options::Options;
use poller::Poller;
use publish::Publisher;
use session::{Extent, Session, SessionOutput};

const RESTART_DELAY: Duration = Duration::from_secs(5);

pub struct Watcher {
    api: Api,
    options: Options,
    ready: watch::Sender<bool>,
    files: watch::Receiver<Vec<Document>>,
}

impl Watcher {
    pub fn new(api: Api, options: Options) -> Self {
        let (_, files) = watch::channel(options.policies.clone());
        Self { api, options, ready: watch::Sender::new(false), files }
    }

    /// Takes its policy files from here, and lists everything again whenever they change.
    pub fn following(self, files: watch::Receiver<Vec<Document>>) -> Self {
        Self { files, ..self }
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
        let mut files = self.files.clone();
        loop {
            let options = Options { policies: files.borrow_and_update().clone(), ..self.options.clone() };
            let mut session = Session::start(self.api.clone(), &options, Extent::Everything);
            let mut publisher = Publisher::new(link);
            let mut is_complete = false;
            let cause = loop {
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
                        Some(()) => break "the planner asks",
                        None => return Ok(()),
                    },
                    Ok(()) = files.changed(), if is_complete => break "the policy files have changed",
                }
            };
            tracing::info!(cluster = link.cluster(), "listing everything again, as {cause}");
            while let Some(Some(())) = futures::FutureExt::now_or_never(relists.next()) {}
        }
    }
}

/// What a watcher would say up to its first heartbeat.
pub async fn list_once(api: &Api, options: &Options) -> Result<Vec<Event>, ApiError> {
    api.probe(&NODE).await?;
    let (mut session, mut all) = (Session::start(api.clone(), options, Extent::Once), Vec::new());
    loop {
        match tokio::time::timeout(Duration::from_secs(300), session.next()).await {
            Ok(Some(SessionOutput::Events(events))) => all.extend(events),
            Ok(Some(SessionOutput::Heartbeat(_))) => return Ok(all),
            Ok(None) | Err(_) => return Err(ApiError::NoAnswer("the lists did not finish".to_owned())),
        }
    }
}

/// Polls each database, SafetyCheck and source of alerts once, and says what came of it.
pub async fn poll_once(api: &Api, options: &Options) -> Vec<Note> {
    let events = match list_once(api, options).await {
        Ok(events) => events,
        Err(error) => return vec![Note::error("database", api.context(), error)],
    };
    let readers = [
        mongodb::Status::note,
        fdb::Status::note,
        etcd::Members::note,
        safety::Answers::note,
        alerts::Alerts::note,
    ];
    let note = |event: &Event| match event {
        Event::Upsert(object) => readers.iter().find_map(|note| note(object)),
        _ => None,
    };
    events.iter().filter_map(note).collect()
}
