//! How long a campaign takes in the simulator, against the least that its budget allows.

use salve_sim::simulation::{Pace, pace};

use crate::report::{Goal, figure, judged};

const NODES: u32 = 1000;

pub fn run() {
    // With more at once, the executor's ceiling of 60 actions a minute is what sets the pace.
    for budget in [10, 15] {
        let Pace { took, shortest } = pace(NODES, budget).expect("the campaign finishes");
        let what = format!("{NODES} nodes, {budget} at a time");
        figure(&format!("{what}: simulated time"), took.as_seconds() as f64, "s");
        let ratio = took.millis() as f64 / shortest.millis() as f64;
        judged(&format!("{what}: against the shortest"), ratio, "times", Goal::AtMost(1.2));
    }
}
