use salve_proto::wire::machines::{Annotation, Change, Cordon};

use super::*;

pub fn reboot() -> Remedy {
    Remedy::Reboot(Annotation { on_machine: false, key: "example.com/reboot".into(), value: "".into() })
}

pub fn ladder_policy() -> Object {
    policy(Kind::RemediationPolicy, |policy| {
        policy.node_rules.push(Rule {
            kind: "KernelDeadlock".into(),
            status: Status::True,
            timeout: TIMEOUT,
            reasons: Vec::new(),
        });
        policy.workers = rungs([Remedy::Cordon, Remedy::Drain, reboot(), Remedy::Replace]);
        policy.control_plane = rungs([reboot()]);
    })
}

pub fn cordoned(mut node: Object, boot: u32) -> Object {
    if let Body::Node(node) = &mut node.body {
        (node.cordon, node.boot) = (Cordon::BySalve, boot);
    }
    node
}

pub fn draining(node: Object) -> Bench {
    let mut bench = pool(5, ladder_policy());
    bench.put([node.clone()]);
    bench.done();
    bench.put([cordoned(node, 0)]);
    assert_eq!(bench.said(), "cordon m1; drain m1");
    bench
}

fn drain_in_vain(bench: &mut Bench) {
    while bench.now < START + Span::minutes(5) {
        assert_eq!(bench.change(), Change::Drain);
        bench.answer(OutcomeKind::Unfinished);
        bench.rulings();
        bench.pass(seconds(60));
    }
    bench.rulings();
    bench.answer(OutcomeKind::Unfinished);
}

#[test]
fn a_reboot_that_helps_ends_in_an_uncordon() {
    let mut bench = draining(guards::deadlocked(1));
    bench.done();
    bench.done();
    bench.put([cordoned(node(1, Status::Unknown, START), 0)]);
    bench.put([cordoned(up(1), 1)]);
    bench.done();
    bench.done();
    bench.put([up(1)]);
    assert_eq!(bench.said(), "reboot-machine m1; withdraw m1; uncordon m1; resolve m1");
}

#[test]
fn a_dead_node_s_drain_and_reboot_time_out_into_a_replacement() {
    let mut bench = draining(down(1));
    drain_in_vain(&mut bench);
    assert!(bench.rulings()[0].message.contains("The drain did not finish in 5m."));
    bench.done();
    bench.pass(Span::minutes(10));
    bench.replace(1, 6);
    assert_eq!(bench.said(), "replace-machine m1; resolve m1");
}

#[test]
fn a_live_node_that_cannot_be_drained_is_not_rebooted_unless_a_person_says_so() {
    let mut bench = draining(guards::deadlocked(1));
    drain_in_vain(&mut bench);
    bench.pass(Span::hours(1));
    assert_eq!(bench.said(), "escalate m1 (node-condition)");
    let target = bench.subject("n1");
    bench
        .ask(Ask::Repair { target, action: None, overrides: Vec::new(), until: bench.now + TIMEOUT })
        .unwrap();
    assert_eq!(bench.said(), "reboot-machine m1");
}

#[test]
fn a_manual_uncordon_cancels_the_drain() {
    let mut bench = draining(guards::deadlocked(1));
    bench.put([guards::deadlocked(1)]);
    bench.answer(OutcomeKind::Unfinished);
    bench.pass(Span::hours(1));
    assert_eq!(bench.said(), "hold m1 (paused)");
    bench.ask(Ask::Reset(bench.subject("m1"))).unwrap();
    assert_eq!(bench.said(), "cordon m1");
}

#[test]
fn deleting_the_policy_in_mid_repair_leaves_no_cordon() {
    let mut bench = draining(down(1));
    bench.delete([ladder_policy().meta.key()]);
    bench.answer(OutcomeKind::Unfinished);
    bench.done();
    bench.put([down(1)]);
    assert_eq!(bench.said(), "uncordon m1; resolve m1");
}

#[test]
fn a_reboot_of_unknown_outcome_is_never_repeated() {
    let mut bench = draining(down(1));
    bench.done();
    bench.answer(OutcomeKind::Unknown);
    bench.pass(Span::hours(1));
    assert_eq!(bench.said(), "reboot-machine m1; escalate m1 (node-condition)");
    bench.put([cordoned(up(1), 1)]);
    assert_eq!(bench.said(), "withdraw m1");
}

#[test]
fn control_plane_machines_are_rebooted_one_at_a_time_and_keep_their_majority() {
    let master = |node| labelled(node, &[("node-role.kubernetes.io/control-plane", "")]);
    let mut bench = pool(30, ladder_policy());
    bench.put([master(guards::deadlocked(1)), master(down(2)), master(up(3))]);
    assert_eq!(bench.said(), "hold m1 (database); reboot-machine m2");
    bench.done();
    bench.put([master(up(2))]);
    bench.done();
    assert_eq!(bench.said(), "withdraw m2; resolve m2");
    bench.pass(seconds(30));
    assert_eq!(bench.said(), "reboot-machine m1");
}

#[test]
fn a_failed_successor_is_held_while_the_deletion_has_no_result() {
    let mut bench = pool(5, health_check(percent(100)));
    bench.put([down(1)]);
    bench.remove(1);
    bench.put([down(6), machine(6)]);
    assert_eq!(bench.said(), "replace-machine m1; hold m6 (in-flight)");
    bench.done();
    bench.pass(Span::minutes(1));
    assert!(bench.said().ends_with("replace-machine m6"));
}

#[test]
fn a_node_that_registers_anew_in_mid_drain_is_cordoned_again() {
    let mut bench = draining(down(1));
    let mut node = down(1);
    node.meta.uid = "again".into();
    bench.put([node]);
    bench.answer(OutcomeKind::Unfinished);
    assert_eq!(bench.said(), "cordon m1");
}

#[test]
fn a_cordon_that_is_lifted_before_the_watcher_sees_it_calls_the_repair_off() {
    let mut bench = pool(5, ladder_policy());
    bench.put([down(1)]);
    bench.done();
    assert_eq!(bench.said(), "cordon m1; drain m1");
    bench.answer(OutcomeKind::Refused);
    bench.pass(seconds(60));
    bench.answer(OutcomeKind::Refused);
    bench.rulings();
    bench.pass(Span::hours(1));
    assert_eq!((bench.said().as_str(), bench.pending().len()), ("", 0));
    bench.ask(Ask::Reset(bench.subject("m1"))).unwrap();
    assert_eq!(bench.said(), "cordon m1");
}

#[test]
fn an_uncordon_that_comes_with_a_recovery_does_not_hold_the_next_repair() {
    let mut bench = draining(down(1));
    bench.put([down(1), up(1)]);
    bench.answer(OutcomeKind::Refused);
    bench.pass(Span::hours(1));
    bench.rulings();
    bench.put([down(1)]);
    assert_eq!(bench.said(), "cordon m1");
}

#[test]
fn an_uncordon_that_overtakes_the_cordon_s_result_calls_the_repair_off() {
    let mut bench = pool(5, ladder_policy());
    for node in [down(1), cordoned(down(1), 0), down(1)] {
        bench.put([node]);
    }
    bench.done();
    assert_eq!(bench.said(), "cordon m1; hold m1 (paused)");
}
