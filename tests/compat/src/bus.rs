use salve_proto::wire::{CommandResult, EventBatch, Order, codec};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::json;

use crate::corpus::Message;
use crate::json::assert_kept;

fn assert_read<T: Serialize + DeserializeOwned>(kind: &str) {
    for (line, message) in (1..).zip(Message::all(kind)) {
        let what = format!("line {line} of {kind}");
        let read: T = codec::decode(&message.bytes).unwrap_or_else(|error| panic!("{what}: {error}"));
        assert_kept(&what, &message.json, &json!(read));
    }
}

#[test]
fn every_message_means_what_it_meant() {
    assert_read::<EventBatch>("events");
    assert_read::<CommandResult>("results");
    assert_read::<Order>("orders");
}
