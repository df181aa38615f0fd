//! A saved database status, and FoundationDB's `status json` with its command lines.
#![no_main]

use salve_adapters::{fdb, input};
use salve_proto::wire::codec;
use salve_proto::wire::fdb::Status;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(reply) = input::parse_status("fuzz", bytes) else { return };
    if let Ok(status) = fdb::status(&reply, Default::default()) {
        assert!(status.available || status.full_tolerance().is_err());
        assert_eq!(codec::decode::<Status>(&codec::encode(&status).unwrap()).unwrap(), status);
    }
});
