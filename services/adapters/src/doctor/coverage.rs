//! What each policy selects, and what none does.

use std::collections::{BTreeMap, BTreeSet};

use salve_proto::wire::machines::{Gate, Policy, Remedy};
use salve_proto::wire::{
    Amount, Body, Budget, BudgetLimit, Key, Kind, Object, Population, Selector, fdb, mongodb, pods,
};

use super::inventory::Inventory;
use super::note::Note;
use super::starter;

const MACHINES: &[Kind] = &[Kind::OpenShiftMachine, Kind::CapiMachine];

pub(super) fn notes(inventory: &Inventory) -> Vec<Note> {
    let mut notes = Vec::new();
    // Each Node, or Machine without one, with the policies that judge it.
    let mut hosts: BTreeMap<&str, BTreeSet<Key>> = BTreeMap::new();
    for policy in &inventory.objects {
        match &policy.body {
            Body::MachinePolicy(rules) => {
                for member in pool(inventory, policy, rules, &mut notes) {
                    hosts.entry(host(member)).or_default().insert(policy.meta.key());
                }
            }
            Body::Budget(limits) => budget(inventory, policy, limits, &mut notes),
            Body::Pods(body) => {
                if let pods::Object::Policy(rules) = &**body {
                    select(inventory, policy, &[Kind::Pod], &rules.selector, &mut notes);
                }
            }
            _ => {}
        }
    }
    let overlaps: BTreeSet<&BTreeSet<Key>> = hosts.values().filter(|policies| policies.len() > 1).collect();
    for policies in overlaps {
        let names: Vec<String> = policies.iter().map(Key::to_string).collect();
        notes.push(Note::warning(
            "coverage",
            names.join(", "),
            "select some of the same hosts; each host gets one repair",
        ));
    }
    let nodes: Vec<&str> = inventory.of_kind(Kind::Node).map(host).collect();
    let uncovered: Vec<&str> = nodes.iter().copied().filter(|node| !hosts.contains_key(node)).collect();
    notes.push(match uncovered.first() {
        _ if nodes.is_empty() => Note::warning("coverage", "nodes", "no Node is to be seen"),
        None => Note::ok("coverage", "nodes", format!("all {} are under a policy", nodes.len())),
        Some(first) => {
            let message =
                format!("{} of {} are under no policy, such as {first}", uncovered.len(), nodes.len());
            let starter = Some(starter::policies(&inventory.objects, &uncovered));
            Note { starter, ..Note::warning("coverage", "nodes", message) }
        }
    });
    databases(inventory, &mut notes);
    notes
}

fn host(member: &Object) -> &str {
    match &member.body {
        Body::Machine(machine) => machine.node.as_ref().unwrap_or(&member.meta.name),
        _ => &member.meta.name,
    }
}

fn kinds(policy: Kind, population: Population) -> &'static [Kind] {
    match (policy, population) {
        (Kind::CapiHealthCheck, _) => &[Kind::CapiMachine],
        (Kind::OpenShiftHealthCheck | Kind::LegacyHealthCheck, _) => &[Kind::OpenShiftMachine],
        (_, Population::Machines) => MACHINES,
        (_, Population::Nodes) => &[Kind::Node],
        (_, Population::Pods) => &[Kind::Pod],
    }
}

fn select<'s>(
    inventory: &'s Inventory,
    policy: &Object,
    kinds: &[Kind],
    selector: &Selector,
    notes: &mut Vec<Note>,
) -> Vec<&'s Object> {
    let namespaces = match &policy.body {
        Body::Budget(budget) => budget.namespaces.as_slice(),
        _ if policy.meta.namespace.is_empty() => &[],
        _ => std::slice::from_ref(&policy.meta.namespace),
    };
    let is_selected = |object: &&Object| {
        kinds.contains(&object.meta.kind)
            && (namespaces.is_empty() || namespaces.contains(&object.meta.namespace))
            && selector.matches(&object.meta)
    };
    let (members, subject, kind): (Vec<_>, _, _) =
        (inventory.objects.iter().filter(is_selected).collect(), policy.meta.key(), kinds[0]);
    notes.push(match members.len() {
        _ if kinds.iter().any(|kind| inventory.unlisted.contains(kind)) => {
            Note::warning("selector", subject, format!("cannot be judged, because {kind}s cannot be listed"))
        }
        0 => Note::warning("selector", subject, format!("matches no {kind}")),
        1 => Note::ok("coverage", subject, format!("selects 1 {kind}")),
        count => Note::ok("coverage", subject, format!("selects {count} {kind}s")),
    });
    members
}

fn pool<'s>(
    inventory: &'s Inventory,
    policy: &Object,
    rules: &Policy,
    notes: &mut Vec<Note>,
) -> Vec<&'s Object> {
    let members =
        select(inventory, policy, kinds(policy.meta.kind, rules.population), &rules.selector, notes);
    let (subject, total) = (policy.meta.key(), members.len() as u32);
    notes.extend(match rules.gate {
        Gate::MaxUnhealthy(limit) => leaves_no_room("maxUnhealthy", limit, total, limit.of(total), &subject),
        Gate::MinHealthy(limit) => {
            leaves_no_room("minHealthy", limit, total, total.saturating_sub(limit.of(total)), &subject)
        }
        Gate::UnhealthyInRange(..) => None,
    });
    let pause = rules.paused.as_deref().or(policy.meta.paused.then_some("the annotation salve.dev/paused"));
    notes.extend(pause.map(|cause| Note::warning("paused", &subject, format!("is paused by {cause}"))));
    if rules.disabled {
        notes.push(Note::warning("paused", &subject, "its operator has disabled it; its status says why"));
    }
    let ownerless = members
        .iter()
        .find(|member| matches!(&member.body, Body::Machine(machine) if machine.owner.is_none()));
    if let Some(machine) =
        ownerless.filter(|_| rules.workers.iter().any(|rung| rung.remedy == Remedy::Replace))
    {
        let message =
            format!("cannot replace Machines that have no controller, such as {}", machine.meta.name);
        notes.push(Note::warning("coverage", &subject, message));
    }
    members
}

fn budget(inventory: &Inventory, policy: &Object, budget: &Budget, notes: &mut Vec<Note>) {
    let total = select(inventory, policy, kinds(policy.meta.kind, budget.population), &budget.selector, notes)
        .len() as u32;
    let (field, limit, room) = match budget.limit {
        BudgetLimit::MaxUnavailable(limit) => ("maxUnavailable", limit, limit.of(total)),
        BudgetLimit::MinAvailable(limit) => ("minAvailable", limit, total.saturating_sub(limit.of(total))),
    };
    notes.extend(leaves_no_room(field, limit, total, room, &policy.meta.key()));
}

fn leaves_no_room(field: &str, limit: Amount, total: u32, room: u32, subject: &Key) -> Option<Note> {
    let effect = match limit {
        Amount::Percent(..) => format!("{field} {limit} of {total} rounds to {}", limit.of(total)),
        Amount::Count(_) => format!("{field} is {limit} of {total}"),
    };
    (total > 0 && room == 0)
        .then(|| Note::warning("rounding", subject, format!("{effect}, which leaves room for no repair")))
}

fn databases(inventory: &Inventory, notes: &mut Vec<Note>) {
    let mut named = BTreeSet::new();
    for policy in inventory.of_kind(Kind::DatabasePolicy) {
        let (kind, name, selector) = match &policy.body {
            Body::Mongodb(body) => match &**body {
                mongodb::Object::Policy(rules) => match &rules.covers {
                    mongodb::Covers::Percona(name) => (Kind::PerconaServerMongoDB, Some(name), None),
                    mongodb::Covers::Selected(database) => (Kind::Pod, None, Some(&database.selector)),
                },
                _ => continue,
            },
            Body::Fdb(body) => match &**body {
                fdb::Object::Policy(rules) => (
                    Kind::FoundationDBCluster,
                    rules.cluster.as_ref(),
                    rules.direct.as_ref().map(|direct| &direct.selector),
                ),
                _ => continue,
            },
            _ => continue,
        };
        if let Some(selector) = selector {
            select(inventory, policy, &[Kind::Pod], selector, notes);
            continue;
        }
        let namespace = &policy.meta.namespace;
        let is_named = |database: &&Object| {
            name.is_none_or(|name| *name == database.meta.name)
                && (namespace.is_empty() || *namespace == database.meta.namespace)
        };
        let found: Vec<Key> =
            inventory.of_kind(kind).filter(is_named).map(|database| database.meta.key()).collect();
        if found.is_empty() {
            notes.push(Note::warning("selector", policy.meta.key(), format!("names no {kind} that exists")));
        }
        named.extend(found);
    }
    for database in [Kind::PerconaServerMongoDB, Kind::FoundationDBCluster]
        .into_iter()
        .flat_map(|kind| inventory.of_kind(kind))
    {
        let key = database.meta.key();
        notes.push(match named.contains(&key) {
            true => Note::ok("coverage", key, "is under a DatabasePolicy"),
            false => Note::warning(
                "coverage",
                key,
                "is under no DatabasePolicy: it can veto repairs, but gets none",
            ),
        });
    }
}
