//! Bytes from the bus or the journal: what is accepted must encode to something that decodes the same.

use salve_proto::wire::{CommandResult, EventBatch, Order, Record, codec};

macro_rules! round_trip {
    ($bytes:expr, $($message:ty),+) => {$(
        if let Ok(message) = codec::decode::<$message>($bytes) {
            assert_eq!(codec::decode::<$message>(&codec::encode(&message).unwrap()).unwrap(), message);
        }
    )+};
}

pub fn check(bytes: &[u8]) {
    round_trip!(bytes, EventBatch, CommandResult, Order, Record);
}
