//! One incarnation: a task for each feed, a probe every 10 s, and the events and heartbeats that follow.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::time::Duration;

use salve_adapters::Watched;
use salve_adapters::api::{Api, ApiError};
use salve_adapters::machines::remediation::RequestKind;
use salve_proto::Timestamp;
use salve_proto::wire::{Event, Feed, Kind};
use tokio::sync::{mpsc, watch};
use tokio::task::{AbortHandle, JoinSet};
use tokio::time::Instant;

use crate::derived_feeds::DerivedFeeds;
use crate::feed::{Message, Outlet};
use crate::file_policies::FilePolicies;
use crate::options::Options;
use crate::seen::Seen;
use crate::sources::{self, Probe, Reader, Source};
use crate::view::{Update, View};
use crate::witness::{Doubt, Witness};

const PROBE_INTERVAL: Duration = Duration::from_secs(10);
const PROBE_RETRY: Duration = Duration::from_secs(2);
/// Beyond this many waiting messages the feeds stop reading, so a bus outage takes no memory.
const QUEUE_MESSAGES: usize = 1024;

pub(crate) enum SessionOutput {
    Events(Vec<Event>),
    /// Every feed was current, or reported lost, at this time.
    Heartbeat(Timestamp),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Extent {
    Everything,
    /// Everything, for a reader who stops at the first heartbeat.
    Once,
    /// These kinds, and no status.
    Only(&'static [Kind]),
}

struct Running {
    task: u64,
    source: Source,
    handle: AbortHandle,
}

pub(crate) struct Session {
    api: Api,
    own_namespace: String,
    extent: Extent,
    view: View,
    seen: watch::Sender<Seen>,
    derived_feeds: DerivedFeeds,
    file_policies: FilePolicies,
    request_kinds: Vec<RequestKind>,
    running: BTreeMap<Feed, Running>,
    feeds_by_task: BTreeMap<u64, Feed>,
    tasks: JoinSet<Infallible>,
    tasks_started: u64,
    outlet: mpsc::Sender<Message>,
    messages: mpsc::Receiver<Message>,
    probing: JoinSet<Result<Probe, ApiError>>,
    next_probe: Instant,
    /// The time of the last probe that no heartbeat has reported yet.
    probed: Option<Timestamp>,
    probe_failure: Option<String>,
    witness: Witness,
    is_clock_off: bool,
    is_complete: bool,
}

impl Session {
    pub fn start(api: Api, options: &Options, extent: Extent) -> Self {
        let own_namespace = options.namespace.clone().unwrap_or_else(|| api.namespace().to_owned());
        let (outlet, messages) = mpsc::channel(QUEUE_MESSAGES);
        Self {
            extent,
            api,
            view: View::started(),
            seen: watch::Sender::new(Seen::new(
                &options.policies,
                own_namespace.clone(),
                extent == Extent::Once,
            )),
            own_namespace,
            derived_feeds: DerivedFeeds::with_files(&options.policies),
            file_policies: FilePolicies::new(if options.sends_policies { &options.policies } else { &[] }),
            request_kinds: Vec::new(),
            running: BTreeMap::new(),
            feeds_by_task: BTreeMap::new(),
            tasks: JoinSet::new(),
            tasks_started: 0,
            outlet,
            messages,
            probing: JoinSet::new(),
            next_probe: Instant::now(),
            probed: None,
            probe_failure: None,
            witness: Witness::default(),
            is_clock_off: false,
            is_complete: false,
        }
    }

    /// Cancel-safe. `None` when a task has panicked or etcd has been restored, after which nothing can be vouched for.
    pub async fn next(&mut self) -> Option<SessionOutput> {
        loop {
            let events = self.view.take_events();
            if !events.is_empty() {
                return Some(SessionOutput::Events(events));
            }
            if let Some(at) = self.due_heartbeat() {
                return Some(SessionOutput::Heartbeat(at));
            }
            let mut messages = Vec::new();
            tokio::select! {
                _ = self.messages.recv_many(&mut messages, QUEUE_MESSAGES) => {}
                Some(reply) = self.probing.join_next() => self.probe_ended(reply.ok()?)?,
                Some(Err(ended)) = self.tasks.join_next() => if ended.is_panic() { return None },
                () = tokio::time::sleep_until(self.next_probe), if self.probing.is_empty() => {
                    self.request_kinds = self.derived_feeds.request_kinds();
                    let vouches = !matches!(self.extent, Extent::Only(_));
                    self.probing.spawn(sources::probe(self.api.clone(), self.request_kinds.clone(), vouches));
                    self.next_probe = Instant::now() + PROBE_INTERVAL;
                }
            }
            for message in messages {
                self.receive(message);
            }
            self.start_pollers();
        }
    }

    /// Only the first waits for every feed. The planner does not trust one that was added later until it
    /// is listed, and one unreachable workload cluster must not make the others stale.
    fn due_heartbeat(&mut self) -> Option<Timestamp> {
        let is_heard = |feed| self.view.has_heard(feed);
        let is_whole = self.is_complete || (self.probing.is_empty() && self.running.keys().all(is_heard));
        let at = self.probed.take_if(|_| is_whole && !self.view.is_behind())?;
        self.is_complete = true;
        Some(at)
    }

    /// `None` ends the session.
    fn probe_ended(&mut self, reply: Result<Probe, ApiError>) -> Option<()> {
        match reply {
            Ok(Probe { at, pulse, took, mut sources }) => {
                let doubt = self.witness.hear(pulse, at, took).filter(|_| self.extent == Extent::Everything);
                let was_clock_off = std::mem::replace(&mut self.is_clock_off, doubt.is_some());
                match doubt {
                    Some(Doubt::Restored) => {
                        tracing::warn!(
                            context = self.api.context(),
                            "the cluster's revision has fallen, as after a restore of etcd; listing everything again"
                        );
                        return None;
                    }
                    Some(Doubt::Clock(cause)) if !was_clock_off => self.view.withhold_heartbeats(cause),
                    _ => {}
                }
                if let Extent::Only(kinds) = self.extent {
                    sources.retain(|(feed, _)| kinds.contains(&feed.kind));
                }
                let is_wanted = |feed: &Feed| sources.iter().any(|(wanted, _)| wanted == feed);
                self.retire(|feed, _| feed.kind == Kind::Remediation && !is_wanted(feed));
                for (feed, source) in sources {
                    // A watch that works needs no discovery.
                    if !(matches!(source, Source::Undiscovered(_)) && self.is_served(&feed)) {
                        self.read_from(feed, source);
                    }
                }
                (self.probed, self.probe_failure) = ((!self.is_clock_off).then_some(at), None);
                self.probe_for_new_request_kinds();
            }
            Err(error) => {
                let cause = error.to_string();
                if self.probe_failure.as_ref() != Some(&cause) {
                    tracing::warn!(context = self.api.context(), "cannot read the cluster: {cause}");
                }
                (self.probed, self.probe_failure) = (None, Some(cause));
                self.next_probe = Instant::now() + PROBE_RETRY;
            }
        }
        Some(())
    }

    fn is_served(&self, feed: &Feed) -> bool {
        self.running.get(feed).is_some_and(|running| matches!(running.source, Source::Served(_)))
    }

    fn read_from(&mut self, feed: Feed, source: Source) {
        if self.running.get(&feed).is_some_and(|running| running.source == source) {
            return;
        }
        self.stop_reading(&feed);
        self.view.update(&feed, Update::Behind);
        self.tasks_started += 1;
        let task = self.tasks_started;
        let reader = Reader {
            api: self.api.clone(),
            own_namespace: self.own_namespace.clone(),
            seen: self.seen.subscribe(),
            outlet: Outlet { task, messages: self.outlet.clone() },
        };
        let handle = self.tasks.spawn(reader.read(feed.kind, source.clone()));
        self.feeds_by_task.insert(task, feed.clone());
        self.running.insert(feed, Running { task, source, handle });
    }

    /// Empties these feeds, so that one that nothing needs any more cannot stay lost.
    fn retire(&mut self, is_unwanted: impl Fn(&Feed, &Source) -> bool) {
        let unwanted = self.running.iter().filter(|(feed, running)| is_unwanted(feed, &running.source));
        for feed in unwanted.map(|(feed, _)| feed.clone()).collect::<Vec<_>>() {
            self.stop_reading(&feed);
            self.view.update(&feed, Update::Listed(Vec::new()));
        }
    }

    fn stop_reading(&mut self, feed: &Feed) {
        if let Some(old) = self.running.remove(feed) {
            old.handle.abort();
            self.feeds_by_task.remove(&old.task);
        }
    }

    /// Not before their sources are known, or their first list would withdraw every status.
    fn start_pollers(&mut self) {
        let mut kept = Watched::all().filter(|watched| watched.is_kept);
        if !matches!(self.extent, Extent::Only(_))
            && !self.running.contains_key(&Feed::of(Watched::POLLED[0]))
            && kept.all(|watched| self.view.has_heard(&Feed::of(watched.kind)))
        {
            for &kind in Watched::POLLED {
                self.read_from(Feed::of(kind), Source::Polled);
            }
        }
    }

    fn receive(&mut self, Message { task, mut update, whole }: Message) {
        // A stopped task's last words may still be in the queue.
        let Some(feed) = self.feeds_by_task.get(&task).cloned() else { return };
        let watched = Watched::of_kind(feed.kind);
        if watched.is_some_and(|watched| watched.is_kept) {
            self.seen.send_modify(|seen| seen.update(feed.kind, &update, whole));
        }
        if let Update::HostsItself(cluster) = &update {
            if let Some(cluster) = self.derived_feeds.found_hosting_itself(cluster) {
                self.view.update(&Feed::of(Kind::CapiCluster), Update::Applied(cluster));
            }
            return self.follow_workload_clusters();
        }
        let is_policy = watched.is_some_and(|watched| watched.is_policy);
        if is_policy || feed.kind == Kind::CapiCluster {
            self.derived_feeds.update(feed.kind, &mut update);
        }
        if is_policy {
            update = self.file_policies.merge(feed.kind, update);
        }
        self.view.update(&feed, update);
        if is_policy {
            self.probe_for_new_request_kinds();
        } else if feed.kind == Kind::CapiCluster {
            self.follow_workload_clusters();
        }
    }

    fn follow_workload_clusters(&mut self) {
        let wanted = self.derived_feeds.workload_clusters();
        self.retire(|feed, source| matches!(source, Source::Workload(_)) && !wanted.contains_key(feed));
        for (feed, cluster) in wanted {
            self.read_from(feed, Source::Workload(cluster));
        }
    }

    fn probe_for_new_request_kinds(&mut self) {
        if self.derived_feeds.request_kinds() != self.request_kinds {
            (self.next_probe, self.probed) = (Instant::now(), None);
        }
    }
}
