//! Prints figures beside their goals, and beside the load under which they were taken.

pub enum Goal {
    AtMost(f64),
    AtLeast(f64),
}

pub fn figure(what: &str, value: f64, unit: &str) {
    line(what, value, unit, "");
}

pub fn judged(what: &str, value: f64, unit: &str, goal: Goal) {
    let (is_met, bound, limit) = match goal {
        Goal::AtMost(limit) => (value <= limit, "at most", limit),
        Goal::AtLeast(limit) => (value >= limit, "at least", limit),
    };
    line(what, value, unit, &format!("{} ({bound} {limit:.2})", if is_met { "met" } else { "MISSED" }));
}

fn line(what: &str, value: f64, unit: &str, verdict: &str) {
    let load = std::fs::read_to_string("/proc/loadavg").unwrap_or_default();
    let load = load.split(' ').next().unwrap_or_default();
    println!("  {what:<52} {value:>12.2} {unit:<10} load {load:>5}  {verdict}");
}
