//! Reads each FoundationDB database's status through fdbcli.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use salve_adapters::Watched;
use salve_adapters::api::{Api, POD};
use salve_adapters::doctor::Note;
use salve_adapters::fdb::{Client, reading};
use salve_adapters::json::Json;
use salve_proto::wire::fdb::{self, Fdbcli, Policy, START_JITTER};
use salve_proto::wire::{Body, Kind, Meta, Object, Selector};
use salve_proto::{Name, Timestamp};
use serde_json::Value;

use crate::poller::{POLL_TIMEOUT, Poller};
use crate::seen::Seen;

/// Status costs the cluster controller a request to every process, so it is not read more often than it must be.
const READS_PER_STATUS_LAG: u32 = 9;
const PODS_TRIED: usize = 3;
const PATIENT_POLL_TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Clone, PartialEq)]
pub(crate) struct Source {
    namespace: Name,
    name: Name,
    selector: Selector,
    fdbcli: Fdbcli,
    interval: Duration,
}

#[derive(Default)]
pub(crate) struct Status {
    /// Where fdbcli last worked.
    pods: Vec<String>,
    listings: usize,
    last: Option<(Instant, Result<fdb::Status, String>)>,
}

impl Poller for Status {
    type Source = Source;
    fn interval(_: &Source) -> Duration {
        Duration::from_secs(1)
    }

    fn sources(seen: &Seen) -> BTreeMap<String, Source> {
        let policies: Vec<_> = projected(seen, Kind::DatabasePolicy).collect();
        let policies = || {
            policies.iter().filter_map(|(meta, object)| match object {
                fdb::Object::Policy(policy) => Some((meta, policy)),
                _ => None,
            })
        };
        let unnamed = Policy::default();
        let operated = projected(seen, Kind::FoundationDBCluster).filter_map(|(meta, object)| {
            let fdb::Object::Cluster(cluster) = object else { return None };
            let policy = Policy::governing(policies(), &meta).map_or(&unnamed, |(_, policy)| policy);
            Some(source(&meta, &cluster.selector, policy))
        });
        let direct =
            policies().filter_map(|(meta, it)| Some(source(meta, &it.direct.as_ref()?.selector, it)));
        direct.chain(operated).collect()
    }

    async fn poll(&mut self, api: &Api, source: &Source) -> Vec<Object> {
        let is_patient = self.is_in_outage();
        let status = match self.last.take() {
            Some((at, status)) if at.elapsed() < source.interval => &self.last.insert((at, status)).1,
            last => {
                let mut status = self.read(api, source, is_patient).await;
                if let (Ok(status), Some((_, Ok(before)))) = (&mut status, &last) {
                    steady(status, before);
                }
                &self.last.insert((Instant::now(), status)).1
            }
        };
        vec![reading(&source.namespace, &source.name, status.clone())]
    }

    fn timeout(&self) -> Duration {
        if self.is_in_outage() { PATIENT_POLL_TIMEOUT } else { POLL_TIMEOUT }
    }

    fn unreadable(&self, source: &Source, cause: &str) -> Vec<Object> {
        vec![reading(&source.namespace, &source.name, Err(cause.to_owned()))]
    }

    fn note(object: &Object) -> Option<Note> {
        let Body::Fdb(read) = &object.body else { return None };
        let fdb::Object::Unreadable(cause) = &**read else { return None };
        Some(Note::error("database", object.meta.qualified_name(), cause))
    }
}

impl Status {
    /// Only then may a read wait for a status that hangs: the last one stands meanwhile, and permits nothing.
    fn is_in_outage(&self) -> bool {
        matches!(&self.last, Some((_, Ok(status))) if !status.available)
    }

    async fn read(&mut self, api: &Api, source: &Source, is_patient: bool) -> Result<fdb::Status, String> {
        // Taken, so that a read which is cut off leads to other pods next time.
        let mut pods = std::mem::take(&mut self.pods);
        if pods.is_empty() && !source.fdbcli.local {
            pods = self.running_pods(api, source).await?;
        }
        let names = pods.iter().map(String::as_str).collect();
        let client = Client { api, namespace: &source.namespace, fdbcli: &source.fdbcli, pods: names };
        let status = if is_patient { client.patient_status().await? } else { client.status().await? };
        // One pod that is cut off from the rest must not speak for the database for long.
        if status.available {
            self.pods = pods;
        }
        Ok(status)
    }

    async fn running_pods(&mut self, api: &Api, source: &Source) -> Result<Vec<String>, String> {
        let pods = api.list(&POD, &source.namespace, &source.selector.to_string()).await;
        let pods = pods.map_err(|error| format!("cannot list the database's pods: {error}"))?;
        let runs_fdb =
            |it: &Value| it.text("name") == source.fdbcli.container && it.at("state.running").is_object();
        let is_usable = |pod: &&Value| {
            pod.at("metadata.deletionTimestamp").is_null()
                && pod.items("status.containerStatuses").iter().any(runs_fdb)
        };
        let names: Vec<_> =
            pods.iter().filter(is_usable).map(|pod| pod.text("metadata.name").to_owned()).collect();
        self.listings += 1;
        let first = self.listings * PODS_TRIED % names.len().max(1);
        Ok(names.iter().cycle().skip(first).take(PODS_TRIED.min(names.len())).cloned().collect())
    }
}

fn projected(seen: &Seen, kind: Kind) -> impl Iterator<Item = (Meta, fdb::Object)> {
    seen.of_kind(kind.as_str()).filter_map(|object| match Watched::of(object)?.project(object).ok()? {
        Object { meta, body: Body::Fdb(body) } => Some((meta, *body)),
        _ => None,
    })
}

fn source(meta: &Meta, selector: &Selector, policy: &Policy) -> (String, Source) {
    let source = Source {
        namespace: meta.namespace.clone(),
        name: meta.name.clone(),
        selector: selector.clone(),
        fdbcli: policy.fdbcli.clone(),
        interval: (Duration::from(policy.status_lag) / READS_PER_STATUS_LAG).min(Duration::from_secs(20)),
    };
    (meta.qualified_name(), source)
}

/// Keeps the times of the last reading where they have only jittered, so that a quiet database publishes nothing.
fn steady(status: &mut fdb::Status, before: &fdb::Status) {
    let keep = |now: &mut Option<Timestamp>, then: Option<Timestamp>| {
        if now.zip(then).is_some_and(|(now, then)| (now - then).max(then - now) <= START_JITTER) {
            *now = then;
        }
    };
    keep(&mut status.recovered_at, before.recovered_at);
    for process in &mut status.processes {
        if let Ok(index) = before.processes.binary_search_by(|it| it.address.cmp(&process.address)) {
            keep(&mut process.started, before.processes[index].started);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_database_that_is_known_to_be_unavailable_is_waited_for() {
        let after = |read| Status { last: Some((Instant::now(), read)), ..Status::default() }.timeout();
        assert_eq!(after(Ok(fdb::Status::default())), PATIENT_POLL_TIMEOUT);
        assert_eq!(after(Ok(fdb::Status { available: true, ..fdb::Status::default() })), POLL_TIMEOUT);
        assert_eq!(after(Err("forbidden".into())), POLL_TIMEOUT);
    }

    #[test]
    fn jitter_in_an_uptime_is_no_change_but_a_restart_is() {
        let started_at = |seconds| {
            let process =
                fdb::Process { started: Some(Timestamp::from_seconds(seconds)), ..fdb::Process::default() };
            fdb::Status { processes: vec![process], ..fdb::Status::default() }
        };
        for (read, published) in [(1004, 1000), (996, 1000), (1600, 1600)] {
            let mut status = started_at(read);
            steady(&mut status, &started_at(1000));
            assert_eq!(status, started_at(published));
        }
    }
}
