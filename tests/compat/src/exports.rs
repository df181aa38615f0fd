use salve_planner::{History, verify};

use crate::corpus::Export;
use crate::replay::assert_reproduced;

#[test]
fn every_export_verifies_and_replays() {
    for export in Export::all() {
        let (name, bytes) = (&export.name, export.bytes());
        let verified = verify(&bytes[..], None).unwrap_or_else(|error| panic!("{name}: {error}"));
        let history = History::from_export(&bytes[..]).unwrap_or_else(|error| panic!("{name}: {error}"));
        assert_eq!(history.head(), verified.head, "{name}");
        assert_eq!(assert_reproduced(name, &history), verified.records, "{name}");
    }
}
