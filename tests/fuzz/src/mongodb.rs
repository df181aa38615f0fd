//! MongoDB's replies, as extended JSON or as a shell prints them. One document stands for all three.

use salve_adapters::input;
use salve_adapters::mongodb::reply;
use salve_proto::wire::codec;
use salve_proto::wire::mongodb::Status;

pub fn check(bytes: &[u8]) {
    let Ok(document) = input::parse_status("fuzz", bytes) else { return };
    let _ = reply::hello(&document);
    for config in [None, Some(&document)] {
        let Ok(reply::Report { status, .. }) = reply::report(&document, config) else { continue };
        assert!(status.votes_needed > 0 && !status.members.is_empty());
        assert!(status.has_lost_majority() || status.reachable_voters() > 0);
        assert_eq!(codec::decode::<Status>(&codec::encode(&status).unwrap()).unwrap(), status);
    }
}
