//! Each database, with its members and what it can still lose.

use salve_proto::wire::Subject;
use salve_proto::{Target, Timestamp, Uid};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::listing::{Clusters, Page, Window};
use super::offers::full_name;
use crate::model::{DatabaseMember, Margin, stuck_subject};
use crate::run::Engine;

/// A replica set, one cluster's part of a FoundationDB, or the members of a SafetyCheck.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct DatabaseStatus {
    pub cluster: String,
    /// Without its UID.
    pub target: Target,
    /// How many more of `unit` it could lose and go on serving. Null while that cannot be told. It is no leave to
    /// disrupt one: the gate asks more.
    pub can_lose: Option<u32>,
    /// `member`, `node` or `fault domain`.
    pub unit: String,
    /// What that rests on.
    pub message: String,
    pub unavailable: usize,
    /// The unavailable first.
    pub members: Page<DatabaseMember>,
}

/// Of each database in a list.
const MEMBERS_SHOWN: usize = 12;

impl Engine {
    /// First those that have an incident or hold a step, then by cluster. Only those on the page are judged.
    pub fn databases(&self, clusters: &Clusters, window: &Window, now: Timestamp) -> Page<DatabaseStatus> {
        let fitting = self.all_databases(clusters).filter(|it| window.fits(&[&full_name(it), &it.cluster]));
        let incidents = &self.state.ledger.incidents;
        let (troubled, quiet): (Vec<_>, Vec<_>) = fitting
            .partition(|it| incidents.get(it).is_some() || incidents.held.contains_key(&stuck_subject(it)));
        window.page(troubled.into_iter().chain(quiet), |database| {
            self.database_status(&database, &Window::new("", 0, MEMBERS_SHOWN), now)
        })
    }

    /// Those of this `KIND/NAMESPACE/NAME`, each with a page of its members.
    pub fn databases_named(
        &self,
        name: &str,
        clusters: &Clusters,
        members: &Window,
        now: Timestamp,
    ) -> Vec<DatabaseStatus> {
        let named = self.all_databases(clusters).filter(|database| full_name(database) == name);
        named.filter_map(|database| self.database_status(&database, members, now)).collect()
    }

    fn all_databases<'a>(&'a self, clusters: &'a Clusters) -> impl Iterator<Item = Subject> {
        let world = &self.state.world;
        let names = world.clusters.keys().filter(|name| clusters.contains(name));
        names.flat_map(move |name| self.playbooks.all().flat_map(move |rules| rules.databases(name, world)))
    }

    fn database_status(&self, database: &Subject, window: &Window, now: Timestamp) -> Option<DatabaseStatus> {
        let view = self.view(database, now);
        let Margin { can_lose, unit, message, mut members } =
            self.playbooks.get(database.playbook).margin(&view)?;
        let (can_lose, message) = match view.stale_cluster(&database.cluster) {
            Some(stale) => (None, stale.message),
            None => (can_lose, message),
        };
        members.sort_by_key(|member| member.available);
        let unavailable = members.iter().filter(|member| !member.available).count();
        members.retain(|it| window.fits(&[&it.name, &it.state, it.node.as_deref().unwrap_or_default()]));
        Some(DatabaseStatus {
            cluster: database.cluster.to_string(),
            target: database.target(&Uid::default()),
            can_lose,
            unit: unit.to_owned(),
            message,
            unavailable,
            members: window.page(members, Some),
        })
    }
}
