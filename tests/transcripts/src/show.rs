//! What a transcript prints, and the commands that look closer.

use anyhow::{Context, Result, ensure};
use salve_proto::wire::Report;
use salve_proto::wire::gate::Permission;
use salve_proto::{Decision, Timestamp, Verdict};
use serde_json::{Value, json};

use crate::command::Command;
use crate::hub::{Hub, News};
use crate::people;

const LINE_WIDTH: usize = 110;

/// Such as `drain m1; hold m2 (budget)`. In a fleet of several clusters a target is `m1@edge`.
pub fn news(prefix: &str, news: &News, is_fleet: bool) -> Vec<String> {
    let located =
        |name: &str, cluster: &str| if is_fleet { format!("{name}@{cluster}") } else { name.into() };
    let decided = news.decisions.iter().map(|it| phrase(it, &located(&it.target.name, &it.cluster)));
    let cancelled = news.cancelled.iter();
    let cancelled =
        cancelled.map(|it| format!("cancel {} {}", it.action, located(&it.target.name, &it.cluster)));
    let answers = news.answers.iter().map(|(target, permission)| match permission {
        Permission::Granted => format!("yes to {}", located(&target.name, &target.cluster)),
        Permission::Refused { guard, .. } => {
            format!("no to {} ({guard})", located(&target.name, &target.cluster))
        }
    });
    let mut lines: Vec<String> = Vec::new();
    for phrase in decided.chain(cancelled).chain(answers) {
        match lines.last_mut().filter(|line| line.len() + phrase.len() < LINE_WIDTH) {
            Some(line) => *line += &format!("; {phrase}"),
            None => lines.push(format!("{prefix}{phrase}")),
        }
    }
    lines
}

fn phrase(decision: &Decision, target: &str) -> String {
    match (decision.verdict, &decision.action, &decision.guard) {
        (Verdict::Act, Some(action), _) if decision.dry_run => format!("would {action} {target}"),
        (Verdict::Act, Some(action), _) => format!("{action} {target}"),
        (Verdict::Act, None, _) => {
            format!("{target} is at {} of {}", decision.numbers["done"], decision.numbers["total"])
        }
        (Verdict::Hold, _, Some(guard)) => format!("hold {target} ({guard})"),
        (Verdict::Escalate, ..) => format!("escalate {target} ({})", decision.finding),
        (verdict, ..) => format!("{verdict} {target}"),
    }
}

/// `None` for a verb that does not look at what the hub has sent.
pub fn inspect(command: &mut Command, hub: &Hub, now: Timestamp) -> Result<Option<Vec<String>>> {
    let value = match command.verb.as_str() {
        "says" => {
            let message = &last_decision(command, hub)?.message;
            for words in command.words("some words")? {
                ensure!(message.contains(&words), "{words:?} is not in the message {message:?}");
            }
            return Ok(Some(Vec::new()));
        }
        "campaign" => json!(
            hub.core.engine().campaign(&command.word("a name")?, now).context("there is no such campaign")?
        ),
        "preview" => return preview(command, hub, now).map(Some),
        "decision" => json!(last_decision(command, hub)?),
        "effect" => {
            let (target, action) = (command.word("a target")?, command.option("action"));
            let last = hub.commands.iter().rfind(|it| {
                is_named(&target, &it.target.name, &it.cluster)
                    && action.as_ref().is_none_or(|own| *own == it.action)
            });
            // The outer variant only names the playbook.
            let effect = json!(last.with_context(|| format!("no command was sent for {target}"))?.effect);
            effect.as_object().and_then(|outer| outer.values().next()).cloned().unwrap_or(effect)
        }
        "report" => {
            let name = command.word("a policy or a budget")?;
            let last = hub.reports.iter().rev().find_map(|report| match report {
                Report::Pool(pool) if pool.policy.name == name => Some(json!(pool)),
                Report::Budget(budget) if budget.budget.name == name => Some(json!(budget)),
                _ => None,
            });
            last.with_context(|| format!("no status was sent for {name}"))?
        }
        _ => return Ok(None),
    };
    Ok(Some(vec![fields(&value, &command.optional_words())?]))
}

/// A line for each round, and one for each Node that is blocked.
fn preview(command: &mut Command, hub: &Hub, now: Timestamp) -> Result<Vec<String>> {
    let name = command.word("a name")?;
    let nodes = hub.core.engine().preview_campaign(&people::spec(command, &name, hub.core.engine())?, now);
    let lines = nodes.chunk_by(|a, b| a.round.is_some() && a.round == b.round).map(|round| {
        let names = Vec::from_iter(round.iter().map(|node| node.node.as_str())).join(" ");
        round[0].round.map_or(format!("{names}: {}", round[0].blocked.as_deref().unwrap_or_default()), |it| {
            format!("{it}: {names}")
        })
    });
    Ok(lines.collect())
}

fn last_decision<'h>(command: &mut Command, hub: &'h Hub) -> Result<&'h Decision> {
    let (target, verdict) = (command.word("a target")?, command.option("verdict"));
    let last = hub.decisions.iter().rfind(|it| {
        is_named(&target, &it.target.name, &it.cluster)
            && verdict.as_ref().is_none_or(|verdict| verdict == it.verdict.as_str())
    });
    last.with_context(|| format!("there is no such decision on {target}"))
}

fn is_named(target: &str, name: &str, cluster: &str) -> bool {
    target == name || target.split_once('@') == Some((name, cluster))
}

/// The values at these dotted paths, or else all of it.
fn fields(value: &Value, paths: &[String]) -> Result<String> {
    let mut shown = Vec::new();
    for path in paths {
        let field = value.pointer(&format!("/{}", path.replace('.', "/")));
        shown.push(format!("{path}={}", field.with_context(|| format!("there is no {path} in {value}"))?));
    }
    Ok(if shown.is_empty() { value.to_string() } else { shown.join(" ") })
}
