//! A line on a record that a decision cites.

use salve_proto::wire::machines::{Condition, Cordon, Status};
use salve_proto::wire::{Ask, Body, Event, Input, Kind, Object, Output, Record, qualified};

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
                "the planner began in {} mode; policies from files: {}",
                config.mode,
                config.policies.len()
            )
        }
        Record::Input(Input::Request(request)) => {
            format!("{} {}: {}", request.actor, asked(&request.ask), request.reason)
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
        Body::Invalid { cause } => vec![format!("unusable ({cause})")],
        _ => Vec::new(),
    };
    facts.extend(object.meta.deleting.map(|since| format!("being deleted since {since}")));
    facts.extend(object.meta.paused.then(|| "paused".into()));
    facts
}

fn asked(ask: &Ask) -> &'static str {
    match ask {
        Ask::Pause { .. } => "paused repairs",
        Ask::Resume(_) => "resumed repairs",
        Ask::Approve { .. } => "approved the step",
        Ask::Deny { .. } => "denied the step",
        Ask::Repair { .. } => "asked for a repair",
        Ask::Release(_) => "released the slot",
        Ask::Reset(_) => "reset the count of failed repairs",
        Ask::Forget(_) => "dropped the cluster",
    }
}
