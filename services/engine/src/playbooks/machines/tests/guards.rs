use super::*;

#[test]
fn a_machine_is_replaced_just_after_its_timeout_and_not_before() {
    let mut bench = pool(5, health_check(percent(40)));
    bench.put([node(1, Status::Unknown, START)]);
    bench.pass(TIMEOUT);
    assert_eq!(bench.said(), "");
    bench.pass(Span::from_millis(1));
    assert_eq!(bench.said(), "replace-machine m1");
    bench.replace(1, 6);
    assert_eq!(bench.said(), "resolve m1");
    bench.pass(Span::minutes(1));
    assert_eq!(bench.engine.next_deadline(), None, "an idle fleet needs no tick");
}

#[test]
fn machines_that_are_still_provisioning_close_the_gate() {
    let mut bench = pool(1, health_check(percent(40)));
    bench.put((2..=5).map(|index| provisioning(index, START)));
    let report = bench.pool_report();
    assert_eq!((report.expected, report.healthy, report.open), (5, 1, false));
    assert_eq!(bench.said(), "");
}

#[test]
fn the_gate_agrees_with_the_stock_controller_at_every_boundary() {
    let count = Amount::Count;
    for (total, expired, limit, open) in [
        (5, 4, percent(40), false),
        (5, 2, percent(40), true),
        (5, 3, percent(40), false),
        (6, 2, percent(40), true),
        (6, 3, percent(40), false),
        (25, 10, percent(40), true),
        (25, 11, percent(40), false),
        (2, 1, percent(40), false),
        (3, 1, percent(33), false),
        (3, 1, percent(34), true),
        (5, 2, count(2), true),
        (5, 3, count(2), false),
        (5, 1, count(0), false),
        (5, 5, percent(100), true),
    ] {
        let mut bench = pool(total, health_check(limit));
        bench.put((1..=expired).map(down));
        assert_eq!(bench.pool_report().open, open, "{expired} of {total} under {limit}");
        assert_eq!(bench.pending().is_empty(), !open, "{expired} of {total} under {limit}");
    }
}

#[test]
fn a_short_circuit_gives_its_numbers_and_escalates_once_when_it_lasts() {
    let mut bench = pool(5, health_check(percent(40)));
    bench.put((1..=4).map(down));
    let hold = bench.rulings()[0].published(0, START);
    assert_eq!(hold.message, "4 of 5 machines in workers are unhealthy and maxUnhealthy 40% allows 2.");
    assert_eq!(hold.numbers, [("unhealthy".into(), 4), ("total".into(), 5), ("limit".into(), 2)].into());
    assert_eq!(hold.policy.as_deref(), Some("machines/workers"));
    bench.put([down(5)]);
    assert_eq!(bench.said(), "hold m5 (short-circuit)", "a count alone makes no new decision");
    bench.pass(Span::hours(1));
    bench.restart();
    bench.pass(Span::hours(1));
    assert_eq!(bench.said(), "escalate workers (stuck-hold)");
}

#[test]
fn a_third_of_a_pool_is_repaired_at_the_rate_and_within_the_slots() {
    let mut bench = pool(50, health_check(percent(40)));
    bench.put((1..=15).map(down));
    assert_eq!(bench.done().len(), 3);
    bench.pass(seconds(9));
    assert_eq!(bench.done().len(), 0);
    bench.pass(seconds(1));
    assert_eq!(bench.done().len(), 1);
    bench.pass(Span::minutes(3));
    assert_eq!(bench.done().len(), 1, "a tenth of the pool may be in flight");
    bench.replace(1, 51);
    assert_eq!(bench.done().len(), 1);
}

#[test]
fn a_long_queue_costs_a_few_decisions_for_each_machine() {
    let mut bench = pool(200, health_check(percent(40)));
    bench.put((1..=60).map(down));
    let mut replaced = 0;
    while replaced < 60 {
        bench.pass(seconds(7));
        for command in bench.done() {
            replaced += 1;
            bench.remove(command.target.name[1..].parse().unwrap());
            bench.put([up(200 + replaced), machine(200 + replaced)]);
        }
    }
    assert_eq!(bench.rulings().len(), 57 + 60 + 60);
}

#[test]
fn a_pool_that_recovers_slowly_loses_no_machine() {
    let mut bench = pool(20, health_check(percent(40)));
    bench.put((1..=10).map(down));
    for index in 1..=10 {
        bench.pass(seconds(45));
        bench.put([up(index)]);
    }
    bench.pass(Span::minutes(5));
    assert!(bench.rulings().iter().all(|ruling| ruling.issued.is_none()));
    assert_eq!(bench.engine.incidents().count(), 0);
}

#[test]
fn what_is_still_down_after_the_cool_down_is_repaired() {
    let mut bench = pool(5, health_check(percent(20)));
    bench.put([down(1), down(2)]);
    bench.put([up(2)]);
    assert_eq!(bench.said(), "hold m1 (short-circuit); hold m2 (short-circuit); hold m1 (cool-down)");
    bench.pass(seconds(60));
    assert_eq!(bench.said(), "resolve m2; replace-machine m1");
}

fn fail_replacement(bench: &mut Bench, old: u32, new: u32) {
    bench.done();
    bench.remove(old);
    bench.put([machine_with(new, |machine| (machine.node, machine.failed) = (None, true))]);
}

#[test]
fn failing_replacements_back_off_stop_after_three_and_escalate_once() {
    let mut bench = pool(5, health_check(percent(40)));
    bench.put([down(1)]);
    fail_replacement(&mut bench, 1, 6);
    assert_eq!(bench.said(), "replace-machine m1; resolve m1; hold m6 (futile)");
    bench.pass(seconds(30));
    fail_replacement(&mut bench, 6, 7);
    bench.pass(seconds(59));
    assert_eq!(bench.said(), "replace-machine m6; resolve m6; hold m7 (futile)");
    bench.pass(seconds(1));
    fail_replacement(&mut bench, 7, 8);
    assert_eq!(bench.said(), "replace-machine m7; resolve m7; escalate m8 (machine-failed)");
    bench.restart();
    bench.put([down(2)]);
    bench.pass(Span::hours(24));
    assert_eq!(bench.said(), "hold m2 (futile)");
    bench.ask(Ask::Reset(bench.subject("m8"))).unwrap();
    assert_eq!(bench.pending().len(), 1);
}

#[test]
fn a_host_that_fails_again_after_each_replacement_is_given_up_too() {
    let mut bench = pool(5, health_check(percent(40)));
    for (old, new) in [(1, 6), (6, 7), (7, 8)] {
        bench.put([down(old)]);
        bench.replace(old, new);
        bench.pass(Span::minutes(20));
    }
    bench.rulings();
    bench.put([down(8), down(2)]);
    assert_eq!(bench.said(), "replace-machine m2; escalate m8 (node-condition)");
}

#[test]
fn flips_between_false_and_unknown_add_up() {
    let mut bench = pool(5, health_check(percent(40)));
    for status in [Status::False, Status::Unknown].repeat(3) {
        assert_eq!(bench.said(), "");
        bench.put([node(1, status, bench.now)]);
        bench.pass(seconds(51));
    }
    assert_eq!(bench.said(), "replace-machine m1");
}

#[test]
fn a_recovery_or_a_gap_between_flips_restarts_the_clock() {
    let mut bench = pool(5, health_check(percent(40)));
    bench.put([node(1, Status::False, START), node(2, Status::False, START)]);
    bench.pass(seconds(200));
    bench.put([node(1, Status::True, bench.now), node(1, Status::Unknown, bench.now)]);
    let relisted =
        [node(1, Status::Unknown, bench.now), node(2, Status::Unknown, bench.now), up(3), up(4), up(5)];
    bench.list(Feed::of(Kind::Node), relisted);
    bench.pass(TIMEOUT);
    assert_eq!(bench.said(), "");
}

#[test]
fn deleted_machines_still_count_so_the_gate_does_not_reopen() {
    let mut bench = pool(
        5,
        policy(Kind::OpenShiftHealthCheck, |policy| {
            (policy.gate, policy.in_flight) = (Gate::MaxUnhealthy(percent(40)), Some(Amount::Count(5)));
        }),
    );
    bench.put([down(1), down(2)]);
    bench.done();
    bench.remove(1);
    bench.remove(2);
    bench.put([down(3)]);
    assert_eq!(bench.said(), "replace-machine m1; replace-machine m2; hold m3 (short-circuit)");
    bench.put([provisioning(6, START)]);
    let report = bench.pool_report();
    assert_eq!((report.expected, report.healthy), (5, 2));
}

#[test]
fn a_deleting_machine_and_its_replacement_count_as_one() {
    let mut bench = pool(5, health_check(percent(20)));
    bench.put([down(1)]);
    bench.done();
    let mut deleting = machine(1);
    deleting.meta.deleting = Some(START);
    bench.put([deleting, provisioning(6, START)]);
    let report = bench.pool_report();
    assert_eq!((report.expected, report.healthy, report.open), (5, 4, true));
}

#[test]
fn a_scale_down_ends_the_wait_for_a_replacement() {
    let set = |replicas| object(Kind::OpenShiftMachineSet, NAMESPACE, "set", Body::MachineOwner { replicas });
    let mut bench = pool(5, health_check(percent(40)));
    bench.put([set(5), down(1)]);
    bench.done();
    bench.remove(1);
    assert_eq!(bench.pool_report().expected, 5);
    bench.put([set(4)]);
    assert_eq!(bench.said(), "replace-machine m1; resolve m1");
    assert_eq!(bench.pool_report().expected, 4);
}

#[test]
fn a_replacement_under_the_same_name_is_a_new_machine() {
    let mut bench = pool(5, health_check(percent(40)));
    bench.put([down(1)]);
    let command = bench.done().remove(0);
    let mut reborn = machine(1);
    reborn.meta.uid = "second-life".into();
    bench.put([up(1), reborn]);
    assert_eq!(command.uid, "uid-m1".into());
    assert_eq!(bench.said(), "replace-machine m1; resolve m1");
    assert_eq!(bench.engine.overview(START).repairs, 0);
}

#[test]
fn a_stale_view_holds_and_a_backlog_cannot_fire() {
    let mut bench = pool(5, health_check(percent(40)));
    bench.view(false);
    bench.put([down(1)]);
    bench.put([up(1)]);
    bench.view(true);
    bench.pass(seconds(30));
    assert_eq!(bench.said(), "hold m1 (stale-view); resolve m1");
}

#[test]
fn a_feed_that_cannot_be_read_holds_repairs_and_is_reported() {
    let mut bench = pool(5, health_check(percent(40)));
    bench.events([Event::Lost { feed: Feed::of(Kind::Pod), cause: "forbidden".into() }, down(1).into()]);
    assert_eq!(bench.rulings()[0].message, "The Pod objects cannot be read: forbidden.");
    bench.pass(Span::hours(1));
    assert_eq!(bench.said(), "escalate lab (partial-view)");
    bench.list(Feed::of(Kind::Pod), []);
    assert_eq!(bench.said(), "replace-machine m1");
}

#[test]
fn a_relist_swaps_in_whole_and_reveals_a_missed_delete() {
    let mut bench = pool(5, health_check(percent(40)));
    bench.events([Event::ListBegin(Feed::of(Kind::Node)), up(1).into(), up(2).into()]);
    assert_eq!(bench.said(), "");
    bench.events([up(3).into(), up(4).into(), Event::ListEnd(Feed::of(Kind::Node))]);
    assert_eq!(bench.rulings()[0].finding, "node-missing");
}

#[test]
fn a_command_without_a_result_keeps_its_slot_until_a_person_releases_it() {
    let mut bench = pool(5, health_check(percent(40)));
    bench.put([down(1), down(2)]);
    let sent = bench.pending();
    bench.restart();
    assert_eq!(bench.pending(), sent);
    bench.pass(Span::minutes(6));
    assert_eq!(bench.said(), "replace-machine m1; hold m2 (in-flight); escalate m1 (node-condition)");
    bench.put([up(1)]);
    assert_eq!(bench.said(), "");
    bench.ask(Ask::Release(bench.subject("m1"))).unwrap();
    assert_eq!(bench.said(), "replace-machine m2");
}

#[test]
fn a_refusal_frees_the_slot_and_is_tried_again_ever_more_slowly() {
    let mut bench = pool(5, health_check(percent(40)));
    bench.put([down(1)]);
    let mut sent = 0;
    for _ in 0..3600 {
        sent += bench.answer(OutcomeKind::Refused).len();
        bench.pass(seconds(1));
    }
    assert_eq!(sent, 13);
    assert!(bench.said().contains("escalate m1 (stuck-hold)"));
}

#[test]
fn a_restart_does_not_refill_the_bucket() {
    let mut bench = pool(100, health_check(percent(40)));
    bench.put((1..=6).map(down));
    assert_eq!(bench.done().len(), 3);
    bench.restart();
    assert_eq!(bench.pending().len(), 0);
}

pub fn budget(kind: Kind, name: &str, population: Population, limit: BudgetLimit) -> Object {
    let budget = Budget {
        generation: 1,
        clusters: Vec::new(),
        population,
        namespaces: Vec::new(),
        selector: Selector::default(),
        limit,
    };
    object(
        kind,
        if kind == Kind::DisruptionBudget { "" } else { NAMESPACE },
        name,
        Body::Budget(Box::new(budget)),
    )
}

pub fn deadlocked(index: u32) -> Object {
    node_with(index, &[("Ready", Status::True, LONG_AGO), ("KernelDeadlock", Status::True, LONG_AGO)], |_| {})
}

pub fn deadlock_policy() -> Object {
    policy(Kind::RemediationPolicy, |policy| {
        policy.node_rules.push(Rule {
            kind: "KernelDeadlock".into(),
            status: Status::True,
            timeout: TIMEOUT,
            reasons: Vec::new(),
        });
        policy.in_flight = Some(Amount::Count(10));
    })
}

#[test]
fn the_strictest_budget_wins_and_a_dead_machine_costs_nothing() {
    let most = |name, count| {
        budget(
            Kind::DisruptionBudget,
            name,
            Population::Nodes,
            BudgetLimit::MaxUnavailable(Amount::Count(count)),
        )
    };
    let mut bench = pool(10, deadlock_policy());
    bench.put([most("loose", 5), most("strict", 1), deadlocked(1), deadlocked(2)]);
    let rulings = bench.rulings();
    assert_eq!(
        rulings[1].message,
        "DisruptionBudget strict allows 1 of 10 to be unavailable, and 1 is down, reserved or under repair."
    );
    bench.done();
    bench.remove(1);
    bench.put([down(3)]);
    assert_eq!(bench.said(), "replace-machine m3");
    bench.put([up(11), machine(11)]);
    bench.replace(3, 12);
    assert_eq!(bench.said(), "resolve m1; replace-machine m2; resolve m3");
}

#[test]
fn every_repair_spends_one_of_a_machine_disruption_budget() {
    let least = |count| {
        budget(
            Kind::MachineDisruptionBudget,
            "mdb",
            Population::Machines,
            BudgetLimit::MinAvailable(Amount::Count(count)),
        )
    };
    let mut bench = pool(5, health_check(percent(100)));
    bench.put([least(4), down(1)]);
    assert_eq!(bench.said(), "hold m1 (budget)");
    bench.put([least(3)]);
    assert_eq!(bench.said(), "replace-machine m1");
    let report = bench
        .orders()
        .into_iter()
        .find_map(|order| if let Order::Report(Report::Budget(report)) = order { Some(report) } else { None })
        .unwrap();
    assert_eq!(
        (report.expected, report.healthy, report.desired_healthy, report.disruptions_allowed),
        (5, 4, 3, 0)
    );
}

#[test]
fn a_bad_policy_leaves_the_last_good_one_in_force() {
    let invalid =
        |object: Object| Object { body: Body::Invalid { cause: "spec.x is misspelt".into() }, ..object };
    let mut bench = pool(5, health_check(percent(20)));
    bench.put([invalid(health_check(percent(100))), down(1), down(2)]);
    assert_eq!(
        bench.said(),
        "hold m1 (short-circuit); hold m2 (short-circuit); escalate workers (invalid-policy)"
    );
    let brake = budget(
        Kind::DisruptionBudget,
        "new",
        Population::Nodes,
        BudgetLimit::MaxUnavailable(Amount::Count(0)),
    );
    bench.put([health_check(percent(100)), invalid(brake)]);
    bench.pass(Span::minutes(2));
    assert_eq!(bench.pending(), [], "a budget that was never readable is not known to allow it");
}

#[test]
fn dry_runs_are_paced_on_their_own_and_a_change_of_mode_decides_again() {
    let mut bench = pool_in(Mode::Observe, 5, health_check(percent(40)));
    bench.put([down(1), down(2)]);
    bench.pass(Span::hours(1));
    assert_eq!(bench.said(), "would replace-machine m1; hold m2 (in-flight); would replace-machine m2");
    assert_eq!((bench.pending(), bench.orders()), (vec![], vec![]));
    bench.configure(Mode::Enforce, Vec::new());
    assert_eq!(bench.said(), "replace-machine m1; hold m2 (in-flight)");
}

#[test]
fn a_held_machine_that_something_else_removes_is_shown() {
    let mut bench = pool_in(Mode::Observe, 5, health_check(percent(0)));
    bench.put([down(1)]);
    bench.remove(1);
    let removals = bench.engine.overview(START).removed_by_others;
    assert_eq!((removals.len(), removals[0].target.name.as_str()), (1, "m1"));
}

#[test]
fn a_relapse_reopens_the_incident() {
    let mut bench = pool(5, health_check(percent(0)));
    for health in [Span::minutes(1), Span::minutes(20), Span::ZERO] {
        bench.put([down(1)]);
        bench.put([up(1)]);
        bench.pass(health);
    }
    let incidents: Vec<_> = bench.rulings().iter().map(|ruling| ruling.incident).collect();
    assert_eq!(incidents[..4], [incidents[0]; 4]);
    assert_ne!(incidents[4], incidents[0]);
}
