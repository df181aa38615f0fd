//! A saved database status, and FoundationDB's `status json` with its command lines.

use salve_adapters::{fdb, input};
use salve_proto::wire::codec;
use salve_proto::wire::fdb::Status;

pub fn check(bytes: &[u8]) {
    let Ok(reply) = input::parse_status("fuzz", bytes) else { return };
    if let Ok(status) = fdb::status(&reply, Default::default()) {
        assert!(status.available || status.full_tolerance().is_err());
        assert_eq!(codec::decode::<Status>(&codec::encode(&status).unwrap()).unwrap(), status);
    }
}
