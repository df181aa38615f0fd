//! The lock that the operators of one database share, in the database itself.

use bstr::ByteVec;
use salve_proto::Timestamp;
use serde_json::Value;

use super::script::{Answer, Reply, Script};
use crate::json::Json;

const DEFAULT_PREFIX: &[u8] = b"\xff\x02/org.foundationdb.kubernetes-operator";

#[derive(Debug, PartialEq, Eq)]
pub struct Lock {
    /// The `processGroupIDPrefix` of the cluster object whose operator took it.
    pub owner: String,
    pub until: Timestamp,
}

impl Lock {
    /// How to read the lock, if this cluster object's operator takes one.
    pub fn query(cluster: &Value) -> Option<Script> {
        let spec = cluster.at("spec");
        let is_shared = spec.int("faultDomain.zoneCount") > Some(1)
            || spec.items("databaseConfiguration.regions").len() > 1
            || spec.text("databaseConfiguration.redundancy_mode") == "three_data_hall";
        let is_used = spec.at("lockOptions.disableLocks").as_bool().map_or(is_shared, |disabled| !disabled);
        let prefix = spec.opt_text("lockOptions.lockKeyPrefix").map_or(DEFAULT_PREFIX, str::as_bytes);
        is_used.then(|| Script::get(&[prefix, b"/global"].concat()))
    }

    /// `None` means that nobody has taken it. One that has expired is still there.
    pub fn of(reply: &Reply) -> Result<Option<Self>, String> {
        match reply.answer() {
            Answer::Accepted => {}
            Answer::Rejected(error) => return Err(format!("fdbcli: {error}")),
            Answer::TimedOut => return Err("fdbcli timed out".to_owned()),
        }
        let line = reply.stdout.lines().find(|line| line.starts_with('`')).unwrap_or_default();
        if line.ends_with("/global': not found") {
            return Ok(None);
        }
        let printed = line.split_once("/global' is `").and_then(|(_, value)| value.strip_suffix('\''));
        let value = Vec::unescape_bytes(printed.ok_or("fdbcli printed no value")?);
        let (owner, _since, until): (String, i64, i64) = foundationdb_tuple::unpack(&value)
            .map_err(|_| "its value is not an owner with two times".to_owned())?;
        Ok(Some(Self { owner, until: Timestamp::from_seconds(until) }))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const KEY: &str = r"`\xff\x02/org.foundationdb.kubernetes-operator/global'";

    fn read(line: &str) -> Result<Option<Lock>, String> {
        let stdout = format!(">>> option on READ_SYSTEM_KEYS\nOption enabled for all transactions\n{line}\n");
        Lock::of(&Reply { succeeded: true, stdout, stderr: String::new() })
    }

    #[test]
    fn only_operators_that_share_a_database_take_the_lock() {
        let is_used = |spec| Lock::query(&json!({"spec": spec})).is_some();
        assert!(!is_used(json!({"faultDomain": {"zoneCount": 1}})));
        assert!(is_used(json!({"faultDomain": {"zoneCount": 3}})));
        assert!(is_used(json!({"databaseConfiguration": {"regions": [{}, {}]}})));
        assert!(is_used(json!({"databaseConfiguration": {"redundancy_mode": "three_data_hall"}})));
        assert!(is_used(json!({"lockOptions": {"disableLocks": false}})));
        assert!(!is_used(json!({"faultDomain": {"zoneCount": 3}, "lockOptions": {"disableLocks": true}})));
    }

    #[test]
    fn a_prefix_cannot_add_a_command() {
        let options = json!({"disableLocks": false, "lockKeyPrefix": "a; clear \"b"});
        let script = Lock::query(&json!({"spec": {"lockOptions": options}})).unwrap();
        assert_eq!(script.as_str(), r"option on READ_SYSTEM_KEYS; get a\x3b\x20clear\x20\x22b/global");
    }

    #[test]
    fn the_holder_and_the_end_are_read_from_what_fdbcli_prints() {
        let lock = read(&format!(r"{KEY} is `\x02dc1\x00\x18k\x0e\x9a\x00\x18k\x0e\\''"));
        assert_eq!(lock, Ok(Some(Lock { owner: "dc1".into(), until: Timestamp::from_seconds(0x6b0e_5c27) })));
        assert_eq!(read(&format!("{KEY}: not found")), Ok(None));
    }

    #[test]
    fn what_cannot_be_read_is_not_a_free_lock() {
        for line in [String::new(), format!("{KEY} is `text'"), "ERROR: Database is locked (1038)".into()] {
            assert!(read(&line).is_err(), "{line}");
        }
    }
}
