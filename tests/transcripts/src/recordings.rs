//! What real fdbcli printed for `status json`. `fixtures/fdb-recordings.md` says how it was captured.

use std::fs::File;
use std::io::{self, BufReader};
use std::path::Path;
use std::sync::LazyLock;

use anyhow::{Context, Result, anyhow};
use flate2::bufread::GzDecoder;
use salve_adapters::fdb::Reply;
use serde_json::{Deserializer, Value};

/// Each reply with its name, such as `7.1-zone-down/02`.
fn all() -> Result<&'static [(String, Reply)]> {
    static REPLIES: LazyLock<Result<Vec<(String, Reply)>>> = LazyLock::new(read);
    REPLIES.as_deref().map_err(|error| anyhow!("cannot read the recordings: {error:#}"))
}

pub fn reply(name: &str) -> Result<&'static Reply> {
    let found = all()?.iter().find(|(own, _)| own == name);
    found.map(|(_, reply)| reply).with_context(|| format!("no recorded reply is named {name}"))
}

fn read() -> Result<Vec<(String, Reply)>> {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures/fdb-recordings.jsonl.gz");
    let text = io::read_to_string(GzDecoder::new(BufReader::new(File::open(path)?)))?;
    let mut replies = Vec::new();
    for line in Deserializer::from_str(&text).into_iter::<Value>() {
        let line = line?;
        let text =
            |field: &str| line[field].as_str().map(str::to_owned).with_context(|| format!("no {field}"));
        let reply = Reply { succeeded: line["exit"] == 0, stdout: text("stdout")?, stderr: text("stderr")? };
        replies.push((text("name")?, reply));
    }
    Ok(replies)
}

#[cfg(test)]
mod tests {
    use salve_proto::Timestamp;
    use salve_proto::wire::fdb::{Shortfall, Status};

    use super::*;

    const AT: Timestamp = Timestamp::from_seconds(1_800_000_000);

    fn status(name: &str) -> Status {
        reply(name).unwrap().status(AT).unwrap()
    }

    fn as_an_old_watcher_reads(status: Status) -> Status {
        Status { unhealthy_servers: None, ignores_storage_failures: None, distributor: None, ..status }
    }

    #[test]
    fn every_reply_is_a_status_unless_fdbcli_could_not_ask() {
        let unread = all().unwrap().iter().filter(|(_, reply)| reply.status(AT).is_err());
        assert_eq!(
            Vec::from_iter(unread.map(|(name, _)| name)),
            [
                "7.1-fdbcli-replies/failed-1",
                "7.3-client-of-another-version/01",
                "7.3-fdbcli-replies/failed-1"
            ]
        );
    }

    #[test]
    fn a_whole_database_is_at_full_tolerance_for_any_watcher_even_in_a_drain() {
        for name in [
            "7.1-healthy/01",
            "7.1-tls-dns-healthy/01",
            "7.3-healthy/01",
            "7.3-three-data-hall/01",
            "7.3-two-regions/01",
            "7.1-replace-live-storage/03",
        ] {
            assert_eq!(status(name).full_tolerance(), Ok(()), "{name}");
            let old = as_an_old_watcher_reads(status(name));
            assert_eq!((old.full_tolerance(), old.may_ignore_failures()), (Ok(()), false), "{name}");
        }
    }

    #[test]
    fn a_status_that_counts_dead_replicas_is_not_taken_for_whole() {
        let (hall_down, ignoring) =
            (status("7.3-three-data-hall/03"), status("7.1-storage-failures-ignored/02"));
        assert_eq!(hall_down.fully_replicated(), Err(Shortfall::UnhealthyServers(1)));
        assert!(matches!(
            as_an_old_watcher_reads(hall_down).fully_replicated(),
            Err(Shortfall::Unreported(_))
        ));
        assert!(matches!(ignoring.fully_replicated(), Err(Shortfall::Hidden(_))));
        assert!(as_an_old_watcher_reads(ignoring).may_ignore_failures());
        assert!(matches!(status("7.1-maintenance-zone/03").fully_replicated(), Err(Shortfall::Hidden(_))));
        let [before, after] =
            ["03", "05"].map(|it| status(&format!("7.1-two-nodes-lost/{it}")).distributor.unwrap());
        assert_ne!(before, after);
    }
}
