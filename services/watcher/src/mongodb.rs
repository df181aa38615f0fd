//! Polls the members of each MongoDB database.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use salve_adapters::api::Api;
use salve_adapters::doctor::Note;
use salve_adapters::mongodb::{Client, database};
use salve_proto::Name;
use salve_proto::wire::mongodb::{self, Database, Reading};
use salve_proto::wire::{Body, Object};

use crate::poller::Poller;
use crate::seen::Seen;

#[derive(Default)]
pub(crate) struct Status {
    client: Client,
    /// The sets of the last round, whose readings must be withdrawn if the next fails.
    sets: Vec<Name>,
}

impl Poller for Status {
    type Source = Database;
    /// About as often as members hear from each other.
    fn interval(_: &Database) -> Duration {
        Duration::from_secs(3)
    }

    fn sources(seen: &Seen) -> BTreeMap<String, Database> {
        let databases =
            seen.of_kind("PerconaServerMongoDB").chain(seen.of_kind("DatabasePolicy")).filter_map(database);
        databases.map(|database| (database.id.reading_key("").to_string(), database)).collect()
    }

    async fn poll(&mut self, api: &Api, database: &Database) -> Vec<Object> {
        match self.client.read(api, database, None).await {
            Ok(readings) => {
                self.sets = readings.iter().map(|reading| reading.set.clone()).collect();
                readings.into_iter().map(Object::from).collect()
            }
            Err(error) => self.unreadable(database, &format!("its pods could not be listed: {error}")),
        }
    }

    fn unreadable(&self, database: &Database, cause: &str) -> Vec<Object> {
        let sets: BTreeSet<_> = database.sets.iter().map(|set| &set.name).chain(&self.sets).collect();
        let reading = |set: &Name| Reading {
            database: database.id.clone(),
            set: set.clone(),
            probes: Vec::new(),
            status: Err(cause.to_owned()),
        };
        sets.into_iter().map(reading).map(Object::from).collect()
    }

    fn note(object: &Object) -> Option<Note> {
        let Body::Mongodb(body) = &object.body else { return None };
        let mongodb::Object::Reading(reading) = body.as_ref() else { return None };
        Some(Note::error("database", object.meta.qualified_name(), reading.status.as_ref().err()?))
    }
}
