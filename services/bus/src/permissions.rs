//! Writes the `authorization` block of a NATS server, from the same names that the bus uses.

use std::collections::BTreeMap;

use crate::BusError;
use crate::names::{self, Down, Fleet, QUESTIONS, Up};
use crate::nats::{EVENTS, FEED, STREAMS};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Login {
    /// The server reads each password from its variable `SALVE_NATS_PASSWORD_<USER>`.
    Password,
    /// For `verify_and_map`: a client's certificate has its user as a DNS name.
    Certificate,
}

struct User {
    name: String,
    publish: Vec<String>,
    subscribe: Vec<String>,
}

/// Users for the planners, for subscribers, and for the agent of each cluster.
pub fn permissions(fleet: &str, clusters: &[String], login: Login) -> Result<String, BusError> {
    let fleet = Fleet(names::checked(fleet)?);
    let mut users = vec![planner(&fleet), subscriber(&fleet)];
    for cluster in clusters {
        users.push(agent(&fleet, &names::checked(cluster)?));
    }
    let mut variables = BTreeMap::new();
    let mut text = String::from("authorization {\n  users: [\n");
    for User { name, publish, mut subscribe } in users {
        let variable = format!("SALVE_NATS_PASSWORD_{}", name.to_uppercase().replace('-', "_"));
        if let Some(other) = variables.insert(variable.clone(), name.clone()) {
            return Err(BusError::Setup(format!("{other} and {name} are too alike to have a login each")));
        }
        subscribe.push(format!("{}.>", names::inbox(&name)));
        text += &format!("    {{\n      user: {name:?}\n");
        if login == Login::Password {
            text += &format!("      password: ${variable}\n");
        }
        let (publish, subscribe) = (allow("publish", &publish), allow("subscribe", &subscribe));
        text += &format!("      permissions: {{\n{publish}{subscribe}      }}\n    }}\n");
    }
    Ok(text + "  ]\n}\n")
}

fn allow(verb: &str, subjects: &[String]) -> String {
    let lines: String = subjects.iter().map(|subject| format!("          {subject:?}\n")).collect();
    format!("        {verb}: {{ allow: [\n{lines}        ] }}\n")
}

fn planner(fleet: &Fleet) -> User {
    let mut publish = vec![format!("salve.{}.>", fleet.0)];
    for stream in STREAMS.map(|kind| fleet.stream(kind)) {
        publish.extend([format!("$JS.API.STREAM.*.{stream}"), format!("$JS.API.STREAM.MSG.GET.{stream}")]);
    }
    publish.extend(consuming(&fleet.stream(EVENTS)));
    User { name: names::PLANNER.into(), publish, subscribe: vec![format!("salve.{}.>", fleet.0)] }
}

fn subscriber(fleet: &Fleet) -> User {
    let stream = fleet.stream(FEED);
    let mut publish = consuming(&stream);
    publish.extend([
        format!("$JS.API.STREAM.INFO.{stream}"),
        format!("$JS.API.CONSUMER.DURABLE.CREATE.{stream}.*"),
    ]);
    User { name: names::SUBSCRIBER.into(), publish, subscribe: fleet.feed_subjects() }
}

fn agent(fleet: &Fleet, cluster: &str) -> User {
    User {
        name: names::agent(cluster),
        publish: Up::ALL
            .map(Up::token)
            .into_iter()
            .chain([QUESTIONS])
            .map(|kind| fleet.subject(kind, cluster))
            .collect(),
        subscribe: Down::ALL.map(|kind| fleet.subject(kind.token(), cluster)).into(),
    }
}

/// What it takes to create consumers on a stream and read from them.
fn consuming(stream: &str) -> Vec<String> {
    let api = [
        ("CREATE", ""),
        ("CREATE", ".>"),
        ("NAMES", ""),
        ("INFO", ".*"),
        ("DELETE", ".*"),
        ("MSG.NEXT", ".*"),
    ];
    let api = api.map(|(call, rest)| format!("$JS.API.CONSUMER.{call}.{stream}{rest}"));
    // Newer servers can put a domain and an account before the stream's name.
    let replies = ["ACK", "ACK.*.*", "FC", "FC.*.*"].map(|prefix| format!("$JS.{prefix}.{stream}.>"));
    api.into_iter().chain(replies).collect()
}
