//! Reads the status of each database of one type, each at its own pace.

use std::collections::{BTreeMap, BTreeSet};
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use futures::stream::{AbortHandle, Abortable, BoxStream, SelectAll};
use salve_adapters::api::Api;
use salve_adapters::doctor::Note;
use salve_proto::wire::{Key, Object};
use tokio::sync::watch;

use crate::feed::Outlet;
use crate::seen::Seen;
use crate::view::Update;

/// A status is published only when it changes, so one that cannot be had must be withdrawn before it is stale.
pub(crate) const POLL_TIMEOUT: Duration = Duration::from_secs(20);

/// There is one value for each source, so it can keep clients and what it has learnt.
pub(crate) trait Poller: Default + Send + 'static {
    type Source: Clone + PartialEq + Send + Sync + 'static;
    /// The cluster's first heartbeat waits for every first poll. Otherwise a slow source delays only its own status.
    const IS_AWAITED: bool = true;

    fn interval(source: &Self::Source) -> Duration;

    /// What there is to poll, by any unique name.
    fn sources(seen: &Seen) -> BTreeMap<String, Self::Source>;

    fn poll(&mut self, api: &Api, source: &Self::Source) -> impl Future<Output = Vec<Object>> + Send;

    /// How long the next poll may take.
    fn timeout(&self) -> Duration {
        POLL_TIMEOUT
    }

    /// What stands in for a poll that took too long.
    fn unreadable(&self, source: &Self::Source, cause: &str) -> Vec<Object>;

    /// What `salve doctor` says of a status of this poller's.
    fn note(object: &Object) -> Option<Note>;
}

struct Polled<S> {
    source: watch::Sender<S>,
    stop: AbortHandle,
    /// `None` until its first poll ends.
    objects: Option<Vec<Arc<Object>>>,
}

impl<S> Polled<S> {
    fn keys(&self) -> BTreeSet<Key> {
        self.objects.iter().flatten().map(|object| object.meta.key()).collect()
    }
}

pub(crate) async fn run<P: Poller>(api: Api, mut seen: watch::Receiver<Seen>, outlet: Outlet) -> Infallible {
    let mut polled: BTreeMap<String, Polled<P::Source>> = BTreeMap::new();
    let mut polls = SelectAll::new();
    let mut is_listed = false;
    let is_awaited = P::IS_AWAITED || seen.borrow().awaits_every_status;
    seen.mark_changed();
    loop {
        let (mut gone, mut read) = (BTreeSet::new(), Vec::new());
        tokio::select! {
            Ok(()) = seen.changed() => {
                let sources = P::sources(&seen.borrow_and_update());
                for (_, dropped) in polled.extract_if(.., |name, _| !sources.contains_key(name)) {
                    dropped.stop.abort();
                    gone.extend(dropped.keys());
                }
                for (name, source) in sources {
                    if let Some(known) = polled.get(&name) {
                        known.source.send_if_modified(|old| std::mem::replace(old, source.clone()) != source);
                    } else {
                        let ((source, current), (stop, stopped)) = (watch::channel(source), AbortHandle::new_pair());
                        polls.push(Abortable::new(readings::<P>(api.clone(), name.clone(), current), stopped));
                        polled.insert(name, Polled { source, stop, objects: None });
                    }
                }
            }
            Some((name, objects)) = polls.next() => {
                if let Some(entry) = polled.get_mut(&name) {
                    let before = entry.keys();
                    read = objects.into_iter().map(Arc::new).collect();
                    entry.objects = Some(read.clone());
                    gone = &before - &entry.keys();
                }
            }
            else => return std::future::pending().await,
        }
        if is_listed {
            for update in gone.into_iter().map(Update::Deleted).chain(read.into_iter().map(Update::Applied)) {
                outlet.send(update).await;
            }
        } else if !is_awaited || polled.values().all(|entry| entry.objects.is_some()) {
            let all = polled.values().flat_map(|entry| entry.objects.iter().flatten()).cloned().collect();
            outlet.send(Update::Listed(all)).await;
            is_listed = true;
        }
    }
}

fn readings<P: Poller>(
    api: Api,
    name: String,
    current: watch::Receiver<P::Source>,
) -> BoxStream<'static, (String, Vec<Object>)> {
    let next = move |(mut poller, mut current, pause): (P, watch::Receiver<P::Source>, Duration)| {
        let (api, name) = (api.clone(), name.clone());
        async move {
            // A change of source cuts the pause short.
            let _ = tokio::time::timeout(pause, current.changed()).await;
            let source = current.borrow_and_update().clone();
            let timeout = poller.timeout();
            let reply = tokio::time::timeout(timeout, poller.poll(&api, &source)).await;
            let late = format!("no status within {} s", timeout.as_secs());
            let objects = reply.unwrap_or_else(|_| poller.unreadable(&source, &late));
            Some(((name, objects), (poller, current, P::interval(&source))))
        }
    };
    futures::stream::unfold((P::default(), current, Duration::ZERO), next).boxed()
}
