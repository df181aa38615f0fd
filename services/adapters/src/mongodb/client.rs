//! Asks every member of one database, keeping connections from one round to the next.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use futures::future::join_all;
use salve_proto::Name;
use salve_proto::wire::mongodb::{Answer, Database, Reading};

use super::connection::{self, Connection};
use super::credentials::Credentials;
use super::failure::Failure;
use super::reading::{self, MemberPod, Polled};
use crate::api::{Api, ApiError, POD};

/// Secrets are read again after this, and at once after a round that left a set unread.
const CREDENTIALS_AGE_MAX: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct Client {
    credentials: Option<Credentials>,
    credentials_expiry: Option<Instant>,
    connections: BTreeMap<String, Result<Connection, Failure>>,
    /// What each pod last called itself, for when it is down.
    hosts: BTreeMap<Name, Name>,
    addresses: BTreeMap<Name, String>,
}

impl Client {
    /// One reading per replica set, or only that of `only`.
    pub async fn read(
        &mut self,
        api: &Api,
        database: &Database,
        only: Option<&Name>,
    ) -> Result<Vec<Reading>, ApiError> {
        let pods = api.list(&POD, &database.id.namespace, &database.selector.to_string()).await?;
        let mut sets = reading::pods_by_set(database, &pods);
        sets.retain(|set, _| only.is_none_or(|only| only == set));
        let credentials = self.credentials(api, database).await;
        self.connect(database, &credentials, sets.values().flatten());

        let rounds: Vec<_> =
            sets.values().map(|pods| join_all(pods.iter().map(|pod| self.ask(pod, &credentials)))).collect();
        let heard: Vec<Vec<Polled>> = join_all(rounds).await;
        let hosts =
            heard.iter().flatten().filter_map(|heard| Some((heard.pod.name.clone(), heard.host.clone()?)));
        self.hosts = hosts.collect();
        let readings: Vec<_> =
            sets.keys().zip(&heard).map(|(set, heard)| reading::assemble(database, set, heard)).collect();
        if readings.iter().any(|reading| reading.status.is_err()) {
            self.credentials_expiry = None;
        }
        Ok(readings)
    }

    /// Steps down the member on a pod that the last `read` asked.
    pub async fn step_down(&self, pod: &str) -> Result<(), Failure> {
        let (address, credentials) =
            self.addresses.get(pod).zip(self.credentials.as_ref()).ok_or(Failure::NoAddress)?;
        connection::step_down(address, credentials).await
    }

    async fn credentials(&mut self, api: &Api, database: &Database) -> Credentials {
        let is_current = self.credentials_expiry.is_some_and(|expiry| Instant::now() < expiry);
        if let Some(credentials) = self.credentials.as_ref().filter(|_| is_current) {
            return credentials.clone();
        }
        let credentials = Credentials::read(api, database).await;
        if self.credentials.as_ref() != Some(&credentials) {
            self.connections.clear();
        }
        self.credentials = Some(credentials.clone());
        self.credentials_expiry = Some(Instant::now() + CREDENTIALS_AGE_MAX);
        credentials
    }

    fn connect<'p>(
        &mut self,
        database: &Database,
        credentials: &Credentials,
        pods: impl Iterator<Item = &'p MemberPod>,
    ) {
        self.addresses = pods.filter_map(|pod| Some((pod.name.clone(), address(database, pod)?))).collect();
        let mut earlier = std::mem::take(&mut self.connections);
        for address in self.addresses.values() {
            let kept = earlier.remove(address).filter(Result::is_ok);
            self.connections
                .insert(address.clone(), kept.unwrap_or_else(|| Connection::new(address, credentials)));
        }
    }

    async fn ask(&self, pod: &MemberPod, credentials: &Credentials) -> Polled {
        let (answer, host, report) =
            match self.addresses.get(&pod.name).and_then(|at| self.connections.get(at)) {
                Some(Ok(connection)) => connection.ask().await,
                Some(Err(failure)) => (Answer::Silent, None, Err(failure.clone())),
                None => (Answer::Silent, None, Err(Failure::NoAddress)),
            };
        let report = report.map_err(|failure| match (&failure, &credentials.missing) {
            (Failure::NotAuthorized | Failure::Disconnected, Some(missing)) => missing.clone(),
            _ => failure,
        });
        Polled { pod: pod.clone(), answer, host: host.or_else(|| self.hosts.get(&pod.name).cloned()), report }
    }
}

/// The pod's IP, unless its certificate must be verified: that names the pod's DNS name.
fn address(database: &Database, pod: &MemberPod) -> Option<String> {
    let ip = pod.ip.as_deref()?;
    let verified = database.access.tls.as_ref().filter(|tls| tls.verify).zip(pod.dns_name.as_ref());
    let host = verified.map_or_else(|| ip.to_owned(), |(tls, name)| format!("{name}.{}", tls.dns_suffix));
    Some(reading::address(&host, pod.port))
}
