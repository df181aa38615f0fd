//! The commands that stand for a person's requests.

use anyhow::{Result, anyhow, bail};
use salve_engine::Engine;
use salve_proto::wire::{Ask, Reach, Request, Subject};
use salve_proto::{Span, Timestamp};

use crate::command::Command;

/// `None` for a verb that is no request. Targets are looked for in `cluster`.
pub fn request(
    command: &mut Command,
    engine: &Engine,
    cluster: &str,
    now: Timestamp,
) -> Result<Option<Request>> {
    let target = |command: &mut Command| find(engine, &command.word("a target")?, cluster);
    let until = |command: &mut Command| anyhow::Ok(now + command.duration()?.unwrap_or(Span::minutes(15)));
    let ask = match command.verb.as_str() {
        "pause" => Ask::Pause {
            reach: reach(command, engine, cluster)?,
            until: command.duration()?.map(|span| now + span),
        },
        "resume" => Ask::Resume(reach(command, engine, cluster)?),
        "approve" => Ask::Approve { target: target(command)?, until: until(command)? },
        "deny" => Ask::Deny { target: target(command)?, until: until(command)? },
        "request" => {
            let guards = command.option("override").unwrap_or_default();
            let guards =
                guards.split_terminator(',').map(|guard| guard.parse().map_err(|it| anyhow!("{it}")));
            Ask::Repair {
                target: target(command)?,
                action: command.option("action").map(Into::into),
                overrides: guards.collect::<Result<_>>()?,
                until: until(command)?,
            }
        }
        "release" => {
            let name = command.word("a target")?;
            Ask::Release(
                engine
                    .find_reserved(&name, Some(cluster))
                    .pop()
                    .map_or_else(|| find(engine, &name, cluster), Ok)?,
            )
        }
        "reset" => Ask::Reset(target(command)?),
        "forget" => Ask::Forget(command.word("a cluster")?.into()),
        _ => return Ok(None),
    };
    Ok(Some(Request { actor: "tester".into(), reason: "a transcript".into(), ask }))
}

fn reach(command: &mut Command, engine: &Engine, cluster: &str) -> Result<Reach> {
    let only_in = command.option("cluster").map(Into::into);
    Ok(match (command.option("policy"), only_in) {
        (Some(policy), cluster) => Reach::Policy { cluster, name: policy.into() },
        (None, Some(cluster)) => Reach::Cluster(cluster),
        (None, None) => match command.optional_word() {
            Some(target) => Reach::Target(find(engine, &target, cluster)?),
            None => Reach::Fleet,
        },
    })
}

fn find(engine: &Engine, query: &str, cluster: &str) -> Result<Subject> {
    match &engine.find(query, Some(cluster))[..] {
        [only] => Ok(only.clone()),
        found => bail!("{query} names {} targets: {found:?}", found.len()),
    }
}
