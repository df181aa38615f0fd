//! Each `salve` command in a message runs as printed, and is safe to paste.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::process::{Command as Process, Stdio};

use clap::{ArgMatches, CommandFactory};
use salve_engine::Engine;
use salve_planner::Batch;
use salve_proto::wire::{Input, Output, Record};

use crate::cli::Command;

/// No slash, which no name of an object has. If a shell obeyed any of it, `canary` would say so.
const HOSTILE: &str = "-x $(canary) `canary`;canary 'q\" \\ *\n\u{1b}é-";

/// What stands between backticks and begins with `salve `.
fn commands_in(text: &str) -> impl Iterator<Item = &str> {
    text.match_indices("`salve ").filter_map(|(at, _)| text[at + 1..].split('`').next())
}

/// The arguments that `salve` gets when each line is pasted into bash.
fn pasted(commands: &[&str]) -> Vec<Vec<String>> {
    let script = tempfile::NamedTempFile::new().unwrap();
    let functions = r#"salve() { printf '%s\0' salve "$@"; printf '\1'; }; canary() { echo obeyed >&2; }"#;
    std::fs::write(&script, format!("{functions}\n{}\n", commands.join("\n"))).unwrap();
    let ran = Process::new("bash").arg(script.path()).stdin(Stdio::null()).output().unwrap();
    assert_eq!(String::from_utf8_lossy(&ran.stderr), "");
    let printed = String::from_utf8(ran.stdout).unwrap();
    let calls =
        printed.split_terminator('\u{1}').map(|call| call.split_terminator('\0').map(Into::into).collect());
    let calls: Vec<_> = calls.collect();
    assert_eq!(calls.len(), commands.len());
    calls
}

fn parsed(arguments: &[String]) -> ArgMatches {
    Command::command()
        .try_get_matches_from(arguments)
        .unwrap_or_else(|error| panic!("{arguments:?}: {error}"))
}

/// Decides every transcript again on renamed inputs, and shows each message and each advice to `visit`.
fn each_message(rename: impl Fn(String) -> String, mut visit: impl FnMut(&Engine, &str)) {
    for run in salve_transcripts::run_all().unwrap() {
        let mut engine = Engine::new(salve_planner::Recorded::id(&run.journal));
        for batch in run.journal.entries().iter().map(|entry| Batch::decode(entry).unwrap()) {
            let mut decided = Vec::new();
            for (seq, record) in batch.numbered() {
                let record = match record {
                    Record::Input(input) => Some(Record::Input(renamed(input, &rename))),
                    Record::Output(_) => engine.decide(seq, batch.at).map(Record::Output),
                };
                let Some(record) = record else { continue };
                engine.apply(seq, batch.at, &record);
                if let Record::Output(Output::Ruling(ruling)) = record {
                    visit(&engine, &ruling.message);
                    decided.push(ruling.subject);
                }
            }
            for subject in decided {
                visit(&engine, &engine.outlook(&subject, batch.at).1.advice);
            }
        }
    }
}

fn renamed(input: &Input, rename: impl Fn(String) -> String) -> Input {
    let json = serde_json::to_string(input).map(rename);
    json.and_then(|json| serde_json::from_str(&json)).unwrap_or_else(|_| input.clone())
}

/// Returns the subcommands that were seen, each with its targets.
fn check_messages(rename: impl Fn(String) -> String) -> BTreeMap<String, BTreeSet<String>> {
    let (mut known, mut seen) = (BTreeMap::<String, ArgMatches>::new(), BTreeMap::<_, BTreeSet<_>>::new());
    each_message(rename, |engine, message| {
        for command in commands_in(message) {
            let matches = known.entry(command.into()).or_insert_with(|| parsed(&pasted(&[command])[0]));
            let (name, flags) = matches.subcommand().unwrap();
            let value = |id| flags.try_get_one::<String>(id).ok().flatten().map(String::as_str);
            let targets = seen.entry(name.to_owned()).or_default();
            if let Some(target) = value("target") {
                let reserved = engine.find_reserved(target, value("cluster"));
                let found = engine.find(target, value("cluster"));
                let is_known =
                    found.len() == 1 || matches!(name, "release" | "explain") && reserved.len() == 1;
                assert!(is_known, "{command} finds {found:?}, in: {message}");
                targets.insert(target.to_owned());
            }
        }
    });
    seen
}

#[test]
fn the_commands_in_decisions_and_advice_parse_and_find_their_target() {
    let seen = check_messages(|json| json);
    for name in ["adopt", "approve", "deny", "explain", "forget", "maintain", "release", "request", "reset"] {
        assert!(seen.contains_key(name), "no transcript suggests {name}");
    }
}

#[test]
fn a_hostile_name_reaches_salve_as_it_is_and_runs_nothing() {
    let escaped = serde_json::to_string(HOSTILE).unwrap();
    let prefix = escaped.strip_suffix('"').unwrap();
    let seen = check_messages(|json| {
        let groups = ["workers-", "web-", "storage-"].into_iter();
        let json =
            groups.fold(json, |json, group| json.replace(&format!("\"{group}"), &format!("{prefix}{group}")));
        json.replace("\"lab\"", "\"-lab\"")
    });
    for name in ["approve", "explain", "release", "request", "reset"] {
        assert!(seen[name].iter().any(|target| target.contains(HOSTILE)), "{name}: {:?}", seen[name]);
    }
}

/// For the messages that no transcript reaches. Comments and tests are left out.
fn texts_under(folder: &Path, texts: &mut String) {
    for path in folder.read_dir().unwrap().map(|entry| entry.unwrap().path()) {
        if path.file_name().unwrap().to_string_lossy().contains("test") {
            continue;
        } else if path.is_dir() {
            texts_under(&path, texts);
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            let source = std::fs::read_to_string(path).unwrap();
            let code = source.split("#[cfg(test)]\nmod tests {").next().unwrap().lines().map(str::trim_start);
            for line in code.filter(|line| !line.starts_with("//")) {
                texts.push_str(line.strip_suffix('\\').unwrap_or(line));
            }
        }
    }
}

#[test]
fn every_command_in_the_source_has_the_arguments_that_it_needs() {
    let mut texts = String::new();
    texts_under(&Path::new(env!("CARGO_MANIFEST_DIR")).join(".."), &mut texts);
    let filled = Vec::from_iter(commands_in(&texts).map(|command| command.replace("{guard}", "budget")));
    assert!(filled.len() > 40, "{filled:?}");
    for arguments in pasted(&Vec::from_iter(filled.iter().map(String::as_str))) {
        parsed(&arguments);
    }
}
