//! Reads the replies to `hello`, `replSetGetStatus` and `replSetGetConfig`, in extended JSON.

use salve_proto::Name;
use salve_proto::wire::mongodb::{Lag, Member, State, Status};
use serde_json::Value;

use super::failure::Failure;
use crate::json::{Json, integer};

/// A secondary further behind than this cannot take over, or confirm a write, in good time.
const LAG_MAX_MS: i64 = 10_000;
/// MongoDB's own limit.
pub(super) const MEMBERS_MAX: usize = 50;

/// What a server says of itself without a login.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Hello {
    Member {
        host: Name,
        arbiter: bool,
    },
    /// Never initiated, or removed from its set: `hello` reads the same for both.
    WithoutConfig,
}

/// One member's view of its set.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Report {
    pub set: Name,
    pub term: i64,
    pub own_state: State,
    pub status: Status,
    /// The hosts for which the configuration names a pod, as the Percona operator's does.
    pub tagged_pods: Vec<(Name, Name)>,
}

pub fn hello(reply: &Value) -> Result<Hello, Failure> {
    succeeded(reply)?;
    if reply.opt_text("setName").is_some() {
        Ok(Hello::Member { host: reply.text("me").into(), arbiter: reply.flag("arbiterOnly") })
    } else if reply.flag("isreplicaset") {
        Ok(Hello::WithoutConfig)
    } else {
        Err(Failure::NotAReplicaSet)
    }
}

/// Without `config`, every member is taken to vote and `uncounted_votes` makes up for those that do not.
pub fn report(reply: &Value, config: Option<&Value>) -> Result<Report, Failure> {
    succeeded(reply)?;
    let listed = reply.items("members");
    if listed.is_empty() || listed.len() > MEMBERS_MAX {
        return Err(Failure::UnknownShape("members"));
    }
    let config = config.map_or(&Value::Null, |reply| reply.at("config"));
    let settings_of = |member: &Value| {
        let mut entries = config.items("members").iter();
        entries.find(|entry| entry.text("host") == member.text("name")).unwrap_or(&Value::Null)
    };
    let newest_ms = listed.iter().filter_map(|member| date_ms(member.at("optimeDate"))).max();
    let members = listed.iter().map(|entry| member(entry, settings_of(entry), newest_ms));
    let members = members.collect::<Result<Vec<_>, _>>()?;
    let listed_votes: u32 = members.iter().map(|member| u32::from(member.votes)).sum();
    let tag = |entry: &Value| Some((entry.text("host").into(), entry.opt_text("tags.podName")?.into()));
    Ok(Report {
        set: reply.opt_text("set").ok_or(Failure::UnknownShape("set"))?.into(),
        term: whole(reply.at("term")).unwrap_or_default(),
        own_state: state(reply.at("myState")).ok_or(Failure::UnknownShape("myState"))?,
        status: Status {
            id: config.opt_text("settings.replicaSetId.$oid").map(Name::from),
            votes_needed: count(reply, "majorityVoteCount")?,
            writers_needed: count(reply, "writeMajorityCount")?,
            uncounted_votes: listed_votes.saturating_sub(count(reply, "votingMembersCount")?),
            members,
        },
        tagged_pods: config.items("members").iter().filter_map(tag).collect(),
    })
}

fn member(entry: &Value, settings: &Value, newest_ms: Option<i64>) -> Result<Member, Failure> {
    let state = state(entry.at("state")).ok_or(Failure::UnknownShape("members.state"))?;
    let state = if whole(entry.at("health")) == Some(0) { State::Down } else { state };
    let setting = |name: &str| number(settings.at(name));
    let delay_s = setting("secondaryDelaySecs").or(setting("slaveDelay")).unwrap_or_default();
    let delay_ms = (delay_s * 1000.0) as i64;
    let lag_ms =
        newest_ms.zip(date_ms(entry.at("optimeDate"))).map(|(newest, own)| newest.saturating_sub(own));
    let lag = match lag_ms {
        _ if state != State::Secondary => Lag::Current,
        Some(lag_ms) if lag_ms > delay_ms.saturating_add(LAG_MAX_MS) => Lag::Behind,
        Some(_) if delay_ms > 0 => Lag::Delayed,
        Some(_) => Lag::Current,
        None => return Err(Failure::UnknownShape("members.optimeDate")),
    };
    Ok(Member {
        host: entry.opt_text("name").ok_or(Failure::UnknownShape("members.name"))?.into(),
        pod: None,
        state,
        lag,
        votes: setting("votes").is_none_or(|votes| votes > 0.0),
        electable: setting("priority").is_none_or(|priority| priority > 0.0),
        auth_failed: entry["authenticated"] == false,
    })
}

/// States 6 and 8 share one `stateStr`, so only the number is read.
fn state(code: &Value) -> Option<State> {
    Some(match whole(code)? {
        0 => State::Starting,
        1 => State::Primary,
        2 => State::Secondary,
        3 => State::Recovering,
        5 => State::Syncing,
        6 | 8 => State::Down,
        7 => State::Arbiter,
        9 => State::RollingBack,
        10 => State::Removed,
        _ => return None,
    })
}

fn succeeded(reply: &Value) -> Result<(), Failure> {
    match (whole(reply.at("ok")), whole(reply.at("code"))) {
        (Some(1), _) => Ok(()),
        (_, Some(code)) => Err(Failure::from_code(code)),
        _ => Err(Failure::UnknownShape("ok")),
    }
}

fn count(reply: &Value, field: &'static str) -> Result<u32, Failure> {
    let count = whole(reply.at(field)).and_then(|count| u32::try_from(count).ok());
    count.filter(|count| *count > 0).ok_or(Failure::UnknownShape(field))
}

/// Canonical extended JSON wraps every number; the relaxed form wraps almost none.
fn unwrapped(value: &Value) -> &Value {
    ["$numberInt", "$numberLong", "$numberDouble"].iter().find_map(|key| value.get(key)).unwrap_or(value)
}

fn number(value: &Value) -> Option<f64> {
    let value = unwrapped(value);
    value.as_f64().or_else(|| value.as_str()?.parse().ok())
}

fn whole(value: &Value) -> Option<i64> {
    integer(unwrapped(value)).or_else(|| integer(&number(value)?.into()))
}

fn date_ms(value: &Value) -> Option<i64> {
    let value = value.get("$date").unwrap_or(value);
    whole(value).or_else(|| Some(value.as_str()?.parse::<jiff::Timestamp>().ok()?.as_millisecond()))
}
