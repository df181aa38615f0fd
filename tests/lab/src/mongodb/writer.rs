//! An application that writes with majority concern and remembers what was acknowledged.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use mongodb::bson::{Document, doc};
use mongodb::options::{ClientOptions, WriteConcern};
use mongodb::{Client, Collection};

use super::ReplicaSet;
use crate::{Model, block_on, wait_for, wait_until};

pub struct Writer {
    collection: Collection<Document>,
    acknowledged: Arc<Mutex<BTreeSet<i64>>>,
    model: Model,
}

impl Writer {
    pub fn start(set: &ReplicaSet) -> Self {
        Self::with_options(set.application_options())
    }

    pub(super) fn with_options(options: ClientOptions) -> Self {
        let client = block_on(async { Client::with_options(options) }).expect("a client");
        let collection = client.database("shop").collection("orders");
        let acknowledged = Arc::new(Mutex::new(BTreeSet::new()));
        let (orders, record, mut id) = (collection.clone(), acknowledged.clone(), 0_i64);
        let model = Model::run(move || {
            id += 1;
            let mut majority = WriteConcern::majority();
            majority.w_timeout = Some(Duration::from_secs(5));
            if block_on(async { orders.insert_one(doc! {"_id": id}).write_concern(majority).await }).is_ok() {
                record.lock().expect("the record").insert(id);
            }
        });
        let writer = Self { collection, acknowledged, model };
        writer.wait_for_progress();
        writer
    }

    /// Waits until the set has acknowledged several more writes.
    pub fn wait_for_progress(&self) {
        let count = || self.acknowledged.lock().expect("the record").len();
        let goal = count() + 5;
        wait_until("majority writes are acknowledged", || count() >= goal);
    }

    /// Stops writing, and returns the acknowledged writes that the set no longer has.
    pub fn lost_writes(self) -> Vec<i64> {
        drop(self.model);
        let stored = wait_for("the stored orders", || {
            block_on(async { self.collection.distinct("_id", doc! {}).await }).ok()
        });
        let stored: BTreeSet<i64> = stored.iter().filter_map(|id| id.as_i64()).collect();
        self.acknowledged.lock().expect("the record").difference(&stored).copied().collect()
    }
}
