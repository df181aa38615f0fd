use salve_planner::{History, import, verify};
use tempfile::TempDir;

use crate::corpus::Export;
use crate::replay::assert_reproduced;

#[test]
fn every_export_verifies_imports_and_replays() {
    for export in Export::all() {
        let (name, bytes, folder) = (&export.name, export.bytes(), TempDir::new().unwrap());
        let verified = verify(&bytes[..], None).unwrap_or_else(|error| panic!("{name}: {error}"));
        assert_eq!(verified.first_seq > 1, name.contains("-trimmed"), "{name}");
        import(&bytes[..], folder.path()).unwrap_or_else(|error| panic!("{name}: {error}"));
        let history = History::open(folder.path()).unwrap_or_else(|error| panic!("{name}: {error}"));
        assert_eq!(history.head(), verified.head, "{name}");
        assert_eq!(assert_reproduced(name, &history), verified.records, "{name}");
    }
}
