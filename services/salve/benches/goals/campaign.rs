//! How long a campaign takes in the simulator, against the least that its budget allows.

use salve_sim::simulation::{Pace, pace};

use crate::report::{Goal, figure, judged};

const NODES: u32 = 1000;

pub fn run() {
    for budget in [10, 50] {
        let Pace { took, shortest } = pace(NODES, budget).expect("the campaign finishes");
        let what = format!("{NODES} nodes, {budget} at a time");
        figure(&format!("{what}: simulated time"), took.as_seconds() as f64, "s");
        let ratio = took.millis() as f64 / shortest.millis() as f64;
        judged(&format!("{what}: against the shortest"), ratio, "times", Goal::AtMost(1.2));
    }
}
