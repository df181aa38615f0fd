//! The binary against the interface of release fae9b55, which tests/compat holds.

mod flags;
mod http;
#[path = "../compat/src/schema.rs"]
mod schema;

use std::fs;
use std::path::PathBuf;

use salve_lab::repository;

use crate::support::{command, run};

fn frozen_path(name: &str) -> PathBuf {
    repository().join("tests/compat/fae9b55/interface").join(name)
}

fn frozen(name: &str) -> String {
    fs::read_to_string(frozen_path(name)).unwrap()
}

#[test]
fn commands_keep_their_exit_codes() {
    for case in frozen("exit-codes/cases.txt").lines() {
        let (code, arguments) = case.split_once(' ').unwrap();
        let mut salve = command();
        salve.args(arguments.split(' ')).current_dir(frozen_path("exit-codes"));
        let output = run(salve);
        assert_eq!(output.code.to_string(), code, "salve {arguments}: {output:?}");
    }
}
