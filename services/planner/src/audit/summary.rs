//! A line on a record that a decision cites.

use salve_proto::wire::alerts::Reading;
use salve_proto::wire::campaign::Change;
use salve_proto::wire::machines::{Condition, Cordon, Status};
use salve_proto::wire::{
    Ask, Body, Event, Input, Kind, Object, Output, Record, fdb, mongodb, pods, qualified, safety, volumes,
};

pub(super) fn of(record: &Record) -> String {
    match record {
        Record::Input(Input::Event { event: Event::Upsert(object), .. }) => {
            let name = named(object.meta.kind, &object.meta.namespace, &object.meta.name);
            match facts(object).join(", ") {
                facts if facts.is_empty() => format!("{name} was read"),
                facts => format!("{name}: {facts}"),
            }
        }
        Record::Input(Input::Event { event: Event::Delete(key), .. }) => {
            format!("{} was deleted", named(key.kind, &key.namespace, &key.name))
        }
        Record::Input(Input::Event { event: Event::Lost { feed, cause }, .. }) => {
            format!("{} objects could not be read: {cause}", feed.kind)
        }
        Record::Input(Input::Event { cluster, .. }) => format!("cluster {cluster} was listed"),
        Record::Input(Input::View { cluster, fresh }) => {
            format!("the view of {cluster} turned {}", if *fresh { "fresh" } else { "stale" })
        }
        Record::Input(Input::Configure(config)) => {
            format!(
                "the planner was set to {} mode; policies from files: {}",
                config.mode,
                config.policies.len()
            )
        }
        Record::Input(Input::Request(request)) => {
            format!("{} {}: {}", request.actor, asked(&request.ask), request.reason)
        }
        Record::Input(Input::Disruption(asked)) => {
            format!("{} asked the gate for {}", asked.caller, asked.target)
        }
        Record::Output(Output::Ruling(ruling)) => ruling.message.clone(),
        _ => match record.result() {
            Some(result) => {
                format!("{} on {} was {}: {}", result.action, result.target, result.outcome, result.message)
            }
            None => "the planner's own bookkeeping".into(),
        },
    }
}

fn named(kind: Kind, namespace: &str, name: &str) -> String {
    format!("{kind} {}", qualified(namespace, name))
}

fn facts(object: &Object) -> Vec<String> {
    let shown = |it: &Condition| format!("{}={} since {}", it.kind, it.status, it.since);
    let mut facts: Vec<String> = match &object.body {
        Body::Node(node) => {
            let notable = node.conditions.iter().filter(|it| it.kind == "Ready" || it.status == Status::True);
            notable.map(shown).chain((node.cordon != Cordon::None).then(|| "cordoned".into())).collect()
        }
        Body::Machine(machine) => {
            let node = machine.node.as_ref().map_or("no node".into(), |node| format!("node {node}"));
            [node].into_iter().chain(machine.failed.then(|| "failed".into())).collect()
        }
        Body::MachinePolicy(policy) => policy
            .node_rules
            .iter()
            .map(|rule| format!("{}={} for {}", rule.kind, rule.status, rule.timeout))
            .collect(),
        Body::Pods(object) => pod_facts(object),
        Body::Volumes(object) => volume_facts(object),
        Body::Mongodb(object) => mongodb_facts(object),
        Body::Fdb(object) => fdb_facts(object),
        Body::Safety(object) => safety_facts(object),
        Body::Alerts(reading) => vec![alert_fact(reading)],
        Body::Invalid { cause } => vec![format!("unusable ({cause})")],
        _ => Vec::new(),
    };
    facts.extend(object.meta.deleting.map(|since| format!("being deleted since {since}")));
    facts.extend(object.meta.paused.then(|| "paused".into()));
    facts
}

fn pod_facts(object: &pods::Object) -> Vec<String> {
    match object {
        pods::Object::Pod(pod) => {
            let state = format!("{:?}, {}", pod.phase, if pod.ready { "Ready" } else { "not Ready" });
            [state].into_iter().chain(pod.containers.iter().filter_map(container_fact)).collect()
        }
        pods::Object::Workload(workload) => {
            let rollout = workload.rolling_to.as_ref().map(|revision| format!("rolling to {revision}"));
            [format!("replicas {}", workload.desired)].into_iter().chain(rollout).collect()
        }
        pods::Object::Policy(policy) => {
            vec![format!("maxUnhealthy {}", policy.max_unhealthy), format!("timeout {}", policy.timeout)]
        }
    }
}

fn container_fact(container: &pods::Container) -> Option<String> {
    use pods::ContainerState::{BackingOff, ImageUnavailable, Misconfigured};
    let pods::Container { name, image, restarts, .. } = container;
    let exit = container
        .last_run
        .map_or(String::new(), |run| format!("; last exit {} after {}", run.exit_code, run.length()));
    match container.state {
        ImageUnavailable => Some(format!("{name} cannot pull {image}")),
        Misconfigured => Some(format!("{name} is misconfigured")),
        BackingOff => Some(format!("{name} is backing off (restarts {restarts}{exit})")),
        _ => (*restarts > 0).then(|| format!("{name} has restarted (restarts {restarts}{exit})")),
    }
}

fn volume_facts(object: &volumes::Object) -> Vec<String> {
    match object {
        volumes::Object::Claim(claim) => {
            vec![claim.volume.as_ref().map_or("unbound".into(), |it| format!("bound to {it}"))]
        }
        volumes::Object::Volume(volume) => [format!("reclaim policy {:?}", volume.reclaim)]
            .into_iter()
            .chain(volume.released.then(|| "released".into()))
            .collect(),
    }
}

fn mongodb_facts(object: &mongodb::Object) -> Vec<String> {
    let mongodb::Object::Reading(reading) = object else { return Vec::new() };
    let member = |it: &mongodb::Member| {
        let trouble = match it {
            _ if it.auth_failed => " that cannot authenticate",
            _ if it.lag == mongodb::Lag::Behind && it.state.is_serving() => " that lags",
            _ => "",
        };
        format!("{} is {}{trouble}", it.pod.as_ref().unwrap_or(&it.host), it.state)
    };
    let unconfigured = reading.probes.iter().filter(|probe| probe.answer == mongodb::Answer::Unconfigured);
    let members = match &reading.status {
        Ok(status) => status.members.iter().map(member).collect(),
        Err(cause) => vec![format!("no status ({cause})")],
    };
    members
        .into_iter()
        .chain(unconfigured.map(|probe| format!("{} has not joined a set", probe.pod)))
        .collect()
}

fn fdb_facts(object: &fdb::Object) -> Vec<String> {
    match object {
        fdb::Object::Status(status) => {
            let state = if status.available { "available" } else { "unavailable" };
            let mut facts = vec![state.into(), format!("processes {}", status.processes.len())];
            facts.extend((!status.quorum_reachable).then(|| "no coordinator quorum".into()));
            facts.extend(status.data_state.as_ref().map(|state| format!("data {state}")));
            facts.extend(
                (!status.exclusions.is_empty()).then(|| format!("exclusions {}", status.exclusions.len())),
            );
            facts
        }
        fdb::Object::Unreadable(cause) => vec![format!("no status ({cause})")],
        _ => Vec::new(),
    }
}

fn alert_fact(reading: &Reading) -> String {
    match &reading.unreadable {
        Some((cause, _)) => format!("no answer ({cause})"),
        None => format!("{} has active alerts for {} Nodes", reading.query.server, reading.nodes.len()),
    }
}

fn safety_facts(object: &safety::Object) -> Vec<String> {
    let safety::Object::Answer(answer) = object else { return Vec::new() };
    vec![match answer.says {
        safety::Says::Yes => "yes".into(),
        safety::Says::No => format!("no ({})", answer.reason),
        safety::Says::Nothing => format!("no answer ({})", answer.reason),
    }]
}

fn asked(ask: &Ask) -> &'static str {
    match ask {
        Ask::Pause { .. } => "paused repairs",
        Ask::Resume(_) => "resumed repairs",
        Ask::Approve { .. } => "approved the step",
        Ask::Deny { .. } => "denied the step",
        Ask::Repair { .. } => "asked for a repair",
        Ask::Release(_) => "released the repair",
        Ask::Reset(_) => "reset the count of failed repairs",
        Ask::Forget(_) => "dropped the cluster",
        Ask::Campaign { change: Change::Start(_), .. } => "started the campaign",
        Ask::Campaign { change: Change::Pause, .. } => "paused the campaign",
        Ask::Campaign { change: Change::Resume, .. } => "resumed the campaign",
        Ask::Campaign { change: Change::Cancel, .. } => "cancelled the campaign",
    }
}
