//! scripts/check-install, on a workspace that is small enough to build in a test.

use std::fs;
use std::path::Path;
use std::process::{Command, Output};

use salve_lab::{repository, scratch, write_file};

const FILES: [(&str, &str); 5] = [
    (".gitignore", "/target\n"),
    ("Cargo.toml", "[workspace]\nresolver = '3'\nmembers = ['services/salve']\n"),
    ("services/salve/Cargo.toml", "[package]\nname = 'salve'\nversion = '0.1.0'\nedition = '2024'\n"),
    ("services/salve/src/main.rs", "fn main() { print!(\"{}\", include_str!(\"../the page.txt\")) }\n"),
    ("services/salve/the page.txt", "\"verdict\":\"act\"\n"),
];

fn shell(checkout: &Path, script: &str) -> Output {
    let commit = "commit() { git -c user.name=a -c user.email=a@example.invalid commit -qm files; }";
    let mut command = Command::new("bash");
    command.args(["-ec", &format!("{commit}; {script}")]).current_dir(checkout);
    command.env("CARGO_HOME", checkout.with_file_name("cargo")).env_remove("CARGO_TARGET_DIR");
    command.output().unwrap()
}

#[test]
fn a_file_that_is_missing_from_git_fails_the_check() {
    let folder = scratch();
    let checkout = folder.path().join("checkout");
    for folder in ["scripts/lib", "services/salve/src"] {
        fs::create_dir_all(checkout.join(folder)).unwrap();
    }
    for script in ["scripts/check-install", "scripts/lib/env.sh"] {
        fs::copy(repository().join(script), checkout.join(script)).unwrap();
    }
    for (name, content) in FILES {
        write_file(&checkout, name, content);
    }

    let first =
        "cargo generate-lockfile; git init -q; git add . ':!*.txt'; commit; bash scripts/check-install";
    let without = shell(&checkout, first);
    let complaint = String::from_utf8_lossy(&without.stderr);
    assert!(
        !without.status.success() && complaint.contains("reads services/salve/the page.txt"),
        "{without:?}"
    );

    let with = shell(&checkout, "git add .; commit; bash scripts/check-install");
    assert!(with.status.success(), "{with:?}");
}
