//! A reply that was saved to a file, taken as the reading of its set.

use salve_proto::wire::Object;
use salve_proto::wire::mongodb::{Answer, Database, Reading};
use salve_proto::{Name, Timestamp};
use serde_json::Value;

use super::failure::Failure;
use super::reading::{self, MemberPod, Polled};
use super::reply::{self, Hello, Report};
use crate::input::document::Document;
use crate::json::Json;

/// `name` is a database's, or `<database>-<set>` for a reply that does not name its set.
pub(crate) fn saved_status(
    namespace: &str,
    name: &str,
    reply: &Value,
    documents: &[Document],
    _: Timestamp,
) -> Result<Option<Vec<Object>>, String> {
    let objects = || documents.iter().map(|document| &document.value);
    let pods = || objects().filter(|object| object.text("kind") == "Pod");
    let mut databases =
        objects().filter_map(super::policy::database).filter(|database| database.id.namespace == namespace);
    let named = databases.find_map(|database| {
        let mut sets = reading::pods_by_set(&database, pods());
        let is_whole = database.id.name == name;
        sets.retain(|set, _| is_whole || format!("{}-{set}", database.id.name) == name);
        (is_whole || !sets.is_empty()).then_some((database, sets))
    });
    let Some((database, mut sets)) = named else {
        let is_mongodb = reply.get("ok").is_some() || reply.get("members").is_some();
        let unknown = format!("the files hold no PerconaServerMongoDB or DatabasePolicy {namespace}/{name}");
        return if is_mongodb { Err(unknown) } else { Ok(None) };
    };
    let report = read(reply);
    if let Ok(Report { set, .. }) = &report {
        if sets.contains_key(set) {
            sets.retain(|name, _| name == set);
        } else if sets.len() != 1 {
            return Err(format!(
                "the reply is from the replica set {set}, which {namespace}/{name} does not have"
            ));
        }
    }
    Ok(Some(sets.into_iter().map(|(set, pods)| reading_of(&database, &set, pods, &report).into()).collect()))
}

fn read(reply: &Value) -> Result<Report, Failure> {
    match reply::hello(reply) {
        Ok(Hello::WithoutConfig) => Err(Failure::NotInitiated),
        _ => reply::report(reply, None),
    }
}

/// The one reply speaks for every pod of the set.
fn reading_of(
    database: &Database,
    set: &Name,
    pods: Vec<MemberPod>,
    report: &Result<Report, Failure>,
) -> Reading {
    let answer = if *report == Err(Failure::NotInitiated) { Answer::Unconfigured } else { Answer::Member };
    let pods = if pods.is_empty() { declared_pods(database, set) } else { pods };
    let heard: Vec<_> =
        pods.into_iter().map(|pod| Polled { pod, answer, host: None, report: report.clone() }).collect();
    let status = report.as_ref().map(|report| reading::placed(report, &heard)).map_err(Failure::to_string);
    // Any other error, such as a refused login, says nothing of whether the pods have joined.
    let is_telling = matches!(report, Ok(_) | Err(Failure::NotInitiated));
    Reading { status, ..reading::assemble(database, set, if is_telling { &heard } else { &[] }) }
}

/// The names that the operator gives, for files that hold the database without its pods.
fn declared_pods(database: &Database, set: &Name) -> Vec<MemberPod> {
    let count =
        database.sets.iter().find(|declared| declared.name == *set).map_or(0, |declared| declared.pods);
    let pod = |index| MemberPod {
        name: format!("{}-{set}-{index}", database.id.name).into(),
        ..MemberPod::default()
    };
    (0..count.min(reply::MEMBERS_MAX as u32)).map(pod).collect()
}
