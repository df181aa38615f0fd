use super::*;

const SEEDS: u64 = 1000;
const LOCAL_DISK_SEEDS: u64 = 24;
const BOUNCE_SEEDS: u64 = 30;
const CAMPAIGN_SEEDS: u64 = 200;
const CLOCK_SEEDS: u64 = 100;
const OUTSIDER_SEEDS: u64 = 200;
/// A planner that never acts is safe, so the seeds must get to all of these.
const MUST_REACH: &[&str] = &[
    "effect cordon",
    "effect drain",
    "effect reboot-machine",
    "effect replace-machine",
    "effect uncordon",
    "effect restart-pod",
    "effect step-down",
    "effect replace-group",
    "effect protect-volume",
    "escalate bad-rollout",
    "escalate fleet-fault",
    "escalate majority-lost",
    "repair failed",
    "result refused",
    "result unfinished",
    "observed done",
    "dry run",
    "stale list",
    "deposed planner fenced",
    "planner crashed before a write",
    "planner crashed after a write",
    "executor crashed between an effect and its result",
    "escalate zone-outage",
    "replay from a snapshot",
    "compared with an undisturbed run",
];
const SEEDS_WITH_OTHER_CONTROLLERS: u64 = 300;
const MUST_REACH_WITH_OTHER_CONTROLLERS: &[&str] = &[
    "effect remediate-externally",
    "effect fence",
    "effect power-on",
    "effect unfence",
    "effect run",
    "effect withdraw",
    "escalate machine-terminating",
    "repair unproved",
    "a request met a later Node of its name",
    "success shown by a new boot id",
    "success shown by a healthy Node",
    "success shown by a healthy replacement",
    "success shown by a host that is off",
];

const RARE_SEEDS: &[(u64, &str)] = &[
    (501_660, "two Nodes that register again at once"),
    (502_140, "a policy that comes back while a host is fenced"),
    (2_000_687, "a bounce of a host that has come to hold most coordinators"),
    (3_008_818, "an eviction of the member that has just restored a majority"),
    (4_001_049, "a failing Machine that has the name of one whose repair is open"),
    (4_002_292, "a Machine that recovers while it is handed over"),
    (4_007_004, "a drain of a member that has just started, and restores a majority"),
    (4_500_473, "a clock set forward"),
    (4_501_138, "a clock set forward"),
    (4_500_514, "a clock set forward"),
    (4_501_766, "a clock set forward"),
    (4_501_879, "a replaced watcher's late list, at a planner whose clock is behind"),
    (4_502_204, "a clock set forward"),
    (4_504_035, "a clock set forward"),
];

#[track_caller]
fn sweep_without_failure(seeds: std::ops::Range<u64>) -> Sweep {
    let sweep = sweep(seeds, None);
    let failures: Vec<_> = sweep.failures.iter().map(Failure::to_string).collect();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
    sweep
}

#[test]
fn a_thousand_seeds_keep_every_invariant() {
    let sweep = sweep_without_failure(0..SEEDS);
    let holds = Guard::ALL.iter().map(|guard| format!("hold {guard}"));
    for path in MUST_REACH.iter().map(ToString::to_string).chain(holds) {
        assert!(sweep.paths.contains_key(&path), "no seed reached: {path}");
    }
}

#[test]
fn seeds_with_other_controllers_keep_every_invariant() {
    let first = OTHER_CONTROLLERS.start;
    let sweep = sweep_without_failure(first..first + SEEDS_WITH_OTHER_CONTROLLERS);
    for path in MUST_REACH_WITH_OTHER_CONTROLLERS {
        assert!(sweep.paths.contains_key(*path), "no seed reached: {path}");
    }
}

#[test]
fn no_data_is_lost_on_local_disks_whatever_status_says() {
    let first = foundationdb::LOCAL_DISKS.start;
    let sweep = sweep_without_failure(first..first + LOCAL_DISK_SEEDS);
    let is_loss =
        |path: &&String| path.contains("FoundationDB's data") || path.contains("destroyed a database");
    assert_eq!(sweep.paths.keys().find(is_loss), None);
    for path in ["effect replace-group", "effect replace-machine", "escalate data-missing"] {
        assert!(sweep.paths.contains_key(path), "no seed reached: {path}");
    }
}

#[test]
fn bounces_and_the_direct_driver_keep_every_invariant() {
    let first = foundationdb::BOUNCES.start;
    let sweep = sweep_without_failure(first..first + BOUNCE_SEEDS);
    let effects = ["bounce", "exclude", "change-coordinators", "remove-group", "include"]
        .map(|it| format!("effect {it}"));
    for path in effects.iter().map(String::as_str).chain(["escalate command-line-drift"]) {
        assert!(sweep.paths.contains_key(path), "no seed reached: {path}");
    }
}

#[test]
fn grants_and_salves_own_steps_together_keep_every_quorum_and_budget() {
    let first = outsiders::OUTSIDERS.start;
    let sweep = sweep_without_failure(first..first + OUTSIDER_SEEDS);
    for path in
        ["outsider took a Pod", "outsider took a Node", "effect drain", "hold database", "hold budget"]
    {
        assert!(sweep.paths.contains_key(path), "no seed reached: {path}");
    }
}

#[test]
fn campaigns_in_the_midst_of_faults_keep_every_invariant() {
    let sweep = sweep_without_failure(CAMPAIGNS.start..CAMPAIGNS.start + CAMPAIGN_SEEDS);
    let endings = ["maintained", "gaveway", "failed", "abandoned"].map(|it| format!("planned work {it}"));
    for path in endings.iter().map(String::as_str).chain(["escalate maintenance"]) {
        assert!(sweep.paths.contains_key(path), "no seed reached: {path}");
    }
}

#[test]
fn no_jump_of_one_clock_breaks_an_invariant() {
    let first = clocks::CLOCK_JUMPS.start;
    let sweep = sweep_without_failure(first..first + CLOCK_SEEDS);
    for path in ["planner followed its host's clock", "journal's clock set"] {
        assert!(sweep.paths.contains_key(path), "no seed reached: {path}");
    }
}

#[test]
fn rare_seeds_that_once_failed_keep_every_invariant() {
    for (seed, what) in RARE_SEEDS {
        let violation = Scenario::of(*seed).check(None, false).violation;
        assert!(violation.is_none(), "seed {seed}, {what}: {violation:?}");
    }
}

#[test]
fn a_campaign_keeps_its_budget_nearly_full() {
    let Pace { took, shortest } = pace(120, 4).unwrap();
    assert!(shortest < took && took.millis() * 10 <= shortest.millis() * 12, "{took} against {shortest}");
}

#[test]
fn without_reservations_grants_cost_a_quorum_and_break_a_budget() {
    let violation = |seed| {
        let mut scenario = Scenario::of(seed);
        scenario.noise.reserves_nothing = true;
        scenario.check(None, false).violation.filter(|violation| violation.invariant == Invariant::Gate)
    };
    for vital in ["MongoDB's quorum", "the web pods' budget"] {
        let mut violations = outsiders::OUTSIDERS.take(OUTSIDER_SEEDS as usize).filter_map(violation);
        assert!(violations.any(|violation| violation.message.contains(vital)), "no grant cost {vital}");
    }
}

#[test]
fn without_any_one_guard_some_seed_fails_for_lack_of_it() {
    for &guard in Guard::ALL {
        let fails = |seed| {
            let violation = Scenario::of(seed).check(Some(guard), false).violation;
            violation.is_some_and(|violation| violation.invariant == Invariant::Guard(guard))
        };
        assert!((0..SEEDS).any(fails), "nothing noticed that {guard} was off");
    }
}

#[test]
fn a_crash_before_or_after_any_one_write_changes_no_outcome() {
    let seeds =
        (0..).map(Scenario::of).filter(|scenario| scenario.has_one_outcome && scenario.clusters.len() == 1);
    for scenario in seeds.take(2).map(|scenario| scenario.undisturbed()) {
        let chances = Run::play(&scenario, None, false).weather.chances_to_crash;
        assert!(chances > 20, "seed {} hardly writes", scenario.seed);
        for chance in 1..=chances {
            let noise = Noise { crash_at: Some(chance), ..Noise::default() };
            let violation = Scenario { noise, ..scenario.clone() }.check(None, false).violation;
            assert!(
                violation.is_none(),
                "seed {}, crash {chance} of {chances}: {violation:?}",
                scenario.seed
            );
        }
    }
}

#[test]
fn a_seed_writes_the_same_journal_every_time() {
    let head = |seed| salve_planner::Recorded::head(&Run::play(&Scenario::of(seed), None, false).hub.log);
    for seed in 0..8 {
        assert_eq!(head(seed), head(seed));
    }
}

#[test]
fn a_planner_that_never_acts_fails() {
    let mut scenario =
        (0..).map(Scenario::of).find(|scenario| scenario.has_one_outcome).unwrap().undisturbed();
    scenario.mode = salve_proto::wire::Mode::Observe;
    assert_eq!(scenario.check(None, false).violation.unwrap().invariant, Invariant::Liveness);
}

#[test]
fn reducing_keeps_the_failure_and_drops_the_rest() {
    let sabotaged = Some(Guard::ShortCircuit);
    let broken = |scenario: &Scenario| Some(scenario.check(sabotaged, false).violation?.invariant);
    let scenario = (0..).map(Scenario::of).find(|it| it.script.len() > 8 && broken(it).is_some()).unwrap();
    let reduced = scenario.clone().reduced(sabotaged);
    assert_eq!(broken(&reduced), broken(&scenario));
    assert!(reduced.script.len() < scenario.script.len());
}
