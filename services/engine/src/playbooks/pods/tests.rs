//! Pod `web-1` runs on Node `n1`, and belongs to the StatefulSet `web`.

use salve_proto::wire::pods::{self, Container, ContainerState, Owner, Phase, Pod, Run, Workload};
use salve_proto::wire::*;
use salve_proto::{OutcomeKind, Span, Timestamp};

use crate::playbooks::machines::tests::{
    LONG_AGO, down, health_check, labelled, machine, object, percent, up,
};
use crate::status::TargetState;
use crate::testing::{Bench, START};

pub const NAMESPACE: &str = "shop";

fn container(state: ContainerState) -> Container {
    Container { name: "main".into(), image: "app:2".into(), state, ..Container::default() }
}

pub fn healthy(_: &mut Pod) {}

pub fn crashing(pod: &mut Pod) {
    pod.ready = false;
    pod.containers = vec![Container { restarts: 9, ..container(ContainerState::BackingOff) }];
}

pub fn without_image(pod: &mut Pod) {
    (pod.ready, pod.phase, pod.revision) = (false, Phase::Pending, Some("2".into()));
    pod.containers = vec![container(ContainerState::ImageUnavailable)];
}

/// Ready, and just started again after a run of `length`.
pub fn stopped_after(length: Span, restarts: u32, now: Timestamp) -> impl Fn(&mut Pod) {
    move |pod| {
        let last_run = Some(Run { started: now - length, finished: now, exit_code: 0 });
        pod.containers = vec![Container {
            restarts,
            last_run,
            running_since: Some(now),
            ..container(ContainerState::Running)
        }];
    }
}

pub fn pod_of(owner: &str, index: u32, edit: impl FnOnce(&mut Pod)) -> Object {
    let mut pod = Pod {
        owner: Some(Owner { kind: "StatefulSet".into(), name: owner.into() }),
        revision: Some("1".into()),
        node: Some(format!("n{index}").into()),
        phase: Phase::Running,
        ready: true,
        ready_since: LONG_AGO,
        ..Pod::default()
    };
    edit(&mut pod);
    let body = Body::Pods(Box::new(pods::Object::Pod(pod)));
    labelled(object(Kind::Pod, NAMESPACE, &format!("{owner}-{index}"), body), &[("app", owner)])
}

fn pod(index: u32, edit: impl FnOnce(&mut Pod)) -> Object {
    pod_of("web", index, edit)
}

pub fn policy(max_unhealthy: Amount) -> Object {
    let policy =
        pods::Policy { selector: Selector::default(), max_unhealthy, timeout: Span::minutes(5), mode: None };
    object(Kind::WorkloadPolicy, NAMESPACE, "all", Body::Pods(Box::new(pods::Object::Policy(policy))))
}

fn stateful_set(desired: u32) -> Object {
    let body = Body::Pods(Box::new(pods::Object::Workload(Workload { desired, ..Workload::default() })));
    object(Kind::StatefulSet, NAMESPACE, "web", body)
}

pub fn list_pods(bench: &mut Bench) {
    bench.list(Feed::of(Kind::Pod), []);
}

fn cluster(objects: impl IntoIterator<Item = Object>) -> Bench {
    let mut bench = Bench::new(Mode::Enforce);
    list_pods(&mut bench);
    bench.put([policy(percent(100))].into_iter().chain(objects));
    bench
}

fn findings(bench: &mut Bench) -> Vec<(String, &'static str)> {
    bench.rulings().iter().map(|ruling| (ruling.finding.to_string(), ruling.verdict.as_str())).collect()
}

#[test]
fn each_fault_is_restarted_or_escalated() {
    let pending = |node: bool, containers: Vec<Container>| {
        pod(1, |pod| {
            (pod.ready, pod.phase, pod.containers) = (false, Phase::Pending, containers);
            pod.node = pod.node.take().filter(|_| node);
        })
    };
    let mut terminating = pod(1, healthy);
    terminating.meta.deleting = Some(LONG_AGO);
    let bare = pod(1, |pod| {
        crashing(pod);
        pod.owner = None;
    });
    for (object, finding, verdict) in [
        (pod(1, crashing), "crash-loop", "act"),
        (pod(1, stopped_after(Span::seconds(179), 3, START)), "restart-loop", "act"),
        (
            pending(true, vec![Container { init: true, ..container(ContainerState::Running) }]),
            "stuck-init",
            "act",
        ),
        (pending(true, vec![]), "pod-pending", "act"),
        (pending(false, vec![]), "pod-pending", "escalate"),
        (pod(1, without_image), "image-pull", "escalate"),
        (pending(true, vec![container(ContainerState::Misconfigured)]), "container-config", "escalate"),
        (terminating, "pod-terminating", "escalate"),
        (bare, "crash-loop", "escalate"),
    ] {
        assert_eq!(findings(&mut cluster([object])), [(finding.to_owned(), verdict)]);
    }
}

#[test]
fn a_fault_must_outlast_the_timeout() {
    let mut bench = cluster([pod(1, |pod| {
        crashing(pod);
        pod.ready_since = START;
    })]);
    bench.pass(Span::seconds(299));
    assert_eq!(bench.said(), "");
    bench.pass(Span::seconds(1));
    assert_eq!(bench.said(), "restart-pod web-1");
}

#[test]
fn old_restarts_make_no_loop() {
    let mut bench = cluster([
        pod(1, stopped_after(Span::hours(20), 40, START)),
        pod(2, stopped_after(Span::minutes(3), 40, LONG_AGO)),
    ]);
    for restarts in 41..=42 {
        bench.pass(Span::minutes(3));
        bench.put([pod(1, stopped_after(Span::minutes(3), restarts, bench.now))]);
    }
    assert_eq!(bench.said(), "");
    bench.pass(Span::minutes(3));
    bench.put([pod(1, stopped_after(Span::minutes(3), 43, bench.now))]);
    assert_eq!(bench.said(), "restart-pod web-1");
}

#[test]
fn a_pod_that_no_policy_selects_is_reported_and_pages_nobody() {
    let mut bench = cluster([]);
    bench.delete([policy(percent(100)).meta.key()]);
    bench.put([pod(1, crashing), pod_of("job", 2, without_image)]);
    bench.pass(Span::hours(2));
    assert_eq!(bench.said(), "hold job-2 (paused); hold web-1 (paused)");
}

#[test]
fn a_pod_on_a_failed_node_waits_for_its_machine() {
    let mut bench = cluster([down(1), pod(1, crashing)]);
    assert_eq!(bench.said(), "");
    bench.put([up(1)]);
    assert_eq!(bench.said(), "restart-pod web-1");
}

#[test]
fn missing_pods_count_toward_max_unhealthy() {
    let mut bench =
        cluster([policy(percent(40)), stateful_set(4), pod(1, crashing), pod(2, healthy), pod(3, healthy)]);
    assert_eq!(bench.said(), "hold web-1 (short-circuit)");
    bench.put([pod(4, healthy)]);
    bench.pass(Span::minutes(1));
    assert_eq!(bench.said(), "hold web-1 (cool-down); restart-pod web-1");
}

#[test]
fn a_budget_over_pods_holds_a_restart_that_would_take_one_more() {
    let budget = Budget {
        generation: 1,
        clusters: Vec::new(),
        population: Population::Pods,
        namespaces: Vec::new(),
        selector: Selector::default(),
        limit: BudgetLimit::MinAvailable(Amount::Count(2)),
    };
    let budget = object(Kind::DisruptionBudget, "", "two", Body::Budget(Box::new(budget)));
    let mut bench = cluster([budget, pod(1, stopped_after(Span::minutes(3), 9, START)), pod(2, healthy)]);
    assert_eq!(bench.said(), "hold web-1 (budget)");
    bench.put([pod(3, healthy)]);
    assert_eq!(bench.said(), "restart-pod web-1");
}

#[test]
fn the_next_restart_waits_until_the_new_pod_has_outlasted_the_loop() {
    let mut bench = cluster([pod(1, stopped_after(Span::minutes(3), 99, START)), pod(2, crashing)]);
    assert_eq!(bench.said(), "restart-pod web-1; hold web-2 (in-flight)");
    bench.answer(OutcomeKind::Done);
    bench.delete([pod(1, healthy).meta.key()]);
    bench.put([pod(3, |pod| pod.ready_since = START)]);
    bench.pass(Span::seconds(359));
    bench.restart();
    assert_eq!(bench.said(), "");
    bench.pass(Span::seconds(1));
    assert_eq!(bench.said(), "restart-pod web-2; resolve web-1");
}

#[test]
fn failed_restarts_are_counted_across_pod_names() {
    let mut bench = cluster([stateful_set(1), pod(1, crashing)]);
    for index in 1..=3 {
        assert_eq!(bench.answer(OutcomeKind::Done).len(), 1);
        bench.delete([pod(index, healthy).meta.key()]);
        bench.put([pod(index + 1, crashing)]);
        bench.pass(Span::minutes(2));
    }
    bench.pass(Span::hours(3));
    let said = bench.said();
    assert!(said.contains("escalate web-4 (crash-loop)") && said.matches("escalate").count() == 1, "{said}");
    assert_eq!(bench.pending(), []);
}

#[test]
fn a_bad_rollout_escalates_once_and_holds_what_remains() {
    let hosts = (1..=4).flat_map(|index| [up(index), machine(index)]).chain([health_check(percent(100))]);
    let pods = [pod(1, healthy), pod(2, crashing), pod(3, without_image), pod(4, without_image)];
    let mut bench = cluster(hosts.chain(pods));
    let rulings = bench.rulings();
    let escalation = rulings.iter().find(|ruling| ruling.finding == "bad-rollout").unwrap();
    assert!(escalation.message.contains("image app:2, in the pods web-3, web-4"), "{}", escalation.message);
    assert_eq!((rulings.len(), bench.pending()), (2, vec![]));

    bench.put([down(1)]);
    bench.pass(Span::hours(2));
    assert_eq!(bench.said(), "hold m1 (database)");
    bench.put([down(4)]);
    assert_eq!(bench.said(), "replace-machine m4");
}

#[test]
fn pods_that_pull_their_image_one_after_another_do_not_page_again() {
    let pulled = |index| pod(index, |pod| (pod.revision, pod.ready_since) = (Some("2".into()), START));
    let mut bench = cluster([pod(1, healthy), pod(2, without_image), pod(3, without_image)]);
    for index in [2, 3] {
        bench.put([pulled(index)]);
        bench.pass(Span::minutes(4));
    }
    assert_eq!(bench.said(), "escalate web (bad-rollout); resolve web");
}

#[test]
fn a_revision_that_replaced_every_pod_is_still_new_but_one_that_ran_well_is_not() {
    let mut bench = cluster([stateful_set(1), pod(1, healthy)]);
    bench.delete([pod(1, healthy).meta.key()]);
    bench.put([pod(2, without_image)]);
    assert_eq!(bench.said(), "escalate web (bad-rollout)");

    let of_second = |edit: fn(&mut Pod)| {
        pod(2, |pod| {
            edit(pod);
            pod.revision = Some("2".into());
        })
    };
    bench.put([of_second(healthy)]);
    bench.pass(Span::minutes(1));
    bench.put([of_second(crashing)]);
    assert_eq!(bench.said(), "resolve web; restart-pod web-2");
}

#[test]
fn a_person_may_ask_for_a_healthy_pod_s_restart() {
    let mut bench = cluster([pod(1, healthy)]);
    let until = bench.now + Span::hours(1);
    bench
        .ask(Ask::Repair { target: bench.subject("web-1"), action: None, overrides: Vec::new(), until })
        .unwrap();
    assert_eq!(bench.pending()[0].effect, Effect::Pods(pods::Effect::Evict { unless_recovered: false }));
}

#[test]
fn a_pod_without_a_decision_says_why() {
    let just_crashed = pod(2, |pod| {
        crashing(pod);
        pod.ready_since = START;
    });
    let unready = pod(3, |pod| pod.ready = false);
    let mut bench =
        cluster([pod(1, healthy), just_crashed, unready, down(4), pod(4, crashing), stateful_set(4)]);
    assert_eq!(bench.said(), "");
    bench.assert_stands("web-1", TargetState::Healthy, &format!("Ready since {LONG_AGO}"));
    let pending = bench.assert_stands("web-2", TargetState::Pending, "fail 9 times");
    let due = Some(START + Span::minutes(5));
    assert_eq!((pending.policy.as_deref(), pending.due, pending.next_check), (Some("shop/all"), due, due));
    bench.assert_stands("web-3", TargetState::Waiting, "has not been Ready");
    bench.assert_stands("web-4", TargetState::Waiting, "the fault is the machine's");
    bench.assert_stands("web", TargetState::Waiting, "3 of 4");
    bench.delete([policy(percent(100)).meta.key()]);
    bench.assert_stands("web-2", TargetState::Uncovered, "No WorkloadPolicy selects it. Pod shop/web-2 has");
}

#[test]
fn a_large_bad_rollout_is_one_escalation_and_its_changes_share_a_sweep() {
    let mut bench = cluster([stateful_set(201), pod(0, healthy)]);
    let new = |index| Object {
        meta: Meta { created: START, ..pod(index, healthy).meta },
        ..pod(index, without_image)
    };
    bench.put((1..=200).map(new));
    bench.pass(Span::seconds(5));
    assert_eq!(bench.said(), "escalate web (bad-rollout)");

    let mut mended = new(1);
    mended.body = pod(1, |pod| pod.revision = Some("2".into())).body;
    bench.put([mended]);
    assert_eq!(bench.engine.next_deadline(), Some(bench.now + Span::seconds(5)));
    bench.pass(Span::minutes(10));
    assert_eq!(bench.said(), "");
}

#[test]
fn an_image_of_any_length_makes_a_message_of_bounded_length() {
    let mut bench = cluster([pod(1, |pod| {
        without_image(pod);
        pod.containers[0].image = "\u{1}".repeat(400_000).into();
    })]);
    let lengths = Vec::from_iter(bench.rulings().iter().map(|ruling| ruling.message.len()));
    assert_eq!(lengths, [text::MESSAGE_BYTES_MAX]);
}

#[test]
fn a_restarted_pod_and_its_heir_of_another_name_lead_to_each_other() {
    let mut bench = cluster([pod(1, crashing), pod(2, healthy), pod(3, healthy)]);
    let evicted = bench.subject("web-1");
    bench.answer(OutcomeKind::Done);
    bench.delete([pod(1, healthy).meta.key()]);
    let mut heir = pod(4, healthy);
    heir.meta.created = bench.now;
    bench.put([heir]);
    let related = |subject| {
        let all = bench.engine.related(&subject, &[]).into_iter();
        Vec::from_iter(all.map(|other| format!("{} {}", other.relation, other.target.name)))
    };
    assert_eq!(related(evicted), ["replacement web-4"]);
    assert_eq!(related(bench.subject("web-4")), ["owner web", "node n4", "predecessor web-1"]);
}
