//! `RULES` rises whenever the same inputs give other decisions. `rules.txt` has a digest of the inputs and of the
//! decisions of every export in the corpus and of every transcript, under the present rules.

use std::collections::BTreeMap;
use std::path::Path;
use std::{env, fs};

use salve_engine::{Engine, RULES};
use salve_planner::{Batch, Recorded};
use salve_proto::wire::{Input, Output, Record, codec};
use sha2::{Digest, Sha256};

use crate::corpus::Export;

/// By case: its inputs, and its decisions without their wording.
type Digests = BTreeMap<String, (String, String)>;

fn digests(mut engine: Engine, batches: &[Batch], is_frozen: bool) -> (String, String) {
    let (mut inputs, mut outputs) = (Vec::new(), Vec::new());
    let mut note =
        |output: Option<Output>| codec::append(&output.map(Output::without_wording), &mut outputs).unwrap();
    for batch in batches {
        for (seq, record) in batch.numbered() {
            match record {
                Record::Output(_) => note(engine.decide(seq, batch.at)),
                // These follow the engine's own deadlines and size.
                Record::Input(Input::Tick | Input::Checkpoint | Input::Result(_)) if !is_frozen => {}
                Record::Input(input) => codec::append(input, &mut inputs).unwrap(),
            }
            engine.apply(seq, batch.at, record);
        }
        let next = batch.first_seq + batch.records.len() as u64;
        while let Some(extra) = is_frozen.then(|| engine.decide(next, batch.at)).flatten() {
            note(Some(extra));
        }
    }
    let short = |bytes: &[u8]| hex::encode(&Sha256::digest(bytes)[..4]);
    (short(&inputs), short(&outputs))
}

fn present() -> Digests {
    let mut all = Digests::new();
    for export in Export::all() {
        let (engine, batches) = export.contents();
        all.insert(export.name, digests(engine, &batches, true));
    }
    for run in salve_transcripts::run_all().unwrap() {
        let batches: Vec<_> =
            run.journal.entries().iter().map(|entry| Batch::decode(entry).unwrap()).collect();
        all.insert(run.name, digests(Engine::new(run.journal.id()), &batches, false));
    }
    all
}

/// A case that is new, or whose inputs have changed, says nothing of the rules.
fn decided_otherwise<'a>(listed: &'a str, present: &Digests) -> Vec<&'a str> {
    let is_changed = |line: &'a str| {
        let [name, inputs, outputs] = Vec::from_iter(line.split(' '))[..] else { return None };
        present.get(name).filter(|now| now.0 == inputs && now.1 != outputs).map(|_| name)
    };
    listed.lines().filter_map(is_changed).collect()
}

#[test]
fn the_same_inputs_give_the_same_decisions_until_rules_is_raised() {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("rules.txt");
    let (listed, present) = (fs::read_to_string(&path).unwrap(), present());
    let rules: u32 =
        listed.lines().next().and_then(|line| line.strip_prefix("RULES ")).unwrap().parse().unwrap();
    assert!(rules <= RULES, "RULES has fallen from {rules}");
    if rules == RULES {
        assert_eq!(decided_otherwise(&listed, &present), [""; 0], "these are decided otherwise: raise RULES");
    }
    if env::var_os("SALVE_UPDATE").is_some() {
        let lines = present.iter().map(|(name, (inputs, outputs))| format!("{name} {inputs} {outputs}\n"));
        return fs::write(path, format!("RULES {RULES}\n{}", String::from_iter(lines))).unwrap();
    }
    assert_eq!(rules, RULES, "RULES has risen: run this test with SALVE_UPDATE=1");
    for export in Export::all() {
        let line = format!("\n{} {} ", export.name, present[&export.name].0);
        assert!(listed.contains(&line), "the inputs of {} are not read as they were", export.name);
    }
}

#[test]
fn a_guard_that_stops_holding_is_noticed() {
    let export = Export::all().into_iter().find(|export| export.name.starts_with("sim-")).unwrap();
    let (engine, batches) = export.contents();
    let (inputs, outputs) = digests(engine, &batches, true);
    let (mut engine, _) = export.contents();
    let held = batches
        .iter()
        .flat_map(Batch::numbered)
        .find_map(|(seq, it)| it.decision(seq, Default::default())?.guard);
    engine.sabotage(held.unwrap());
    let present = Digests::from([("case".into(), digests(engine, &batches, true))]);
    assert_eq!(decided_otherwise(&format!("case {inputs} {outputs}"), &present), ["case"]);
}
