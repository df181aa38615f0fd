//! The lab by hand: a cluster of five machines to break, with Salve watching from another terminal.

use salve_lab::kinds::NODE;
use salve_lab::objects::name_of;
use salve_lab::{Cluster, Family, Fate, Nats, Pool, json};

const HELP: &str = "Type `break NODE`, `heal NODE`, `list` or `quit`.";

fn main() {
    let cluster = Cluster::start();
    let nats = Nats::single();
    let pool = Pool::create(&cluster, Family::OpenShift, "workers", 5);
    cluster.create(&pool.health_check(json!("40%")));
    let _models = [pool.run_controller(Fate::Healthy), cluster.run_kubelets()];

    println!(
        "A real API server holds five Machines and a MachineHealthCheck with maxUnhealthy 40%.\n\
         A model replaces each deleted Machine. NATS is at {}. In another terminal:\n\n    \
         cargo run -p salve -- run --mode enforce --kubeconfig {}\n\n{HELP}",
        nats.url(),
        cluster.kubeconfig().display(),
    );
    list(&cluster);
    for line in std::io::stdin().lines().map_while(Result::ok) {
        let exists = |name| cluster.list(NODE).iter().any(|node| name_of(node) == name);
        match line.split_whitespace().collect::<Vec<_>>()[..] {
            ["break" | "heal", node] if !exists(node) => println!("There is no node named {node}."),
            ["break", node] => cluster.break_node(node),
            ["heal", node] => cluster.heal_node(node),
            ["list"] | [] => {}
            ["quit"] => return,
            _ => println!("{HELP}"),
        }
        list(&cluster);
    }
}

fn list(cluster: &Cluster) {
    for name in cluster.list(NODE).iter().map(name_of) {
        println!("  {name:12} {}", if cluster.is_ready(&name) { "Ready" } else { "not Ready" });
    }
}
