//! Answers as fdbcli does, with the exit codes that say nothing of what happened.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::net::{IpAddr, SocketAddr};

use super::database::{Database, names};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Reply {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Reply {
    fn say(&mut self, line: impl std::fmt::Display) {
        let _ = writeln!(self.stdout, "{line}");
    }

    fn warn(&mut self, line: impl std::fmt::Display) {
        let _ = writeln!(self.stderr, "{line}");
    }

    fn fail(&mut self, line: impl std::fmt::Display) {
        self.warn(line);
        self.code = 1;
    }

    /// The model cannot wait, so whatever would block times out at once.
    fn time_out(&mut self) {
        self.warn("WARNING: Long delay (Ctrl-C to interrupt)");
        self.fail("Specified timeout reached -- exiting...");
    }
}

impl Database {
    /// Runs the argument of `--exec`.
    pub fn fdbcli(&mut self, script: &str) -> Reply {
        if !script.starts_with("status") {
            self.commands.push(script.to_owned());
        }
        self.run(script)
    }

    pub(super) fn run(&mut self, script: &str) -> Reply {
        let mut reply = Reply::default();
        let mut killable = BTreeSet::new();
        for command in script.split(';') {
            match command.split_whitespace().collect::<Vec<_>>().as_slice() {
                ["status", "json"] => self.print_status(&mut reply),
                ["sleep", _] => {}
                [_, ..] if !self.is_available() => reply.time_out(),
                ["exclude", "no_wait", entries @ ..] => self.exclude(entries, false, &mut reply),
                ["exclude", entries @ ..] => self.exclude(entries, true, &mut reply),
                ["include", entries @ ..] => self.include(entries, &mut reply),
                ["coordinators", addresses @ ..] => self.change_coordinators(addresses, &mut reply),
                ["option", "on", _] => reply.say("Option enabled for all transactions"),
                ["get", key] => match &self.lock {
                    Some(value) => reply.say(format_args!("`{key}' is `{value}'")),
                    None => reply.say(format_args!("`{key}': not found")),
                },
                ["kill"] => killable = self.servers.values().map(|server| server.address.clone()).collect(),
                ["kill", addresses @ ..] => self.kill(addresses, &killable, &mut reply),
                _ => reply.fail(format_args!("ERROR: Unknown command `{}'. Try `help'?", command.trim())),
            }
            if reply.code != 0 {
                break;
            }
        }
        reply
    }

    fn print_status(&self, reply: &mut Reply) {
        if !self.is_available() {
            reply.warn("WARNING: Long delay (Ctrl-C to interrupt)");
            reply.say("\nThe database is unavailable; type `status' for more information.\n");
        }
        reply.say(self.status_json());
    }

    fn exclude(&mut self, entries: &[&str], wait: bool, reply: &mut Reply) {
        if let Some(bad) = entries.iter().find(|entry| !is_entry(entry)) {
            return reply.warn(format_args!(
                "ERROR: '{bad}' is neither a valid network endpoint address nor a locality"
            ));
        }
        self.exclusions.extend(entries.iter().map(|entry| (*entry).to_owned()));
        let named = |entry: &str| self.servers.values().find(|server| names(entry, server));
        if wait {
            reply.say("Waiting for state to be removed from all excluded servers. This may take a while.");
            let is_assigned = |entry: &&str| self.assigned().any(|(_, server)| names(entry, server));
            let has_data = |entry: &&str| named(entry).is_some_and(|server| self.has_data(server));
            if entries.iter().any(|entry| is_assigned(entry) || has_data(entry)) {
                return reply.time_out();
            }
        }
        for entry in entries {
            match named(entry) {
                // Whatever its disk still holds.
                None if entry.starts_with("locality_") => reply.warn(format_args!(
                    "  {entry}  ---- WARNING: Currently no servers found with this locality match!"
                )),
                None => reply.warn(format_args!("  {entry}  ---- WARNING: Missing from cluster!")),
                Some(server) if self.has_data(server) => {
                    reply.warn(format_args!("  {}  ---- WARNING: Exclusion in progress!", server.address));
                }
                Some(server) => reply.say(format_args!("  {}  ---- Successfully excluded.", server.address)),
            }
            if let Some(server) = named(entry).filter(|server| self.coordinators.contains(&server.address)) {
                reply.warn(format_args!("WARNING: {} is a coordinator!", server.address));
            }
        }
    }

    fn include(&mut self, entries: &[&str], reply: &mut Reply) {
        match entries.iter().find(|entry| !is_entry(entry)) {
            Some(bad) => reply.fail(format_args!(
                "ERROR: '{bad}' is neither a valid network endpoint address nor a locality"
            )),
            None => self.exclusions.retain(|entry| !entries.contains(&entry.as_str())),
        }
    }

    fn change_coordinators(&mut self, addresses: &[&str], reply: &mut Reply) {
        let distinct: BTreeSet<_> = addresses.iter().copied().collect();
        if let Some(bad) = addresses.iter().find(|address| address.parse::<SocketAddr>().is_err()) {
            reply.warn(format_args!("ERROR: '{bad}' is not a valid network endpoint address"));
        } else if distinct.len() < addresses.len() {
            reply.warn("ERROR: passed redundant coordinators");
        } else if addresses.iter().any(|address| self.at(address).is_none()) {
            reply.fail("ERROR: One of the specified coordinators is unreachable");
        } else if distinct == self.coordinators.iter().map(String::as_str).collect() {
            reply.say("No change (existing configuration satisfies request)");
        } else {
            self.set_coordinators(addresses.iter().map(|address| (*address).to_owned()).collect());
            reply.say("Coordination state changed");
        }
    }

    fn kill(&mut self, addresses: &[&str], killable: &BTreeSet<String>, reply: &mut Reply) {
        if let Some(unknown) = addresses.iter().find(|address| !killable.contains(**address)) {
            return reply.fail(format_args!("ERROR: process `{unknown}' not recognized."));
        }
        let groups: Vec<_> =
            addresses.iter().filter_map(|it| self.at(it)).map(|server| server.group.clone()).collect();
        for group in &groups {
            self.restart(group);
        }
        reply.say(format_args!("Attempted to kill {} processes", addresses.len()));
    }
}

fn is_entry(entry: &str) -> bool {
    entry.starts_with("locality_") || entry.parse::<SocketAddr>().is_ok() || entry.parse::<IpAddr>().is_ok()
}
