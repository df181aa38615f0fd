//! Compares a process's command line with `customParameters`, argument by argument.

use std::collections::BTreeMap;
use std::fmt;

use crate::Name;

/// By `argument_name`. A value of `None` is withheld or not known, and equals any other.
pub type Arguments = BTreeMap<Name, Option<Name>>;

/// fdbmonitor reads these and never passes them on. It reads `memory` too, but passes that on.
const MONITOR_ONLY: [&str; 9] = [
    "command",
    "delete_envvars",
    "disable_lifecycle_logging",
    "envvars",
    "initial_restart_delay",
    "kill_on_configuration_change",
    "restart_backoff",
    "restart_delay",
    "restart_delay_reset_interval",
];

/// fdbmonitor and fdbserver treat `-` and `_` alike.
pub fn argument_name(key: &str) -> Name {
    key.trim().trim_start_matches('-').replace('-', "_").to_ascii_lowercase().into()
}

pub fn is_monitor_only(key: &str) -> bool {
    MONITOR_ONLY.contains(&argument_name(key).as_str())
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Difference {
    Missing { name: Name, wanted: Option<Name> },
    Changed { name: Name, running: Name, wanted: Name },
    Extra { name: Name, running: Option<Name> },
}

/// Of the arguments that are not wanted only knobs count: whoever starts the process adds many others.
pub fn differences(wanted: &Arguments, running: &Arguments) -> Vec<Difference> {
    let unmet =
        wanted.iter().filter(|(name, _)| !is_monitor_only(name)).filter_map(|(name, wanted)| {
            match (running.get(name), wanted) {
                (None, _) => Some(Difference::Missing { name: name.clone(), wanted: wanted.clone() }),
                (Some(Some(running)), Some(wanted)) if running != wanted => Some(Difference::Changed {
                    name: name.clone(),
                    running: running.clone(),
                    wanted: wanted.clone(),
                }),
                _ => None,
            }
        });
    let extra = running
        .iter()
        .filter(|(name, _)| name.starts_with("knob_") && !wanted.contains_key(*name))
        .map(|(name, running)| Difference::Extra { name: name.clone(), running: running.clone() });
    unmet.chain(extra).collect()
}

impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let assigned =
            |value: &Option<Name>| value.as_ref().map(|value| format!("={value}")).unwrap_or_default();
        match self {
            Self::Missing { name, wanted } => write!(f, "--{name}{} is missing", assigned(wanted)),
            Self::Changed { name, running, wanted } => write!(f, "--{name} is {running}, not {wanted}"),
            Self::Extra { name, running } => write!(f, "--{name}{} is no longer wanted", assigned(running)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn arguments(pairs: &[(&str, Option<&str>)]) -> Arguments {
        pairs.iter().map(|(key, value)| (argument_name(key), value.map(Name::from))).collect()
    }

    #[test]
    fn no_monitor_only_key_is_drift_in_either_spelling() {
        for key in MONITOR_ONLY {
            for key in [key.to_owned(), key.replace('_', "-")] {
                assert!(is_monitor_only(&key));
                assert_eq!(differences(&arguments(&[(&key, Some("15"))]), &Arguments::new()), []);
            }
        }
        assert!(!is_monitor_only("memory"));
    }

    #[test]
    fn changed_missing_and_dropped_knobs_are_drift() {
        let wanted = arguments(&[
            ("knob-a", Some("1")),
            ("knob_b", Some("2")),
            ("knob_c", None),
            ("memory", Some("8GiB")),
        ]);
        let running = arguments(&[
            ("--knob_a", Some("1")),
            ("--knob_b", Some("3")),
            ("--knob_c", Some("4")),
            ("--knob_d", Some("5")),
            ("--trace_format", Some("json")),
        ]);
        let found: Vec<_> = differences(&wanted, &running).iter().map(ToString::to_string).collect();
        assert_eq!(
            found,
            ["--knob_b is 3, not 2", "--memory=8GiB is missing", "--knob_d=5 is no longer wanted"]
        );
    }
}
