//! Saved objects, as the policies and events that a planner takes.

use std::collections::BTreeMap;

use salve_proto::Timestamp;
use salve_proto::wire::machines::CapiCluster;
use salve_proto::wire::{Body, Event, Feed, Key, Kind, Meta, Object, Policy};

use crate::check::{Policies, project, recognise};
use crate::input::document::Document;
use crate::json::Json;
use crate::machines::{CAPI_CLUSTER_LABEL, remediation};
use crate::problem::Problem;
use crate::safety::inquiry::{Inquiry, Origin};
use crate::watched::Watched;

/// The policies among the documents of `--policy`.
pub fn policies(documents: &[Document]) -> Result<Vec<Policy>, Problem> {
    let mut policies = Policies::default();
    for document in documents {
        if let Some(watched) = recognise(document)?.filter(|watched| watched.is_policy) {
            let Object { meta, mut body } = project(watched, document)?;
            if let Some(fault) =
                Inquiry::of(&document.value, Origin::File).and_then(|inquiry| inquiry.fault())
            {
                return Err(document.error(&fault.field, fault.message));
            }
            // A policy that was saved from a cluster outlives the object that it was saved from.
            let meta = Meta { uid: Default::default(), deleting: None, ..meta };
            if let Body::MachinePolicy(policy) = &mut body {
                (policy.disabled, policy.adopted) = (false, false);
            }
            policies.add(document, Object { meta, body })?;
        }
    }
    match documents.first() {
        Some(first) if policies.0.is_empty() => Err(first.error("kind", "none of these objects is a policy")),
        _ => Ok(policies.0.into_values().collect()),
    }
}

/// One whole list of each kind. `statuses` has the objects that each database's poll would give.
pub(crate) fn events(
    documents: &[Document],
    statuses: impl Iterator<Item = Result<Vec<Object>, Problem>>,
) -> Result<Vec<Event>, Problem> {
    let (mut objects, mut policies) = (BTreeMap::new(), Policies::default());
    for document in documents {
        match recognise(document)? {
            Some(watched) if watched.is_policy => policies.add(document, project(watched, document)?)?,
            Some(watched) if is_unreported(watched.kind, document) => {
                let (key, mut object) = keyed(project(watched, document)?);
                if let Body::CapiCluster(cluster) = &mut object.body {
                    take_as_ready(cluster);
                }
                objects.entry(key).or_insert(object);
            }
            Some(watched) => objects.extend([keyed(project(watched, document)?)]),
            None => {}
        }
    }
    let request_kinds = remediation::request_kinds(policies.0.values());
    let requests = documents.iter().map(|document| &document.value);
    let requests =
        requests.filter(|object| request_kinds.iter().any(|known| known.kind == object.text("kind")));
    objects.extend(requests.map(remediation::project).map(keyed));
    objects.extend(policies.0);
    for status in statuses {
        objects.extend(status?.into_iter().map(keyed));
    }
    join_workload_clusters(&mut objects);

    let kinds = Watched::all().map(|watched| watched.kind).chain(Watched::POLLED.iter().copied());
    let requests = request_kinds.iter().map(|request| Feed::within(Kind::Remediation, &request.kind));
    let mut events = Event::opening();
    for feed in kinds.map(Feed::of).chain(requests) {
        events.push(Event::ListBegin(feed.clone()));
        let listed = objects.extract_if(.., |key, _| feed.covers(key.kind, &key.namespace));
        events.extend(listed.map(|(_, object)| Event::from(object)));
        events.push(Event::ListEnd(feed));
    }
    Ok(events)
}

/// A manifest as it is written, rather than saved. It says nothing of health, so it replaces no saved object.
fn is_unreported(kind: Kind, document: &Document) -> bool {
    matches!(kind, Kind::CapiCluster | Kind::CapiMachine | Kind::OpenShiftMachine | Kind::Node | Kind::Pod)
        && document.value["status"].as_object().is_none_or(|status| status.is_empty())
}

fn take_as_ready(cluster: &mut CapiCluster) {
    let long_ago = Some(Timestamp::default());
    (cluster.infrastructure_ready, cluster.control_plane_initialized) = (long_ago, long_ago);
}

fn keyed(object: Object) -> (Key, Object) {
    (object.meta.key(), object)
}

/// Saved Nodes do not say which cluster they came from, so every Cluster counts as hosting itself.
/// Few people save the Cluster object, so a missing one counts as ready.
fn join_workload_clusters(objects: &mut BTreeMap<Key, Object>) {
    let machines = objects.values().map(|object| &object.meta).filter(|meta| meta.kind == Kind::CapiMachine);
    let cluster_of = |machine: &Meta| {
        Some(Meta::new(Kind::CapiCluster, &machine.namespace, machine.label(CAPI_CLUSTER_LABEL)?))
    };
    for meta in machines.filter_map(cluster_of).collect::<Vec<_>>() {
        let mut ready = CapiCluster::default();
        take_as_ready(&mut ready);
        objects.entry(meta.key()).or_insert(Object { meta, body: Body::CapiCluster(ready) });
    }
    for object in objects.values_mut() {
        if let Body::CapiCluster(cluster) = &mut object.body {
            cluster.own_nodes = true;
        }
    }
}
