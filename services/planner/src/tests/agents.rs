//! Agents that know less than the planner does.

use salve_proto::wire::{Ask, Body, Event, Input, Kind, Meta, Object, Request, Vocabulary, pods};
use salve_proto::{Guard, Span};

use super::fixture::Rig;
use crate::{MemoryLog, Recorded};

fn without(kind: &str, action: &str) -> Vocabulary {
    let mut knows = Vocabulary { release: "0.0.9".into(), ..Vocabulary::own().clone() };
    knows.kinds.remove(kind);
    knows.actions.remove(action);
    knows
}

#[track_caller]
fn assert_held(rig: &Rig<MemoryLog>, words: &str) {
    let last = rig.decisions.last().unwrap();
    assert_eq!((last.guard, rig.commands.len()), (Some(Guard::StaleView), 0));
    assert!(last.message.contains(words) && last.message.contains("0.0.9"), "{}", last.message);
}

#[test]
fn an_action_that_the_executor_does_not_know_is_held_until_it_does_whatever_is_overridden() {
    let mut rig = Rig::in_memory();
    rig.hello(without("", "reboot-machine"));
    rig.set_ready("n1", false);
    rig.pass(310);
    assert_held(&rig, "reboot-machine");

    let (target, until) = (rig.core.engine().find("n1", None).remove(0), rig.now + Span::hours(1));
    let ask = Ask::Repair { target, action: None, overrides: vec![Guard::StaleView], until };
    rig.core.submit(Input::Request(Request { actor: "ana".into(), reason: "now".into(), ask }.into()));
    rig.step();
    assert_held(&rig, "reboot-machine");

    rig.hello(Vocabulary::own().clone());
    rig.step();
    assert_eq!((rig.reboots().len(), rig.commands.len()), (1, 1));
}

#[test]
fn what_an_executor_knows_is_recorded_once_and_outlives_the_planner() {
    let mut rig = Rig::in_memory();
    let mut records_added = |knows: &Vocabulary| {
        let before = rig.log.head().seq;
        rig.hello(knows.clone());
        rig.step();
        rig.log.head().seq - before
    };
    let (own, first) = (Vocabulary::own(), Vocabulary::of_first_release());
    assert_eq!([own, own, first].map(&mut records_added), [1, 0, 1]);
    rig.restart();
    assert_eq!(rig.core.engine().executor_of("eu"), Some(first));
}

#[test]
fn a_watcher_that_does_not_know_a_kind_holds_only_a_cluster_that_is_known_to_have_one() {
    let mut unaffected = Rig::in_memory();
    unaffected.send(vec![Event::Knows(without("Brake", "").into())]);
    unaffected.incident("n1");
    assert_eq!(unaffected.reboots().len(), 1);

    let mut rolled_back = Rig::in_memory();
    let brake = Object { meta: Meta::new(Kind::Brake, "salve", "salve"), body: Body::Brake };
    rolled_back.send(vec![brake.into(), Event::Knows(without("Brake", "").into())]);
    rolled_back.set_ready("n1", false);
    rolled_back.pass(310);
    assert_held(&rolled_back, "does not know ConfigMap objects");
}

#[test]
fn a_pod_disruption_budget_that_the_watcher_no_longer_sees_holds_only_the_hosts_of_its_pods() {
    let repair_n1_with_the_pod_on = |node: &str| {
        let pod = pods::Pod { node: Some(node.into()), ready: true, ..Default::default() };
        let budget = pods::DisruptionBudget { selector: Some(Default::default()), allowed: 1 };
        let objects = [
            (Kind::Pod, Body::Pods(pods::Object::Pod(pod).into())),
            (Kind::PodDisruptionBudget, Body::PodBudget(budget.into())),
        ];
        let mut rig = Rig::in_memory();
        rig.send(
            objects.map(|(kind, body)| Object { meta: Meta::new(kind, "shop", "web"), body }.into()).into(),
        );
        rig.send(vec![Event::Knows(without("PodDisruptionBudget", "").into())]);
        // A pod on a dead node serves nobody, so a person asks for a healthy one.
        let (target, until) = (rig.core.engine().find("n1", None).remove(0), rig.now + Span::hours(1));
        let ask = Ask::Repair { target, action: None, overrides: Vec::new(), until };
        rig.core.submit(Input::Request(Request { actor: "ana".into(), reason: "now".into(), ask }.into()));
        rig.step();
        rig
    };
    assert_eq!(repair_n1_with_the_pod_on("n2").reboots().len(), 1);
    assert_held(&repair_n1_with_the_pod_on("n1"), "does not know PodDisruptionBudget objects");
}
