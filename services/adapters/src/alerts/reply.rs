//! From a server's reply to the alerts of each Node.

use std::collections::BTreeMap;

use salve_proto::wire::alerts::{Alert, Query, Reading, Rule, Server, State};
use salve_proto::{Name, Span, Timestamp};
use serde_json::Value;

use crate::json::{Json, one_line};

/// A reading must fit one message on the bus.
const NAME_BYTES_MAX: usize = 360 << 10;
/// More than these at once have a shared cause, and no repair follows.
const SUMMARIES_MAX: usize = 200;
const NODE_NAME_BYTES_MAX: usize = 253;

/// An alert of the server's, with its state and since when it has that.
type Found<'v> = (&'v Value, State, Option<Timestamp>);

pub fn reading(query: &Query, reply: &Value) -> Result<Reading, String> {
    let (mut nodes, mut unplaced) = (BTreeMap::<Name, Vec<Alert>>::new(), Vec::new());
    for rule in &query.rules {
        let found = match query.server {
            Server::Prometheus => of_prometheus(rule, reply)?,
            Server::Alertmanager => of_alertmanager(rule, reply)?,
        };
        for (alert, state, since) in found {
            let Some(node) = node_of(alert, rule) else {
                unplaced.push(rule.name.clone());
                continue;
            };
            let since = since.ok_or_else(|| format!("{} gives no time for {}", query.server, rule.name))?;
            let summary = ["summary", "description", "message"]
                .iter()
                .find_map(|key| alert["annotations"][key].as_str());
            let alert = Alert {
                name: rule.name.clone(),
                state,
                since,
                summary: one_line(summary.unwrap_or_default()),
            };
            nodes.entry(node.into()).or_default().push(alert);
        }
    }
    unplaced.dedup();
    for alerts in nodes.values_mut() {
        // One rule may fire for each disk of a Node.
        alerts.sort_by(|a, b| {
            (&a.name, a.state, a.since, &a.summary).cmp(&(&b.name, b.state, b.since, &b.summary))
        });
        alerts.dedup_by(|later, first| later.name == first.name);
    }
    for alert in nodes.values_mut().flatten().skip(SUMMARIES_MAX) {
        alert.summary.clear();
    }
    let bytes = nodes
        .iter()
        .map(|(node, alerts)| node.len() + alerts.iter().map(|it| it.name.len() + 16).sum::<usize>());
    if bytes.sum::<usize>() > NAME_BYTES_MAX {
        return Err(format!(
            "they are active on {} Nodes, whose names pass the limit of {} KiB",
            nodes.len(),
            NAME_BYTES_MAX >> 10
        ));
    }
    Ok(Reading { query: query.clone(), nodes, unreadable: None, unplaced })
}

/// The label `instance` has a port.
fn node_of<'v>(alert: &'v Value, rule: &Rule) -> Option<&'v str> {
    let value = alert["labels"][rule.node_label.as_str()].as_str()?;
    let host = value
        .rsplit_once(':')
        .filter(|(_, port)| port.parse::<u16>().is_ok())
        .map_or(value, |(host, _)| host);
    Some(host).filter(|host| (1..=NODE_NAME_BYTES_MAX).contains(&host.len()))
}

fn of_prometheus<'v>(rule: &Rule, reply: &'v Value) -> Result<Vec<Found<'v>>, String> {
    if !reply.at("data.groups").is_array() {
        return Err("the answer is not Prometheus's list of rules".to_owned());
    }
    let all = reply.items("data.groups").iter().flat_map(|group| group.items("rules"));
    let named =
        Vec::from_iter(all.filter(|it| it.text("type") == "alerting" && it.text("name") == rule.name));
    if named.is_empty() {
        return Err(format!("Prometheus has no alerting rule named {}", rule.name));
    }
    let mut found = Vec::new();
    for definition in named {
        match definition.text("health") {
            "ok" => {}
            "err" => {
                return Err(format!(
                    "the rule {} fails: {}",
                    rule.name,
                    one_line(definition.text("lastError"))
                ));
            }
            _ => return Err(format!("Prometheus has not evaluated {} yet", rule.name)),
        }
        let pending_for =
            Span::from_millis((definition["duration"].as_f64().unwrap_or_default() * 1000.0) as u64);
        for alert in definition.items("alerts") {
            let state = if alert.text("state") == "firing" { State::Firing } else { State::Pending };
            found.push((alert, state, alert.time("activeAt").map(|active| active + pending_for)));
        }
    }
    Ok(found)
}

fn of_alertmanager<'v>(rule: &Rule, reply: &'v Value) -> Result<Vec<Found<'v>>, String> {
    let all = reply.as_array().ok_or("the answer is not Alertmanager's list of alerts")?;
    let found = all.iter().filter(|alert| alert.text("labels.alertname") == rule.name).map(|alert| {
        let state = if alert.text("status.state") == "suppressed" { State::Silenced } else { State::Firing };
        (alert, state, alert.time("startsAt"))
    });
    Ok(found.collect())
}
