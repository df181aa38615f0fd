//! The NATS subjects that subscribers read.

use crate::Verdict;

pub fn decisions(fleet: &str, cluster: &str, verdict: Verdict) -> String {
    format!("salve.{fleet}.decisions.{cluster}.{verdict}")
}

pub fn outcomes(fleet: &str, cluster: &str) -> String {
    format!("salve.{fleet}.outcomes.{cluster}")
}

pub fn heads(fleet: &str) -> String {
    format!("salve.{fleet}.heads")
}
