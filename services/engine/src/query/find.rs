//! From what a person types to the subjects that they may mean.

use std::collections::BTreeSet;

use salve_proto::Timestamp;
use salve_proto::wire::{Playbook, Reach, Subject, qualified};

use crate::run::Engine;

impl Engine {
    /// The reserved pods and Nodes that go by this name. [`Engine::find`] knows them only by an id.
    pub fn find_reserved(&self, query: &str, cluster: Option<&str>) -> Vec<Subject> {
        let fits = |subject: &&Subject| {
            let (Subject { kind, name, .. }, full) = (subject, qualified(&subject.namespace, &subject.name));
            let spellings = [name.to_string(), format!("{kind}/{name}"), format!("{kind}/{full}"), full];
            cluster.is_none_or(|cluster| subject.cluster == cluster)
                && spellings.iter().any(|it| it.eq_ignore_ascii_case(query))
        };
        self.state.ledger.gate.reservations().keys().filter(fits).cloned().collect()
    }

    /// The subjects that a person may mean by `name`, `namespace/name`, `Kind/name` or `Kind/namespace/name`, or
    /// by the UID, decision id or incident id of an open incident.
    pub fn find(&self, query: &str, cluster: Option<&str>) -> Vec<Subject> {
        let (prefix, name) = query.rsplit_once('/').unwrap_or(("", query));
        let has_prefix = |subject: &Subject, kind: &str| {
            prefix.is_empty()
                || prefix == subject.namespace
                || [kind.to_owned(), format!("{kind}/{}", subject.namespace)]
                    .iter()
                    .any(|full| full.eq_ignore_ascii_case(prefix))
        };
        // A Node's name leads to its Machine.
        let fits = |subject: &Subject| {
            has_prefix(subject, subject.kind.split('.').next().unwrap_or_default())
                || subject.kind == "Machine" && prefix.eq_ignore_ascii_case("Node")
        };
        let by_id = query.parse::<uuid::Uuid>().ok();
        let with_incident = self.state.ledger.incidents.all().iter().filter(|(subject, incident)| {
            let ruling = &incident.current.ruling;
            subject.name == name && fits(subject) && subject.playbook != Playbook::Gate
                || by_id
                    .is_some_and(|id| [ruling.id, ruling.incident].contains(&id) || ruling.uid == id.into())
        });
        let counted = self
            .state
            .ledger
            .attempts
            .iter(Timestamp::default())
            .map(|(scope, _)| scope)
            .filter(|scope| scope.name == name && fits(scope));
        let paused = self.state.ledger.people.pauses.keys().filter_map(|reach| match reach {
            Reach::Target(target) if target.name == name && fits(target) => Some(target),
            _ => None,
        });
        let known = self.state.world.clusters.keys().filter(|it| cluster.is_none_or(|wanted| *it == wanted));
        let known = known.flat_map(|cluster| {
            self.playbooks
                .all()
                .flat_map(move |rules| rules.find(cluster, name, &self.state.world, &self.playbooks))
        });
        let all = with_incident
            .map(|(subject, _)| subject)
            .chain(counted)
            .chain(paused)
            .cloned()
            .chain(known.filter(fits));
        let mut found: BTreeSet<Subject> =
            all.filter(|subject| cluster.is_none_or(|cluster| subject.cluster == cluster)).collect();
        // A long hold is an incident of its cause, which goes by the same name.
        if found.iter().any(|subject| subject.playbook != Playbook::Stuck) {
            found.retain(|subject| subject.playbook != Playbook::Stuck);
        }
        // No name could tell two playbooks' subjects for one object apart, so the one with an incident stands for it.
        let (open, quiet): (Vec<_>, Vec<_>) =
            found.into_iter().partition(|subject| self.state.ledger.incidents.all().contains_key(subject));
        let mut objects = BTreeSet::new();
        let mut found = [open, quiet].concat();
        found.retain(|it| objects.insert([&it.cluster, &it.kind, &it.namespace, &it.name].map(Clone::clone)));
        found.sort();
        found
    }
}
