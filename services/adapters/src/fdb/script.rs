//! What Salve says to fdbcli, and what the answers mean.

use std::net::{IpAddr, SocketAddr};

use salve_proto::wire::fdb::{Exclusion, Status};
use salve_proto::{Name, Timestamp};

/// An argument of `--exec`. Names come from clusters, so each is checked to be one word of the expected
/// form: none can add a command, or be `FORCE`, `failed` or `all`.
#[derive(Debug, PartialEq, Eq)]
pub struct Script(String);

impl Script {
    pub fn status() -> Self {
        Self("status json".to_owned())
    }

    pub fn start_exclude(entries: &[Name]) -> Result<Self, String> {
        Ok(Self(format!("exclude no_wait {}", words(entries, is_exclusion)?)))
    }

    pub fn blocking_exclude(entries: &[Name]) -> Result<Self, String> {
        Ok(Self(format!("exclude {}", words(entries, is_exclusion)?)))
    }

    pub fn include(entries: &[Name]) -> Result<Self, String> {
        Ok(Self(format!("include {}", words(entries, is_exclusion)?)))
    }

    pub fn coordinators(addresses: &[Name]) -> Result<Self, String> {
        Ok(Self(format!("coordinators {}", words(addresses, is_coordinator)?)))
    }

    /// The bare `kill` fills fdbcli's list of processes, and the sleep lets the requests leave.
    pub fn kill(endpoints: &[Name]) -> Result<Self, String> {
        Ok(Self(format!("kill; kill {}; sleep 5", words(endpoints, |it| it.parse::<SocketAddr>().is_ok())?)))
    }

    /// Reads any key. Each byte that could end the word is written as an escape.
    pub(super) fn get(key: &[u8]) -> Self {
        let escape = |byte: &u8| match byte.is_ascii_alphanumeric() || b"-./".contains(byte) {
            true => char::from(*byte).to_string(),
            false => format!("\\x{byte:02x}"),
        };
        Self(format!("option on READ_SYSTEM_KEYS; get {}", key.iter().map(escape).collect::<String>()))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

fn words(words: &[Name], is_valid: fn(&str) -> bool) -> Result<String, String> {
    match words.iter().find(|word| !is_valid(word)) {
        Some(word) => Err(format!("{word:?} cannot be passed to fdbcli")),
        None if words.is_empty() => Err("there is nothing to pass to fdbcli".to_owned()),
        None => Ok(words.join(" ")),
    }
}

fn is_plain(word: &str) -> bool {
    !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte))
}

fn is_exclusion(entry: &str) -> bool {
    entry.strip_prefix(Exclusion::LOCALITY).is_some_and(is_plain)
        || entry.parse::<SocketAddr>().is_ok()
        || entry.parse::<IpAddr>().is_ok()
}

fn is_coordinator(address: &str) -> bool {
    let address = address.strip_suffix(":tls").unwrap_or(address);
    let is_named = |(host, port): (&str, &str)| is_plain(host) && port.parse::<u16>().is_ok();
    address.parse::<SocketAddr>().is_ok() || address.split_once(':').is_some_and(is_named)
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Reply {
    /// It exited with 0, which it also does after many errors.
    pub succeeded: bool,
    pub stdout: String,
    pub stderr: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Answer {
    /// It reported no error. Only status can say whether the change is there.
    Accepted,
    Rejected(String),
    /// The change may have committed.
    TimedOut,
}

impl Reply {
    pub fn answer(&self) -> Answer {
        let lines =
            || self.stderr.lines().chain(self.stdout.lines()).map(str::trim).filter(|line| !line.is_empty());
        let excerpt = |line: &str| line.chars().take(200).collect();
        match lines().find(|line| line.starts_with("ERROR")) {
            _ if self.stderr.contains("Specified timeout reached") => Answer::TimedOut,
            Some(error) => Answer::Rejected(excerpt(error)),
            None if self.succeeded => Answer::Accepted,
            None => Answer::Rejected(excerpt(lines().next().unwrap_or("it failed and printed nothing"))),
        }
    }

    /// A client that cannot speak to the coordinators reports them as unreachable.
    fn unless_incompatible(&self, status: Status) -> Result<Status, String> {
        if !status.available && self.stderr.contains("incompatible with this version of fdbcli") {
            return Err("fdbcli is of another version than the database's processes".to_owned());
        }
        Ok(status)
    }

    /// A timeout says as much about the database as a status that calls it unavailable.
    pub fn status(&self, at: Timestamp) -> Result<Status, String> {
        let json = self.stdout.find('{').map(|start| &self.stdout[start..]);
        let document = json.and_then(|json| serde_json::Deserializer::from_str(json).into_iter().next());
        match (document, self.answer()) {
            (Some(Ok(document)), _) => self.unless_incompatible(super::status::status(&document, at)?),
            (_, Answer::TimedOut) => {
                Ok(Status { messages: vec![Status::TIMED_OUT.into()], ..Status::default() })
            }
            (_, Answer::Rejected(error)) => Err(format!("fdbcli: {error}")),
            (Some(Err(_)), Answer::Accepted) => Err("fdbcli's status is not valid JSON".to_owned()),
            (None, Answer::Accepted) => Err("fdbcli printed no status".to_owned()),
        }
    }
}
