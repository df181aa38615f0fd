use salve_planner::{History, ReplayOptions, import, verify};
use salve_proto::Span;
use salve_proto::wire::{Amount, Body, Kind, Meta, Object, Selector, pods};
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
        let mut again = Vec::new();
        history.export(&mut again).unwrap();
        // Release 0.1.0 verifies no other rendering, and a rollback needs it to.
        let lines =
            |bytes: &[u8]| String::from_utf8_lossy(bytes).lines().map(str::to_owned).collect::<Vec<_>>();
        for (new, old) in lines(&again).iter().zip(lines(&bytes)) {
            assert_eq!(*new, old, "{name}");
        }
    }
}

#[test]
fn a_backtest_does_not_blame_a_policy_for_a_change_of_rules() {
    let export =
        Export::all().into_iter().find(|export| export.name.contains("a-dead-node-s-drain")).unwrap();
    let idle = pods::Policy {
        selector: Selector::default(),
        max_unhealthy: Amount::Count(1),
        timeout: Span::minutes(5),
        mode: None,
    };
    let policy = Object {
        meta: Meta::new(Kind::WorkloadPolicy, "empty", "idle"),
        body: Body::Pods(Box::new(pods::Object::Policy(idle))),
    };
    let history = History::from_export(&export.bytes()[..]).unwrap();
    let backtest = history.backtest(&ReplayOptions::default(), vec![policy], &mut |_, _| ()).unwrap();
    assert_eq!(backtest.changes, []);
    assert!(backtest.by_other_rules > 0);
}
