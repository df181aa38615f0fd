//! Fleets with their pods: one cluster at Kubernetes' limits, a hub of a hundred, and reading such a journal.

use std::path::Path;
use std::process::{Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use salve_journal::{Journal, Reader};
use salve_lab::{Cluster, Process, Value, free_port, http, scratch};
use salve_planner::Core;
use salve_proto::Timestamp;
use salve_proto::wire::{Event, Object};
use uuid::Uuid;

use crate::api_server::{for_each_of, in_parallel, name, wait_until_idle};
use crate::fleet::{self, Shape, Source, node_manifest};
use crate::meter::{Cost, Job, cpu_seconds, cpu_seconds_of_children, measure, mebibytes};
use crate::report::{Goal, figure, judged};
use crate::workloads::{self, PODS_A_NODE, pod_in};

const LIMIT: Shape = Shape { clusters: 1, machines: 5000 };
const HUB: Shape = Shape { clusters: 100, machines: 1000 };
const MEBIBYTE: f64 = 1024.0 * 1024.0;

fn pods_of(shape: Shape) -> f64 {
    shape.targets() * PODS_A_NODE as f64
}

struct Footprint {
    resident: f64,
    peak: f64,
    on_disk: f64,
    cpu: f64,
    longest_answer: Duration,
}

pub fn cluster() {
    let (cluster, nodes) = (Cluster::start(), LIMIT.machines);
    for_each_of(0..nodes, |name| drop(cluster.create(&node_manifest(name))));
    let bare = footprint(&cluster, 0);
    let all = workloads::of_cluster(nodes);
    in_parallel(0..all.len(), |number| {
        let workload = &all[number];
        let pods = (0..workload.replicas).map(|index| workload.pod(index, nodes, name));
        for manifest in workload.controllers().into_iter().chain(pods) {
            cluster.create(&manifest);
        }
    });
    let (full, pods) = (footprint(&cluster, nodes * PODS_A_NODE), pods_of(LIMIT));
    figure("5,000 Nodes alone", bare.resident, "MiB");
    judged("with 150,000 pods", full.resident, "MiB", Goal::AtMost(200.0));
    figure("  at its peak", full.peak, "MiB");
    figure("  start to a fresh view", full.cpu, "CPU-s");
    judged(
        "  the longest answer meanwhile",
        full.longest_answer.as_secs_f64() * 1e3,
        "ms",
        Goal::AtMost(1000.0),
    );
    judged("memory a pod", (full.resident - bare.resident) * MEBIBYTE / pods, "bytes", Goal::AtMost(1024.0));
    judged("journal a pod", (full.on_disk - bare.on_disk) / pods, "bytes", Goal::AtMost(200.0));
}

/// Of a new `salve run`, once it has listed everything and is idle.
fn footprint(cluster: &Cluster, pods: usize) -> Footprint {
    let (folder, port) = (scratch(), free_port());
    let address = format!("127.0.0.1:{port}");
    let mut command = Command::new(env!("CARGO_BIN_EXE_salve"));
    command.env_clear().args(["run", "--listen", &address, "--kubeconfig"]).arg(cluster.kubeconfig());
    command.arg("--data-dir").arg(folder.path());
    let mut salve = Process::spawn("salve", command);
    salve.wait_for_port(port);
    let mut longest_answer = Duration::ZERO;
    let is_whole =
        |seen: &Value| seen["nodes"] == LIMIT.machines && seen["pods"] == pods && seen["staleClusters"] == 0;
    salve.wait_until("a fresh view of every pod", || {
        thread::sleep(Duration::from_millis(100));
        let asked = Instant::now();
        let reply = http::get(&format!("http://{address}/api/v1/status")).filter(|it| it.is_success());
        longest_answer = longest_answer.max(asked.elapsed());
        reply.is_some_and(|it| is_whole(&it.json()["totals"]))
    });
    wait_until_idle(salve.id());
    let (id, reader) = (salve.id(), Reader::open(folder.path()).unwrap());
    let on_disk = reader.bytes_from(&reader.base()) as f64;
    Footprint {
        resident: mebibytes(id, "VmRSS"),
        peak: mebibytes(id, "VmHWM"),
        on_disk,
        longest_answer,
        cpu: cpu_seconds(id),
    }
}

pub fn hub() {
    let folder = scratch();
    let recorded = Job::RecordPods { shape: HUB, records: None }.on(folder.path());
    let (restart, reader) = (Job::Restart.on(folder.path()), Reader::open(folder.path()).unwrap());
    judged("100,000 Machines and Nodes, 3,000,000 pods", recorded.resident, "MiB", Goal::AtMost(2048.0));
    figure("  at its peak", recorded.peak, "MiB");
    figure("  after a restart", restart.resident, "MiB");
    figure("  at the peak of that", restart.peak, "MiB");
    figure(
        "journal a pod, with the changes",
        reader.bytes_from(&reader.base()) as f64 / pods_of(HUB),
        "bytes",
    );
    figure("records after the last snapshot", after_snapshot(&reader), "");
    judged("restart to ready", restart.wall, "s", Goal::AtMost(10.0));
    figure("  in CPU time", restart.cpu, "CPU-s");
}

fn after_snapshot(reader: &Reader) -> f64 {
    (reader.head().seq - reader.snapshots().last().map_or(0, |it| it.seq)) as f64
}

pub fn status() {
    let folder = scratch();
    Job::RecordPods { shape: LIMIT, records: Some(480_000) }.on(folder.path());
    let reader = Reader::open(folder.path()).unwrap();
    figure("records", reader.head().seq as f64, "");
    figure("  after the last snapshot", after_snapshot(&reader), "");
    for arguments in [&["status"][..], &["explain", &Source::all(LIMIT)[0].host_name(7)]] {
        let (before, mut command) = (cpu_seconds_of_children(), Command::new(env!("CARGO_BIN_EXE_salve")));
        command.env_clear().args(arguments).arg("--data-dir").arg(folder.path()).stdout(Stdio::null());
        assert!(command.status().unwrap().success());
        judged(arguments[0], cpu_seconds_of_children() - before, "CPU-s", Goal::AtMost(1.0));
    }
}

/// It ends just before a snapshot would be taken, which is the worst time for a reader.
pub fn record(data_dir: &Path, shape: Shape, records: Option<u64>) -> Cost {
    let mut journal = Journal::open(data_dir, Uuid::new_v4()).unwrap();
    let (mut core, mut sources, now) =
        (Core::new(journal.reader().id()), Source::all(shape), Timestamp::now());
    core.lead(fleet::opening(), now);
    let mut changing: Vec<Vec<Object>> = Vec::new();
    let ((), cost) = measure(|| {
        for source in &mut sources {
            let (name, objects) = (source.name.clone(), source.workloads());
            for batch in source.list(now).into_iter().chain(source.list_workloads(&objects, now)) {
                core.receive_events(&name, batch, now);
                core.step(now, &mut journal).unwrap();
            }
            let sample = objects.iter().step_by(objects.len() / 256).cloned();
            changing.push(sample.filter_map(|mut it| pod_in(&mut it).is_some().then_some(it)).collect());
        }
        for turn in (0..shape.clusters).cycle() {
            if core.position().seq >= records.unwrap_or(0) && core.bytes_until_snapshot() < 1 << 18 {
                break;
            }
            let changes = changing[turn].iter_mut().map(|object| {
                workloads::restart(pod_in(object).unwrap());
                Event::from(object.clone())
            });
            let batch = sources[turn].received(changes.collect(), now);
            core.receive_events(&sources[turn].name, batch, now);
            core.step(now, &mut journal).unwrap();
        }
    });
    let pods = core.engine().overview(now).clusters.iter().map(|it| f64::from(it.pods)).sum::<f64>();
    assert!(pods == pods_of(shape), "the engine holds {pods} pods");
    cost
}
