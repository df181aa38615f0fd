//! The FoundationDB operator, with the faults of its past releases as options. It neither detects
//! failures nor bounces, as when `replacements.enabled` and `killProcesses` are false.

use std::collections::BTreeSet;

use salve_adapters::json::Json;
use serde_json::{Value, json};

use super::database::Database;
use super::objects::{Kind, Objects, named, rfc3339};
use super::platform::Site;

const CLASSES: [&str; 3] = ["log", "stateless", "storage"];

#[derive(Clone, Debug, Default)]
pub struct Operator {
    pub is_down: bool,
    /// Takes a marked group that status does not list for drained.
    pub trusts_absence: bool,
    /// Gives no marked group a pod again.
    pub abandons_marked: bool,
    /// How long after updating the pods of one zone it asks status whether it may go on.
    pub patience_ms: i64,
    rolled_ms: i64,
    /// The highest number seen in each class. A new group counts only once it is read back from the status, because
    /// the write that records it can lose a race.
    highest_numbers: [u32; 3],
}

/// What one reconciliation reads.
struct Seen {
    cluster: Value,
    pods: Vec<Value>,
    claims: Vec<Value>,
    services: Vec<Value>,
    now_ms: i64,
}

impl Seen {
    fn lists(&self, path: &str, group: &Value) -> bool {
        self.cluster.items(path).contains(&group["processGroupID"])
    }

    fn sidecar(&self) -> &str {
        self.cluster
            .items("spec.sidecarContainer.imageConfigs")
            .first()
            .map_or("sidecar:1", |it| it.text("baseImage"))
    }

    fn pod_name(&self, group: &Value) -> String {
        format!("{}-{}-{}", self.cluster.text("metadata.name"), group.text("processClass"), number(group))
    }

    fn parts(&self, group: &Value) -> [(Kind, Option<&Value>); 3] {
        let pod = self.pod_name(group);
        [
            (Kind::Pod, named(&self.pods, &pod)),
            (Kind::Claim, named(&self.claims, &format!("{pod}-data"))),
            (Kind::Service, named(&self.services, &pod)),
        ]
    }

    fn outdated_pod(&self, group: &Value) -> Option<&Value> {
        named(&self.pods, &self.pod_name(group))
            .filter(|pod| pod["spec"]["containers"][1]["image"] != self.sidecar())
    }
}

impl Operator {
    pub fn step(&mut self, site: &Site, objects: &mut dyn Objects, database: &mut Database, now_ms: i64) {
        if self.is_down {
            return;
        }
        let clusters = objects.list(Kind::FoundationDbCluster);
        let Some(cluster) = named(&clusters, &site.name).filter(|cluster| !cluster.flag("spec.skip")) else {
            return;
        };
        let [pods, claims, services] =
            [Kind::Pod, Kind::Claim, Kind::Service].map(|kind| site.own(objects, kind));
        let seen = Seen { cluster: cluster.clone(), pods, claims, services, now_ms };
        database.configured = passed_on(cluster.items("spec.processes.general.customParameters"));

        let mut groups = cluster.items("status.processGroups").to_vec();
        // As the operator does, it records a group before it acts on the record.
        for group in &groups {
            self.add_parts(site, &seen, objects, group);
        }
        groups.retain(|group| !tear_down(&seen, objects, database, group));
        self.update_pods(&seen, objects, database, &groups);
        move_coordinators(database, &groups);
        let all_run = groups.iter().all(|group| is_marked(group) || database.servers.contains_key(id(group)));
        if all_run && !groups.is_empty() && cluster.opt_text("spec.seedConnectionString").is_none() {
            database.create();
        }
        self.resize(&seen, &mut groups);
        for group in &mut groups {
            self.drain(&seen, database, group);
            observe(&seen, database, group);
        }
        let connection = json!(database.connection_string());
        if groups != cluster.items("status.processGroups")
            || connection != *cluster.at("status.connectionString")
        {
            let status = json!({"processGroups": groups, "connectionString": connection});
            objects.patch(Kind::FoundationDbCluster, cluster, json!({"status": status}));
        }
    }

    fn resize(&mut self, seen: &Seen, groups: &mut Vec<Value>) {
        let now = json!(rfc3339(seen.now_ms));
        for group in groups.iter_mut() {
            let skipped = seen.lists("spec.processGroupsToRemoveWithoutExclusion", group);
            if !is_marked(group) && (skipped || seen.lists("spec.processGroupsToRemove", group)) {
                group["removalTimestamp"] = now.clone();
            }
            if skipped {
                group["exclusionSkipped"] = json!(true);
            }
        }
        let prefix =
            seen.cluster.opt_text("spec.processGroupIDPrefix").map(|it| format!("{it}-")).unwrap_or_default();
        for (class, highest) in CLASSES.into_iter().zip(&mut self.highest_numbers) {
            let recorded = seen.cluster.items("status.processGroups").iter();
            *highest =
                recorded.filter(|group| group["processClass"] == class).map(number).fold(*highest, u32::max);
            let wanted = seen.cluster.at("spec.processCounts").int(class).unwrap_or(0).max(0) as usize;
            let kept = |group: &Value| group["processClass"] == class && !is_marked(group);
            for surplus in groups.iter_mut().filter(|group| kept(group)).skip(wanted) {
                surplus["removalTimestamp"] = now.clone();
            }
            let missing = wanted - groups.iter().filter(|group| kept(group)).count();
            for number in (*highest + 1..).take(missing) {
                groups.push(
                    json!({"processGroupID": format!("{prefix}{class}-{number}"), "processClass": class}),
                );
            }
        }
    }

    fn add_parts(&self, site: &Site, seen: &Seen, objects: &mut dyn Objects, group: &Value) {
        if is_marked(group) && (self.abandons_marked || is_called_drained(group)) {
            return;
        }
        let (name, labels) = (seen.pod_name(group), site.labels(id(group), group.text("processClass")));
        let claim = (group["processClass"] != "stateless").then(|| format!("{name}-data"));
        let owner = json!({
            "apiVersion": "apps.foundationdb.org/v1beta2", "kind": "FoundationDBCluster",
            "name": site.name, "uid": seen.cluster.at("metadata.uid"), "controller": true,
        });
        for (kind, _) in seen.parts(group).into_iter().filter(|(_, found)| found.is_none()) {
            let object = match (kind, &claim) {
                (Kind::Pod, _) => site.pod(&name, &labels, &owner, claim.as_deref(), seen.sidecar()),
                (Kind::Claim, Some(claim)) => site.claim(claim, &labels),
                (Kind::Service, _) if seen.cluster.text("spec.routing.publicIPSource") == "service" => {
                    json!({
                        "apiVersion": "v1", "kind": "Service",
                        "metadata": {"namespace": site.namespace, "name": name, "labels": labels},
                        "spec": {"clusterIP": "None", "selector": labels, "ports": [{"name": "non-tls", "port": 4501}]},
                    })
                }
                _ => continue,
            };
            objects.create(kind, object);
        }
    }

    fn drain(&self, seen: &Seen, database: &mut Database, group: &mut Value) {
        if !is_marked(group) || is_called_drained(group) {
            return;
        }
        let excluded = database.run(&format!("exclude no_wait {}", locality(group))).code == 0;
        let is_drained = match database.reported().and_then(|status| status.has_data(id(group))) {
            Some(has_data) => excluded && !has_data,
            None => self.trusts_absence || (excluded && claims_full_tolerance(database)),
        };
        if is_drained {
            group["exclusionTimestamp"] = json!(rfc3339(seen.now_ms));
        }
    }

    /// Goes by what status claims, however old that is.
    fn update_pods(&mut self, seen: &Seen, objects: &mut dyn Objects, database: &Database, groups: &[Value]) {
        let is_off = seen.cluster.text("spec.automationOptions.deletionMode") == "None";
        if is_off || seen.now_ms < self.rolled_ms + self.patience_ms {
            return;
        }
        let outdated =
            groups.iter().filter(|it| !is_marked(it)).filter_map(|it| Some((it, seen.outdated_pod(it)?)));
        let (up, down): (Vec<_>, Vec<_>) =
            outdated.partition(|(group, _)| database.servers.contains_key(id(group)));
        let zone = up.iter().map(|(group, _)| group.text("faultDomain")).min();
        let next = match down.is_empty() && claims_full_tolerance(database) {
            true => up.iter().filter(|(group, _)| Some(group.text("faultDomain")) == zone).copied().collect(),
            false => down,
        };
        for (_, pod) in next {
            objects.remove(Kind::Pod, pod);
            self.rolled_ms = seen.now_ms;
        }
    }
}

/// True once the group is gone and included again.
fn tear_down(seen: &Seen, objects: &mut dyn Objects, database: &mut Database, group: &Value) -> bool {
    if !is_marked(group) || !is_called_drained(group) || seen.lists("spec.buggify.blockRemoval", group) {
        return false;
    }
    let parts = seen.parts(group);
    let is_coordinator =
        database.servers.get(id(group)).is_some_and(|it| database.coordinators.contains(&it.address));
    // A group whose pod has vanished loses its claim with no further check.
    if parts[0].1.is_some() && (is_coordinator || !claims_full_tolerance(database)) {
        return false;
    }
    let left: Vec<_> = parts.into_iter().filter_map(|(kind, object)| Some((kind, object?))).collect();
    for (kind, object) in &left {
        objects.remove(*kind, object);
    }
    left.is_empty() && database.run(&format!("include {}", locality(group))).code == 0
}

fn move_coordinators(database: &mut Database, groups: &[Value]) {
    let marked: Vec<_> = groups.iter().filter(|group| is_marked(group)).collect();
    let hosts = |address: &String| {
        marked
            .iter()
            .flat_map(|group| group.items("addresses"))
            .any(|ip| ip == address.trim_end_matches(":4501"))
    };
    let avoid: BTreeSet<_> = marked.iter().map(|group| id(group).to_owned()).collect();
    if database.is_available()
        && database.coordinators.iter().any(hosts)
        && let Some(coordinators) = database.pick_coordinators(&avoid)
    {
        database.set_coordinators(coordinators);
    }
}

fn observe(seen: &Seen, database: &Database, group: &mut Value) {
    if let Some(server) = database.servers.get(id(group)) {
        group["faultDomain"] = json!(server.zone);
        group["addresses"] = json!([server.address.trim_end_matches(":4501")]);
    }
    let is_absent =
        database.is_available() && database.reported().is_some_and(|it| it.has_data(id(group)).is_none());
    let holds = [
        ("IncorrectPodSpec", seen.outdated_pod(group).is_some()),
        ("MissingPod", seen.parts(group)[0].1.is_none()),
        ("MissingProcesses", is_absent),
    ];
    let condition = |kind: &str| {
        let known = group.items("processGroupConditions").iter().find(|it| it["type"] == kind).cloned();
        known.unwrap_or_else(|| json!({"type": kind, "timestamp": seen.now_ms / 1000}))
    };
    let conditions: Vec<_> =
        holds.iter().filter(|(_, holds)| *holds).map(|(kind, _)| condition(kind)).collect();
    group["processGroupConditions"] = json!(conditions);
}

/// fdbmonitor keeps the keys about restarting for itself.
fn passed_on(parameters: &[Value]) -> Vec<String> {
    let parameters = parameters.iter().filter_map(Value::as_str);
    parameters
        .filter(|parameter| !parameter.contains("restart"))
        .map(|parameter| parameter.replace(' ', ""))
        .collect()
}

fn claims_full_tolerance(database: &Database) -> bool {
    database.is_available()
        && database.reported().is_some_and(|status| status.fewest_replicas() == database.replicas)
}

fn id(group: &Value) -> &str {
    group.text("processGroupID")
}

fn number(group: &Value) -> u32 {
    id(group).rsplit('-').next().and_then(|number| number.parse().ok()).unwrap_or_default()
}

fn locality(group: &Value) -> String {
    format!("locality_instance_id:{}", id(group))
}

fn is_marked(group: &Value) -> bool {
    !group["removalTimestamp"].is_null()
}

fn is_called_drained(group: &Value) -> bool {
    !group["exclusionTimestamp"].is_null() || group.flag("exclusionSkipped")
}
