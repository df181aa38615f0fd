//! Compares what `-h` says, apart from its wording.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use super::{frozen, frozen_path};
use crate::support::salve;

/// Each flag by its long name, and each positional argument by its number, with its line of help.
fn arguments(help: &str) -> BTreeMap<String, String> {
    let mut entries: Vec<String> = Vec::new();
    for line in help.lines().filter(|line| line.starts_with("  ")) {
        let text = line.trim_start();
        let is_wrapped = line.len() - text.len() > "  -h, ".len();
        match entries.last_mut() {
            Some(entry) if is_wrapped => *entry += &format!(" {text}"),
            _ => entries.push(format!("{text}  ")),
        }
    }
    let (mut found, mut positions) = (BTreeMap::new(), 1..);
    for entry in entries.into_iter().filter(|entry| entry.starts_with(['-', '<', '['])) {
        let name = match spelling(&entry).find(|word| word.starts_with("--")) {
            Some(flag) => flag.to_owned(),
            None => format!("argument {}", positions.next().unwrap()),
        };
        found.insert(name, entry);
    }
    found
}

/// Such as `-f`, `--file` and `<FILE>...`.
fn spelling(entry: &str) -> impl Iterator<Item = &str> {
    entry.split("  ").next().unwrap().split([' ', ',']).filter(|word| !word.is_empty())
}

/// What a script may rely on.
fn promises(help: &str) -> BTreeSet<String> {
    let mut promises = BTreeSet::new();
    for (name, entry) in arguments(help) {
        let words: Vec<_> = spelling(&entry).collect();
        let takes_value = words.iter().any(|word| !word.starts_with('-'));
        promises.insert(format!("{name} takes {} value", if takes_value { "a" } else { "no" }));
        for word in words {
            if word.starts_with('-') {
                promises.insert(format!("{name} is spelt {word}"));
            } else if word.ends_with("...") {
                promises.insert(format!("{name} takes several values"));
            }
        }
        let entry = entry.split_whitespace().collect::<Vec<_>>().join(" ");
        for label in ["default", "env", "possible values"] {
            let Some((_, rest)) = entry.split_once(&format!("[{label}: ")) else { continue };
            let note = rest.split([']', '=']).next().unwrap();
            // A default of several words is a description.
            if label != "default" || !note.contains(' ') {
                promises.extend(note.split(", ").map(|value| format!("{name} has {label} {value}")));
            }
        }
    }
    promises
}

/// The flags outside brackets in the usage line, and how many positional arguments or choices it demands.
fn demands(help: &str) -> (BTreeSet<&str>, usize) {
    let usage = help.lines().find(|line| line.starts_with("Usage:")).unwrap();
    let words: Vec<_> = usage.split(' ').collect();
    let is_positional = |pair: &&[&str]| pair[1].starts_with('<') && !pair[0].contains("--");
    (
        words.iter().copied().filter(|word| word.starts_with("--")).collect(),
        words.windows(2).filter(is_positional).count(),
    )
}

#[test]
fn every_command_keeps_its_flags_and_demands_no_more() {
    for file in fs::read_dir(frozen_path("help")).unwrap() {
        let file = file.unwrap().file_name().into_string().unwrap();
        let words: Vec<_> = file.trim_end_matches(".txt").split('.').skip(1).chain(["-h"]).collect();
        let (old, new) = (frozen(&format!("help/{file}")), salve(&words).success().stdout);
        let lost = &promises(&old) - &promises(&new);
        assert!(lost.is_empty(), "{words:?} no longer promises {lost:#?}");
        let (old, new) = (demands(&old), demands(&new));
        assert!(new.0.is_subset(&old.0) && new.1 <= old.1, "{words:?} demanded {old:?}, and now {new:?}");
    }
}

#[test]
fn a_changed_flag_is_noticed() {
    let old = frozen("help/salve.request.txt");
    let lost = |from, to| Vec::from_iter(&promises(&old) - &promises(&old.replace(from, to)));
    assert_eq!(lost("in-flight, ", ""), ["--override has possible values in-flight"]);
    assert_eq!(lost("SALVE_TOKEN", "SALVE_SECRET"), ["--token has env SALVE_TOKEN"]);
    assert_eq!(lost("15m", "5m"), ["--for has default 15m"]);
    assert_eq!(lost("-o, ", "    "), ["--output is spelt -o"]);
    assert_eq!(
        lost("--for ", "--while "),
        ["--for has default 15m", "--for is spelt --for", "--for takes a value"]
    );
    assert_eq!(demands(&old), (["--reason"].into(), 1));
}
