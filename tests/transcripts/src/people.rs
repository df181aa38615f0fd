//! The commands that stand for a person's requests.

use anyhow::{Result, anyhow, bail};
use salve_engine::Engine;
use salve_proto::wire::campaign::{Change, Spec};
use salve_proto::wire::{Action, Ask, Reach, Request, Subject};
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
        "maintain" => campaign(command, engine)?,
        "forget" => Ask::Forget(command.word("a cluster")?.into()),
        _ => return Ok(None),
    };
    Ok(Some(Request { actor: "tester".into(), reason: "a transcript".into(), ask }))
}

fn campaign(command: &mut Command, engine: &Engine) -> Result<Ask> {
    let (verb, name) = (command.word("start, pause, resume or cancel")?, command.word("a name")?);
    let change = match verb.as_str() {
        "start" => Change::Start(Box::new(spec(command, &name, engine)?)),
        "pause" => Change::Pause,
        "resume" => Change::Resume,
        "cancel" => Change::Cancel,
        _ => bail!("a campaign cannot {verb}"),
    };
    Ok(Ask::Campaign { name: name.into(), change })
}

/// By default it reboots the pool of its own name.
pub fn spec(command: &mut Command, name: &str, engine: &Engine) -> Result<Spec> {
    let action = command.option("action").unwrap_or("reboot".into());
    let spec = Spec {
        selector: command
            .option("select")
            .unwrap_or(format!("pool={name}"))
            .parse()
            .map_err(|it| anyhow!("{it}"))?,
        clusters: Vec::new(),
        action: Action::spelt(&action).map_or(action.as_str(), |action| action.as_str()).into(),
        max_failures: command.option("failures").map_or(Ok(1), |it| it.parse())?,
    };
    engine.check_campaign(name, &spec).map_err(|it| anyhow!("{it}"))?;
    Ok(spec)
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
