//! What an alert says: the labels that route it, and the annotations that tell a person what to do.

use reqwest::Url;
use salve_engine::Routing;
use salve_proto::wire::{Mode, shell};
use salve_proto::{Decision, Guard, Verdict};

use super::client::Words;
use crate::on_call;

pub const ESCALATION: &str = "SalveEscalation";
pub const APPROVAL: &str = "SalveApprovalPending";

/// The least first.
const SEVERITIES: [&str; 3] = ["info", "warning", "critical"];
const POLICY_LABELS_MAX: usize = 32;

/// Data is at risk, whoever does the repairs.
const ALWAYS_CRITICAL: [&str; 4] =
    ["data-missing", "majority-lost", "database-unavailable", "member-blocked"];

/// These concern one pod, or a configuration, and can wait for the morning.
const CAN_WAIT: [&str; 19] = [
    "crash-loop",
    "restart-loop",
    "stuck-init",
    "pod-pending",
    "image-pull",
    "container-config",
    "pod-terminating",
    "machine-terminating",
    "invalid-policy",
    "policy-overridden",
    "not-adopted",
    "maintenance",
    "requested",
    "volume-orphaned",
    "excluded-by-hand",
    "too-few-zones",
    "upgrade-blocked",
    "monitor-only-parameter",
    "command-line-drift",
];

pub fn alert_name(verdict: Verdict, guard: Option<Guard>) -> Option<&'static str> {
    match (verdict, guard) {
        (Verdict::Escalate, _) => Some(ESCALATION),
        (Verdict::Hold, Some(Guard::Approval)) => Some(APPROVAL),
        _ => None,
    }
}

/// One step lower in observe mode, where nobody relies on Salve for the repair.
fn severity(alert: &str, finding: &str, mode: Mode) -> &'static str {
    if alert == ESCALATION && ALWAYS_CRITICAL.contains(&finding) {
        return "critical";
    }
    let can_wait = alert == APPROVAL || CAN_WAIT.contains(&finding);
    SEVERITIES[usize::from(!can_wait) + usize::from(mode != Mode::Observe)]
}

pub fn is_graver(new: &Words, old: &Words) -> bool {
    let rank = |labels: &Words| {
        SEVERITIES.iter().position(|known| labels.get("severity").is_some_and(|own| own == known))
    };
    rank(new) > rank(old)
}

pub fn labels(alert: &str, fleet: &str, decision: &Decision, routing: &Routing) -> Words {
    let own = [
        ("alertname", alert.into()),
        ("severity", severity(alert, &decision.finding, routing.mode).into()),
        ("fleet", fleet.into()),
        ("cluster", decision.cluster.clone()),
        ("zone", routing.zone.clone().unwrap_or_default()),
        ("incident", decision.incident.to_string()),
        ("finding", decision.finding.clone()),
        ("policy", decision.policy.clone().unwrap_or_default()),
        ("kind", decision.target.kind.clone()),
        ("namespace", decision.target.namespace.clone()),
        ("name", decision.target.name.clone()),
    ];
    let policy =
        routing.policy_labels.iter().filter_map(|(key, value)| Some((label_name(key)?, value.clone())));
    // Salve's own come last and so win, even where they are empty.
    words(policy.take(POLICY_LABELS_MAX).chain(own.map(|(name, value)| (name.into(), value))))
}

/// Older Alertmanagers refuse a whole post for one name outside of `[a-zA-Z_][a-zA-Z0-9_]*`.
fn label_name(key: &str) -> Option<String> {
    let name = key.replace(|letter: char| !letter.is_ascii_alphanumeric(), "_");
    match name.bytes().next()? {
        b'_' => None,
        b'0'..=b'9' => Some(format!("_{name}")),
        _ => Some(name),
    }
}

pub fn annotations(alert: &str, decision: &Decision, console: Option<&Url>) -> Words {
    let Decision { incident, target, cluster, finding, .. } = decision;
    let server = console.map(|url| format!(" --server {}", shell::word(url.as_str()))).unwrap_or_default();
    let page = console.map_or(on_call::SOURCE.into(), |url| format!("{url}{}", on_call::ROUTE));
    let section = on_call::section_on(if alert == APPROVAL { alert } else { finding });
    let all = [
        ("summary", format!("{target} in {cluster}: {finding}")),
        ("description", decision.message.clone()),
        ("explain", format!("salve explain {incident}{server}")),
        ("runbook_url", format!("{page}#{section}")),
        ("console", console.map(|url| format!("{url}#incident={incident}")).unwrap_or_default()),
    ];
    words(all.map(|(name, value)| (name.into(), value)))
}

/// Alertmanager drops empty labels, so they are left out here too.
fn words(pairs: impl IntoIterator<Item = (String, String)>) -> Words {
    let mut words = Words::from_iter(pairs);
    words.retain(|_, value| !value.is_empty());
    words
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn severity_follows_the_finding_and_the_mode() {
        let by_mode = |alert, finding| [Mode::Observe, Mode::Enforce].map(|it| severity(alert, finding, it));
        assert_eq!(by_mode(ESCALATION, "data-missing"), ["critical", "critical"]);
        assert_eq!(by_mode(ESCALATION, "node-condition"), ["warning", "critical"]);
        assert_eq!(by_mode(ESCALATION, "image-pull"), ["info", "warning"]);
        assert_eq!(severity(APPROVAL, "database-unavailable", Mode::Approve), "warning");
    }

    #[test]
    fn each_finding_with_a_severity_of_its_own_exists_and_is_documented() {
        let manual = include_str!("../../../../docs/subscribers.md");
        for finding in ALWAYS_CRITICAL.iter().chain(&CAN_WAIT) {
            assert_ne!(on_call::section_on(finding), on_call::section_on("no such finding"), "{finding}");
            assert!(manual.contains(&format!("`{finding}`")), "{finding}");
        }
    }

    #[test]
    fn a_policy_s_key_becomes_a_name_that_alertmanager_takes() {
        let names = ["team", "app.kubernetes.io/part-of", "24x7", "__name__", "é", ""].map(label_name);
        let expected = [Some("team"), Some("app_kubernetes_io_part_of"), Some("_24x7"), None, None, None];
        assert_eq!(names.each_ref().map(Option::as_deref), expected);
    }
}
