//! Joins what each pod of a set said into one reading.

use std::collections::BTreeMap;

use salve_proto::wire::Kind;
use salve_proto::wire::mongodb::{Answer, Database, Probe, Reading, State, Status};
use salve_proto::{Name, Uid};
use serde_json::Value;

use super::failure::Failure;
use super::reply::Report;
use crate::json::Json;

const DEFAULT_PORT: u16 = 27017;

/// A pod that should run a member.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct MemberPod {
    pub name: Name,
    pub uid: Uid,
    pub ip: Option<Name>,
    pub port: u16,
    /// `hostname.subdomain.namespace`, behind a headless Service.
    pub dns_name: Option<String>,
}

#[derive(Clone, Debug)]
pub(super) struct Polled {
    pub pod: MemberPod,
    pub answer: Answer,
    /// Its name in the set's configuration, by its own word now or earlier.
    pub host: Option<Name>,
    pub report: Result<Report, Failure>,
}

/// Every declared set has an entry, with pods or not.
pub(super) fn pods_by_set<'v>(
    database: &Database,
    pods: impl IntoIterator<Item = &'v Value>,
) -> BTreeMap<Name, Vec<MemberPod>> {
    let mut sets: BTreeMap<_, Vec<_>> =
        database.sets.iter().map(|set| (set.name.clone(), Vec::new())).collect();
    for object in pods {
        let meta = crate::meta::of(Kind::Pod, object);
        if let Some(set) = database.set_of(&meta) {
            let subdomain = object.opt_text("spec.hostname").zip(object.opt_text("spec.subdomain"));
            sets.entry(set).or_default().push(MemberPod {
                dns_name: subdomain.map(|(host, service)| format!("{host}.{service}.{}", meta.namespace)),
                port: database.access.port.or_else(|| declared_port(object)).unwrap_or(DEFAULT_PORT),
                name: meta.name,
                uid: meta.uid,
                ip: object.opt_text("status.podIP").map(Name::from),
            });
        }
    }
    for pods in sets.values_mut() {
        pods.sort_by(|a, b| a.name.cmp(&b.name));
    }
    sets
}

fn declared_port(pod: &Value) -> Option<u16> {
    let containers = pod.items("spec.containers");
    let mut ports = containers.iter().flat_map(|container| container.items("ports"));
    let named = ports.find(|port| ["mongodb", "mongod", "mongo"].contains(&port.text("name")));
    let server = containers.iter().find(|container| container.text("name") == "mongod");
    named.or_else(|| server?.items("ports").first())?.int("containerPort")?.try_into().ok()
}

pub(super) fn assemble(database: &Database, set: &Name, heard: &[Polled]) -> Reading {
    let probe = |heard: &Polled| Probe {
        pod: heard.pod.name.clone(),
        uid: heard.pod.uid.clone(),
        answer: heard.answer,
    };
    Reading {
        database: database.id.clone(),
        set: set.clone(),
        probes: heard.iter().map(probe).collect(),
        status: best_report(heard).map(|report| corrected(placed(report, heard), heard)),
    }
}

/// Others hear of a member's state a heartbeat late, so its own word that it is not serving comes first.
fn corrected(mut status: Status, heard: &[Polled]) -> Status {
    for Polled { pod, report, .. } in heard {
        let own_state =
            report.as_ref().ok().map(|report| report.own_state).filter(|state| !state.is_serving());
        let member = status.members.iter_mut().find(|member| member.pod.as_ref() == Some(&pod.name));
        if let Some((member, own_state)) = member.zip(own_state) {
            member.state = own_state;
        }
    }
    status
}

/// A deposed primary may still claim its role, so the newest term comes first.
fn best_report(heard: &[Polled]) -> Result<&Report, String> {
    let reports = || heard.iter().filter_map(|heard| heard.report.as_ref().ok());
    let best = reports().max_by_key(|report| {
        (report.term, report.own_state == State::Primary, report.status.reachable_voters())
    });
    let best = best.ok_or_else(|| causes(heard))?;
    let differs = |other: &&Report| {
        let ids = other.status.id.as_ref().zip(best.status.id.as_ref());
        other.set != best.set || ids.is_some_and(|(one, another)| one != another)
    };
    match reports().find(differs) {
        Some(other) => {
            Err(format!("its pods belong to different replica sets, {} and {}", other.set, best.set))
        }
        None => Ok(best),
    }
}

fn causes(heard: &[Polled]) -> String {
    let mut pods_by_cause: BTreeMap<String, Vec<&str>> = BTreeMap::new();
    for Polled { pod, report, .. } in heard {
        if let Err(failure) = report {
            pods_by_cause.entry(failure.to_string()).or_default().push(&pod.name);
        }
    }
    let causes: Vec<_> =
        pods_by_cause.iter().map(|(cause, pods)| format!("{}: {cause}", pods.join(", "))).collect();
    if causes.is_empty() { "it has no pods".to_owned() } else { causes.join("; ") }
}

/// Says which pod runs each member. A pod that fits two members is given to neither.
pub(super) fn placed(report: &Report, heard: &[Polled]) -> Status {
    let mut status = report.status.clone();
    let by_own_word = |heard: &Polled, host: &Name| heard.host.as_ref() == Some(host);
    let by_address = |heard: &Polled, host: &Name| {
        let MemberPod { name, ip, port, .. } = &heard.pod;
        host.split(['.', ':']).next() == Some(name.as_str())
            || ip.as_deref().is_some_and(|ip| *host == address(ip, *port))
            || report.tagged_pods.contains(&(host.clone(), name.clone()))
    };
    for fits in [&by_own_word as &dyn Fn(&Polled, &Name) -> bool, &by_address] {
        for heard in heard {
            if status.member_on(&heard.pod.name).is_some() {
                continue;
            }
            // A pod without a configuration is not the live member of that name in another cluster.
            let may_be_live = matches!(heard.answer, Answer::Member | Answer::Silent);
            let mut fitting = status.members.iter_mut().filter(|member| {
                member.pod.is_none()
                    && fits(heard, &member.host)
                    && (may_be_live || matches!(member.state, State::Down | State::Starting | State::Removed))
            });
            if let (Some(member), None) = (fitting.next(), fitting.next()) {
                member.pod = Some(heard.pod.name.clone());
            }
        }
    }
    status
}

pub(super) fn address(host: &str, port: u16) -> String {
    if host.contains(':') { format!("[{host}]:{port}") } else { format!("{host}:{port}") }
}
