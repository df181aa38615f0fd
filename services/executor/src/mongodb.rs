//! Steps a primary down or restarts a member, after asking the set itself.

use salve_adapters::api::POD;
use salve_adapters::mongodb::{Client, Failure, PERCONA};
use salve_proto::wire::mongodb::{Answer, Database, Effect, Member, Origin, Reading, State, Status, Step};

use crate::context::{Context, Stop};
use crate::pods;

pub(crate) async fn apply(cx: &Context<'_>, effect: &Effect) -> Result<String, Stop> {
    match effect.step {
        Step::StepDown => step_down(cx, effect).await,
        Step::Restart { unless_recovered } => restart(cx, effect, unless_recovered).await,
    }
}

async fn restart(cx: &Context<'_>, effect: &Effect, unless_recovered: bool) -> Result<String, Stop> {
    let Some(pod) = pods::still_there(cx).await? else { return Ok(pods::ALREADY_EVICTED.to_owned()) };
    let name = &cx.command.target.name;
    let (reading, status) = read(cx, effect, &mut Client::default()).await?;
    if unless_recovered && pods::has_recovered(&pod) && status.member_on(name).is_some_and(Member::is_healthy)
    {
        return Err(Stop::Refused("the member has recovered".to_owned()));
    }
    may_restart(&reading, &status, name).map_err(Stop::Refused)?;
    pods::evict(cx, &pod).await
}

async fn step_down(cx: &Context<'_>, effect: &Effect) -> Result<String, Stop> {
    let pod = cx.target(&POD).await?;
    let name = &cx.command.target.name;
    let mut client = Client::default();
    let read = read(cx, effect, &mut client).await;
    let is_primary =
        |status: &Status| status.member_on(name).is_some_and(|member| member.state == State::Primary);
    let (reading, status) = match read {
        Ok((_, status)) if !is_primary(&status) => {
            return Ok("the member is no longer the primary".to_owned());
        }
        _ if cx.was_claimed(&pod) => {
            return Err(Stop::Unknown("a step-down was begun, and has not shown".to_owned()));
        }
        read => read?,
    };
    may_lose(&reading, &status, name).map_err(Stop::Refused)?;
    if !status.members.iter().any(Member::can_take_over) {
        return Err(Stop::Refused(Failure::NoSuccessor.to_string()));
    }
    cx.claim(&POD, &pod).await?;
    cx.permit()?;
    match client.step_down(name).await {
        Ok(()) => Ok("the primary stepped down".to_owned()),
        Err(Failure::NotPrimary) => Ok("the member is no longer the primary".to_owned()),
        Err(failure) if failure.leaves_doubt() => {
            Err(Stop::Unknown(format!("the step-down went unanswered: {failure}")))
        }
        Err(failure) => Err(Stop::Failed(format!("the primary did not step down: {failure}"))),
    }
}

async fn read(cx: &Context<'_>, effect: &Effect, client: &mut Client) -> Result<(Reading, Status), Stop> {
    let database = live_database(cx, &effect.database).await?;
    let reading = client.read(cx.api, &database, Some(&effect.set)).await?.pop();
    let is_member = |reading: &Reading| reading.probes.iter().any(|probe| probe.uid == cx.command.uid);
    let reading =
        reading.filter(is_member).ok_or_else(|| Stop::Refused("the pod is not in that set".to_owned()))?;
    let status =
        reading.status.clone().map_err(|cause| Stop::Refused(format!("the set cannot be read: {cause}")))?;
    Ok((reading, status))
}

async fn live_database(cx: &Context<'_>, decided: &Database) -> Result<Database, Stop> {
    if decided.id.origin == Origin::Policy {
        return Ok(decided.clone());
    }
    let object = cx.api.get(&PERCONA, &decided.id.namespace, &decided.id.name).await?;
    let database = object.as_ref().and_then(salve_adapters::mongodb::database);
    match database.ok_or_else(|| Stop::Refused("the database is gone".to_owned()))? {
        Database { unmanaged: true, .. } => Err(Stop::Refused("the database is unmanaged".to_owned())),
        Database { paused: Some(why), .. } => Err(Stop::Refused(format!("the database is paused: {why}"))),
        database => Ok(database),
    }
}

fn may_restart(reading: &Reading, status: &Status, pod: &str) -> Result<(), String> {
    match status.member_on(pod).map(|member| member.state) {
        Some(state) if state == State::Primary || state.is_catching_up() => {
            Err(format!("the member is {state}"))
        }
        _ => may_lose(reading, status, pod),
    }
}

fn may_lose(reading: &Reading, status: &Status, pod: &str) -> Result<(), String> {
    if status.has_lost_majority() || status.primary().is_none() {
        return Err("the set has no primary with a majority".to_owned());
    }
    // A member that has just died is still listed as healthy, but its pod does not answer.
    let answers =
        |name: &str| reading.probes.iter().any(|probe| probe.pod == name && probe.answer == Answer::Member);
    let others =
        status.sums(|member| member.pod.as_deref().is_none_or(|other| other != pod && answers(other)));
    let may_be_this_pod = |member: &Member| member.pod.is_none() && member.state != State::Down;
    let left = match status.member_on(pod) {
        Some(member) if member.state.is_serving() => others,
        None if status.members.iter().any(may_be_this_pod) => others.less(1),
        _ => return Ok(()),
    };
    if left.hold() { Ok(()) } else { Err(format!("the set would be left with {left}")) }
}

#[cfg(test)]
mod tests {
    use salve_proto::wire::mongodb::{DatabaseId, Lag, Probe};

    use super::*;
    use State::*;

    /// Whether the pod `1` may be restarted while the pod `silent` does not answer.
    fn verdict(states: [State; 3], silent: &str) -> Result<(), String> {
        let pods = ["0", "1", "2"];
        let member = |(pod, state): (&str, State)| Member {
            host: pod.into(),
            pod: Some(pod.into()),
            state,
            lag: Lag::Current,
            votes: true,
            electable: true,
            auth_failed: false,
        };
        let members = pods.into_iter().zip(states).map(member).collect();
        let status = Status { id: None, votes_needed: 2, writers_needed: 2, uncounted_votes: 0, members };
        let answer = |pod| if pod == silent { Answer::Silent } else { Answer::Member };
        let reading = Reading {
            database: DatabaseId { origin: Origin::Percona, namespace: "db".into(), name: "shop".into() },
            set: "rs0".into(),
            probes: pods.map(|pod| Probe { pod: pod.into(), uid: pod.into(), answer: answer(pod) }).into(),
            status: Ok(status.clone()),
        };
        may_restart(&reading, &status, "1")
    }

    #[test]
    fn a_restart_is_refused_when_the_live_set_could_not_stand_it() {
        assert_eq!(verdict([Primary, Secondary, Secondary], ""), Ok(()));
        assert_eq!(verdict([Primary, Down, Arbiter], "1"), Ok(()));
        for (states, silent, why) in [
            ([Primary, Secondary, Down], "2", "1 of the 2 votes"),
            ([Primary, Secondary, Secondary], "2", "1 of the 2 votes"),
            ([Primary, Secondary, Arbiter], "", "1 of the 2 members"),
            ([Secondary, Primary, Secondary], "", "the primary"),
            ([Primary, RollingBack, Secondary], "", "rolling back"),
            ([Primary, Down, Down], "1", "majority"),
        ] {
            let refusal = verdict(states, silent).unwrap_err();
            assert!(refusal.contains(why), "{states:?}: {refusal}");
        }
    }
}
