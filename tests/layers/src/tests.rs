use std::collections::BTreeMap;
use std::path::Path;

use crate::table::{CRATES, ENGINE};
use crate::{Imports, Rule, violations};

#[test]
fn the_services_import_in_one_direction() {
    let services = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../services");
    let mut found = Vec::new();
    for (name, rules) in CRATES {
        let read = |file: &str| std::fs::read_to_string(services.join(name).join("src").join(file)).ok();
        let imports = Imports::read(read).unwrap_or_else(|error| panic!("{name}: {error}"));
        found.extend(violations(&imports, rules).into_iter().map(|line| format!("{name}: {line}")));
    }
    assert!(found.is_empty(), "\n{}\n", found.join("\n"));
}

/// Of two files with one name, the later counts.
fn check(files: &[(&str, &str)], rules: &[Rule]) -> Vec<String> {
    let files = BTreeMap::from_iter(files.iter().copied());
    violations(&Imports::read(|name| files.get(name).map(|source| source.to_string())).unwrap(), rules)
}

fn with_b(source: &str) -> Vec<String> {
    check(&[("lib.rs", "mod a; mod b; pub use a::A;"), ("a.rs", "use crate::b::B;"), ("b.rs", source)], &[])
}

fn engine_with(file: &str, source: &str) -> Vec<String> {
    let files = [
        ("lib.rs", "mod model; mod state; mod contract; mod guards; mod playbooks; mod run; mod query;"),
        ("model.rs", ""),
        ("state.rs", "use crate::model::Step;"),
        ("contract.rs", ""),
        ("guards.rs", "use crate::contract::View;"),
        ("playbooks/mod.rs", "pub mod fdb; pub mod pods;"),
        ("playbooks/fdb/mod.rs", "mod veto; use veto::Veto;"),
        ("playbooks/fdb/veto.rs", "use crate::{contract::View, model::Step};"),
        ("playbooks/pods.rs", ""),
        ("run/mod.rs", "mod registry;"),
        ("run/registry.rs", "use crate::playbooks::{fdb::Fdb, pods::Pods};"),
        ("query.rs", "use crate::run::Engine;"),
        ("stray.rs", ""),
        (file, source),
    ];
    check(&files, ENGINE)
}

#[test]
fn a_circle_is_printed() {
    assert_eq!(
        with_b("use crate::a::A;"),
        ["a circle, in a knot of 2 files: a.rs imports `crate::b::B`, b.rs imports `crate::a::A`"]
    );
}

#[test]
fn every_way_to_name_a_module_closes_a_circle() {
    for source in [
        "use crate::A;",
        "use super::a::*;",
        "use crate::{a::{self as other}};",
        "fn f() { crate::a::g() }",
        "fn f() { use super::a::g; }",
        "struct B(Vec<super::a::A>);",
        "fn f() { println!(\"{}\", S { field: crate::a::g() }) }",
        "struct B { #[serde(with = \"crate::a\")] field: u8 }",
        "mod inner { use super::super::a::A; }",
        "#[cfg(not(test))] use crate::a::A;",
    ] {
        assert_eq!(with_b(source).len(), 1, "{source}");
    }
}

#[test]
fn tests_comments_and_visibility_import_nothing() {
    for source in [
        "#[cfg(test)] mod tests;",
        "#[cfg(all(test, unix))] mod tests { use crate::a::A; }",
        "impl B { #[cfg(test)] fn f() { crate::a::g() } }",
        "/// See [`crate::a::A`].\npub(in crate::a) fn f(a: u8) { println!(\"crate::a\") }",
        "mod inner { use super::*; }",
    ] {
        assert_eq!(with_b(source), [""; 0], "{source}");
    }
}

#[test]
fn a_child_may_import_a_parent_that_only_declares_it() {
    let with_root = |root| check(&[("main.rs", root), ("a.rs", "use super::Shared;")], &[]).len();
    assert_eq!(with_root("mod a; fn f(a: u8) -> u8 { a }"), 0);
    assert_eq!(with_root("mod a; fn f() { a::g() }"), 1);
}

#[test]
fn an_import_against_the_direction_fails() {
    assert_eq!(engine_with("contract.rs", "use crate::state::World;"), [""; 0]);
    assert_eq!(
        engine_with("state.rs", "use crate::contract::*;"),
        ["state.rs imports `crate::contract`: that is not below `state`"]
    );
    assert_eq!(
        engine_with("playbooks/pods.rs", "fn f() { crate::guards::ask() }"),
        ["playbooks/pods.rs imports `crate::guards::ask`: that is not below `playbooks`"]
    );
    assert_eq!(
        engine_with("model.rs", "use crate::Engine;"),
        ["model.rs imports `crate::Engine`: that is not below `model`"]
    );
}

#[test]
fn only_the_registry_names_a_playbook() {
    for (file, source) in [
        ("playbooks/pods.rs", "use super::fdb::veto::Veto;"),
        ("playbooks/mod.rs", "pub mod fdb; pub mod pods; pub use fdb::Fdb;"),
        ("query.rs", "use crate::playbooks as all; fn f() { all::fdb::g() }"),
        ("run/mod.rs", "mod registry; use crate::playbooks::*; fn f() { fdb::g() }"),
    ] {
        let found = engine_with(file, source);
        assert!(matches!(&found[..], [it] if it.ends_with("may name `playbooks::fdb`")), "{file}: {found:?}");
    }
}

#[test]
fn no_file_escapes_the_layers_and_no_rule_outlives_its_module() {
    let root = "mod model; mod state; mod contract; mod guards; mod playbooks; mod run; mod stray;";
    assert_eq!(
        engine_with("lib.rs", root),
        ["a rule names `query`, which is no module", "stray.rs is in no layer"]
    );
}

#[test]
fn a_pure_module_reaches_no_client() {
    let rule = [Rule::Pure { impure: &["client"], facades: &["db"], io: &["tokio", "std::fs"] }];
    let count = |source| {
        let files = [
            ("lib.rs", "mod client; mod db;"),
            ("client.rs", "use tokio::net;"),
            ("db.rs", "mod status; pub use crate::client::Client;"),
            ("db/status.rs", source),
        ];
        check(&files, &rule).len()
    };
    assert_eq!(count("use std::fmt; use tokio_like::fs;"), 0);
    for source in [
        "use crate::client::Client;",
        "use super::Client;",
        "use std::{fmt, fs};",
        "use std as library; fn f() { library::fs::read(0) }",
        "fn f() { ::tokio::spawn(0) }",
    ] {
        assert_eq!(count(source), 1, "{source}");
    }
}
