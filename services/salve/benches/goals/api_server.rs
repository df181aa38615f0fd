//! `salve run` on a real API server with 5,000 machines: its CPU time, its memory, and its delay.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use salve_lab::kinds::{MACHINE, MHC};
use salve_lab::{Cluster, Crds, Process, Value, json, program, scratch, wait_until, write_file};
use salve_proto::{Span, Timestamp};

use crate::fleet::{health_check_manifest, machine_manifest, node_manifest};
use crate::meter::{cpu_seconds, mebibytes};
use crate::report::{Goal, figure, judged};

const MACHINES: usize = 5000;
const REPORTS_A_MINUTE: usize = MACHINES * 60 / 300;
const TRIALS: usize = 21;
const TIMEOUT: Span = Span::seconds(300);
const HEALTH_CHECK: &str = "machines/workers";
const NO_RATE_LIMITS: &str = "
apiVersion: salve.dev/v1alpha1
kind: FleetPolicy
metadata: {name: limits}
spec: {clusterRate: {burst: 1, every: 0s}, fleetRate: {burst: 1, every: 0s}}
";

pub fn name(index: usize) -> String {
    format!("workers-{index}")
}

pub fn run() {
    let (cluster, folder) = (Cluster::start(), scratch());
    cluster.install(Crds::OpenShift);
    cluster.create(&health_check_manifest());
    for_each_of(0..MACHINES, |name| {
        cluster.create(&node_manifest(name));
        cluster.create(&machine_manifest(name));
    });
    let mut command = Command::new(env!("CARGO_BIN_EXE_salve"));
    command.env_clear().args([
        "run",
        "--mode",
        "enforce",
        "--listen",
        "127.0.0.1:0",
        "--max-actions-per-minute",
        "0",
    ]);
    command.arg("--kubeconfig").arg(cluster.kubeconfig()).arg("--data-dir").arg(folder.path().join("data"));
    command.arg("--policy").arg(write_file(folder.path(), "limits.yaml", NO_RATE_LIMITS));
    let mut salve = Process::spawn("salve", command);
    let healthy = |count: usize| cluster.object(MHC, HEALTH_CHECK)["status"]["currentHealthy"] == count;
    salve.wait_until("the health check's status", || healthy(MACHINES));
    figure("start to correct status", cpu_seconds(salve.id()), "CPU-s");

    minute_of_reports(&cluster, salve.id(), "all healthy");
    delays(&cluster);

    // With no repair allowed meanwhile, so that none is deleted on the way to half.
    cluster.patch(MHC, HEALTH_CHECK, &json!({"spec": {"maxUnhealthy": 0}}));
    for_each_of(TRIALS..MACHINES / 2, |name| cluster.break_node(name));
    wait_until("half to be unhealthy", || healthy(MACHINES / 2));
    cluster.patch(MHC, HEALTH_CHECK, &json!({"spec": {"maxUnhealthy": "40%"}}));
    minute_of_reports(&cluster, salve.id(), "short-circuited");
    figure("peak memory", mebibytes(salve.id(), "VmHWM"), "MiB");
    assert!(
        !cluster.is_deleted(MACHINE, &format!("machines/{}", name(TRIALS))) && salve.terminate().success()
    );
}

pub fn for_each_of(indexes: std::ops::Range<usize>, work: impl Fn(&str) + Sync) {
    in_parallel(indexes, |index| work(&name(index)));
}

pub fn in_parallel(indexes: std::ops::Range<usize>, work: impl Fn(usize) + Sync) {
    const WRITERS: usize = 8;
    thread::scope(|scope| {
        for writer in 0..WRITERS {
            let (own, work) = (indexes.clone().skip(writer).step_by(WRITERS), &work);
            scope.spawn(move || own.for_each(work));
        }
    });
}

fn patch_ready(cluster: &Cluster, node: &str, fields: Value) {
    let mut status = cluster.object(salve_lab::kinds::NODE, node)["status"].take();
    let conditions = status["conditions"].as_array_mut().unwrap();
    salve_lab::merge(conditions.iter_mut().find(|condition| condition["type"] == "Ready").unwrap(), fields);
    cluster.patch_status(salve_lab::kinds::NODE, node, &json!({"conditions": conditions}));
}

/// After a list or an outage, Events are still being posted for a while.
pub fn wait_until_idle(salve: u32) {
    wait_until("Salve to be idle for a second", || {
        let before = cpu_seconds(salve);
        thread::sleep(Duration::from_secs(1));
        cpu_seconds(salve) == before
    });
}

/// If the reports take longer than a minute to send, all the CPU time still counts as one minute's.
fn minute_of_reports(cluster: &Cluster, salve: u32, state: &str) {
    wait_until_idle(salve);
    let (began, before) = (Instant::now(), cpu_seconds(salve));
    for report in 0..REPORTS_A_MINUTE {
        patch_ready(
            cluster,
            &name(report * MACHINES / REPORTS_A_MINUTE),
            json!({"lastHeartbeatTime": salve_lab::now()}),
        );
        let due = Duration::from_secs(60).mul_f64((report + 1) as f64 / REPORTS_A_MINUTE as f64);
        thread::sleep(due.saturating_sub(began.elapsed()));
    }
    judged(
        &format!("a minute of node reports, {state}"),
        cpu_seconds(salve) - before,
        "CPU-s",
        Goal::AtMost(0.5),
    );
    judged("  resident memory", mebibytes(salve, "VmRSS"), "MiB", Goal::AtMost(60.0));
    figure("  time taken to send them", began.elapsed().as_secs_f64(), "s");
}

/// From the moment that a timeout expires until a watch shows the Machine's deletion.
fn delays(cluster: &Cluster) {
    let machines = "/apis/machine.openshift.io/v1beta1/machines";
    let list = cluster.request("GET", &format!("{machines}?limit=1"), None).json();
    let path = format!(
        "{machines}?watch=1&resourceVersion={}",
        list["metadata"]["resourceVersion"].as_str().unwrap()
    );
    let mut kubectl = Command::new(program("kubectl"));
    kubectl.arg("--kubeconfig").arg(cluster.kubeconfig()).args([
        "get",
        "--raw",
        &format!("{path}&timeoutSeconds=600"),
    ]);
    let mut watch = kubectl.stdout(Stdio::piped()).spawn().unwrap();
    let mut changes = BufReader::new(watch.stdout.take().unwrap()).lines().map(Result::unwrap);
    let trial = |index| {
        let expiry = Timestamp::from_seconds(Timestamp::now().millis() / 1000 + 3);
        patch_ready(
            cluster,
            &name(index),
            json!({"status": "Unknown", "lastTransitionTime": expiry - TIMEOUT}),
        );
        let own = format!("\"name\":\"{}\"", name(index));
        changes
            .find(|change| change.contains(&own) && change.contains("deletionTimestamp"))
            .expect("a deletion");
        (Timestamp::now().millis() - expiry.millis()) as f64
    };
    let mut delays: Vec<f64> = (0..TRIALS).map(trial).collect();
    watch.kill().and_then(|()| watch.wait()).unwrap();
    delays.sort_by(f64::total_cmp);
    judged("timeout expiry to deletion, median", delays[TRIALS / 2], "ms", Goal::AtMost(25.0));
    figure("  least", delays[0], "ms");
    figure("  most", delays[TRIALS - 1], "ms");
}
