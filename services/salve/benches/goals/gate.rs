//! What the gate adds to an eviction on a real API server, and what a day of refusals adds to the journal.

use std::process::Command;
use std::time::Instant;

use salve_adapters::input::Document;
use salve_lab::gate::{Gate, UNGATED};
use salve_lab::pods::{Condition, owned_pod};
use salve_lab::{Cluster, Process, Value, free_port, http, json, objects, scratch, wait_until, write_file};
use salve_planner::{Core, MemoryLog};
use salve_proto::wire::gate::{Eviction, Permission};
use salve_proto::wire::{Config, EventBatch, Input, Mode};
use salve_proto::{Span, Timestamp};
use uuid::Uuid;

use crate::api_server::{for_each_of, wait_until_idle};
use crate::report::{Goal, figure, judged};

const TRIALS: usize = 300;
const PODS_A_NODE: usize = 100;
/// Each kind of pod that is evicted, with its namespace and its label. The first meets no webhook.
const KINDS: [(&str, &str, &str); 4] = [
    ("no webhook", UNGATED, "plain"),
    ("unprotected", "batch", "plain"),
    ("unprotected, beside protected pods", "shop", "plain"),
    ("protected", "shop", "web"),
];

fn budget(max_unavailable: Value) -> Value {
    json!({"apiVersion": "salve.dev/v1alpha1", "kind": "DisruptionBudget", "metadata": {"name": "web"}, "spec": {
        "targets": "Pods", "namespaces": ["shop"], "selector": {"matchLabels": {"app": "web"}}, "maxUnavailable": max_unavailable,
    }})
}

pub fn run() {
    day_of_refusals();
    let (cluster, mut present) = (Cluster::start(), 0);
    for pods in [1_000, 100_000] {
        for_each_of(present / PODS_A_NODE..pods / PODS_A_NODE, |node| {
            cluster.add_node(node, &[]);
            for index in 0..PODS_A_NODE {
                cluster.create(&owned_pod(
                    "default",
                    &format!("{node}-{index}"),
                    node,
                    node,
                    Condition::Healthy,
                ));
            }
        });
        present = pods;
        println!("  among {pods} pods");
        evictions(&cluster, pods);
    }
}

fn evictions(cluster: &Cluster, round: usize) {
    let name = |app: &str, trial: usize| format!("{app}-{round}-{trial}");
    for trial in 0..TRIALS {
        for (_, namespace, app) in KINDS {
            let node = format!("workers-{}", trial % 10);
            cluster.create(&owned_pod(namespace, &name(app, trial), app, &node, Condition::Healthy));
        }
    }
    let (gate, folder, address) = (Gate::new(), scratch(), format!("127.0.0.1:{}", free_port()));
    let mut command = Command::new(env!("CARGO_BIN_EXE_salve"));
    command.env_clear().args(["run", "--mode", "enforce", "--listen", &address]).args(gate.arguments());
    command.arg("--kubeconfig").arg(cluster.kubeconfig()).arg("--data-dir").arg(folder.path().join("data"));
    command.arg("--policy").arg(write_file(&folder, "budget.yaml", budget(json!("100%")).to_string()));
    let mut salve = Process::spawn("salve", command);
    wait_until("the gate to listen", || salve.log().contains("the gate is at"));
    let server = format!("http://{address}");
    let asked = format!("{server}/api/v1/can-disrupt?node=workers-0");
    wait_until("a yes", || {
        http::get(&asked).is_some_and(|it| it.is_success() && it.json()["allowed"] == true)
    });
    gate.register(cluster, &server);
    wait_until_idle(salve.id());

    let mut times = KINDS.map(|_| Vec::new());
    for trial in 0..TRIALS {
        for turn in 0..KINDS.len() {
            // Each kind follows each other equally often, since an eviction leaves work behind.
            let kind = [[0, 1, 3, 2], [1, 2, 0, 3], [2, 3, 1, 0], [3, 0, 2, 1]][trial % 4][turn];
            let (_, namespace, app) = KINDS[kind];
            let began = Instant::now();
            let reply = cluster.evict(&format!("{namespace}/{}", name(app, trial)));
            times[kind].push(began.elapsed().as_secs_f64() * 1000.0);
            assert!(reply.is_success(), "{reply:?}");
        }
    }
    let granted = format!("salve_gate_reviews_total{{outcome=\"granted\"}} {TRIALS}");
    assert!(http::get(&format!("{server}/metrics")).unwrap().body.contains(&granted));
    report(times);
    assert!(salve.terminate().success());
    for (_, namespace, _) in KINDS {
        let path = format!("/api/v1/namespaces/{namespace}/pods");
        assert!(cluster.request("DELETE", &path, Some(&json!({"gracePeriodSeconds": 0}))).is_success());
    }
}

fn report(times: [Vec<f64>; 4]) {
    let [bare, alone, beside, protected] = times.map(|mut times| {
        times.sort_by(f64::total_cmp);
        (times[TRIALS / 2], times[TRIALS * 99 / 100 - 1])
    });
    figure("no webhook, median", bare.0, "ms");
    figure("no webhook, 99th percentile", bare.1, "ms");
    for ((what, ..), (median, _)) in KINDS[1..].iter().zip([alone, beside]) {
        judged(&format!("{what}, median"), median - bare.0, "ms more", Goal::AtMost(2.0));
    }
    figure("protected, median", protected.0, "ms");
    judged("protected, 99th percentile", protected.1, "ms", Goal::AtMost(20.0));
}

/// On the planner's core, with a simulated clock.
fn day_of_refusals() {
    let mut now = Timestamp::now();
    let mut objects = vec![budget(json!(1)), objects::node("workers-0", &[])];
    for (name, condition) in [("web-0", Condition::Healthy), ("web-1", Condition::CrashLoop)] {
        objects.push(owned_pod("shop", name, "web", "workers-0", condition));
    }
    let documents = Vec::from_iter(objects.into_iter().map(Document::live));
    let events = salve_adapters::saved_events(&documents, &[], now).unwrap();
    let eviction = Eviction {
        namespace: "shop".into(),
        name: "web-0".into(),
        uid: Default::default(),
        caller: "kured".into(),
        is_observed: false,
        is_dry_run: false,
    };
    let mut bytes_after_a_day = |asks: bool| {
        let (mut core, mut log) = (Core::new(Uuid::nil()), MemoryLog::new(Uuid::nil()));
        core.lead(vec![Input::Configure(Box::new(Config::new(Mode::Enforce, Vec::new())))], now);
        let batch = |seq, events, sent_at| EventBatch { incarnation: Uuid::max(), seq, sent_at, events };
        core.receive_events(&"lab".into(), batch(0, events.clone(), now), now);
        for _ in 0..24 * 3600 / 5 {
            core.receive_events(&"lab".into(), batch(events.len() as u64, Vec::new(), now), now);
            if asks {
                core.ask(Uuid::nil(), eviction.disruption("lab"), false);
            }
            for (_, permission) in core.step(now, &mut log).unwrap().permissions {
                assert!(matches!(permission, Permission::Refused { guard: salve_proto::Guard::Budget, .. }));
            }
            now = now + Span::seconds(5);
        }
        log.entries().iter().map(|entry| entry.bytes().len()).sum::<usize>() as f64
    };
    figure(
        "a refusal asked every 5 s for a day",
        bytes_after_a_day(true) - bytes_after_a_day(false),
        "bytes",
    );
}
