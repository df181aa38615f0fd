//! The two binaries, and what each makes of a folder that both have written.

use std::path::Path;
use std::process::Command;

use salve_lab::objects::items;
use salve_lab::{Value, scratch, write_file};

use crate::support::{self, Output, Server, text};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Release {
    Old,
    New,
}

impl Release {
    pub fn version(self) -> &'static str {
        match self {
            Self::Old => "0.1.0",
            Self::New => env!("CARGO_PKG_VERSION"),
        }
    }

    pub fn command(self, arguments: &[&str]) -> Command {
        let bare = support::command();
        let program = match self {
            Self::Old => std::env::var_os("SALVE_RELEASED").expect("run these through scripts/test-upgrade"),
            Self::New => bare.get_program().to_owned(),
        };
        let mut command = Command::new(program);
        command.env_clear().envs(bare.get_envs().filter_map(|(name, value)| Some((name, value?))));
        command.args(arguments);
        command
    }

    #[track_caller]
    pub fn run(self, arguments: &[&str]) -> Output {
        support::run(self.command(arguments))
    }

    /// Returns once it is ready.
    #[track_caller]
    pub fn serve(self, arguments: &[&str]) -> Server {
        let mut server = Server::start(&format!("{self:?} {}", arguments[0]), self.command(arguments));
        server.wait_ready();
        server
    }
}

#[track_caller]
pub fn assert_halts_on_the_new_format(server: &mut Server) {
    assert_eq!(server.process.wait().code(), Some(1));
    let log = server.process.log();
    assert!(log.contains("it has format 2, and this release reads format 1; upgrade Salve"), "{log}");
}

/// The new release reproduces its own stretch, and the old one confirms the stretch before it.
#[track_caller]
pub fn assert_each_release_confirms_its_stretch(data_dir: &Path) {
    let replayed = Release::New.run(&["replay", "--data-dir", text(&data_dir), "-o", "json"]);
    let report = replayed.json_lines().remove(0);
    let [old, new] = items(&report["stretches"]) else { panic!("not two stretches: {report}") };
    assert_eq!([&old["release"], &new["release"]], [Release::Old.version(), Release::New.version()]);
    assert_eq!(new["result"], "reproduced", "{new}");
    assert!(old["decisions"] != 0 && new["decisions"] != 0, "{report}");
    let to = old["to"].as_str().unwrap();
    if old["result"] == "reproduced" {
        assert_eq!(replayed.code, 0);
    } else {
        assert_eq!((old["result"].as_str(), replayed.code), (Some("other-rules"), 3), "{old}");
        let advice = Release::New.run(&["replay", "--data-dir", text(&data_dir)]).stdout;
        assert!(advice.contains(&format!("Replay them with Salve 0.1.0 and --to {to}")), "{advice}");
    }

    let folder = scratch();
    let export = Release::New.run(&["journal", "export", "--data-dir", text(&data_dir)]).success().stdout;
    let (export, imported) = (write_file(&folder, "export.jsonl", export), folder.path().join("imported"));
    Release::New.run(&["journal", "import", "-f", text(&export), "--data-dir", text(&imported)]).success();
    for folder in [data_dir, &imported] {
        let confirmed = Release::Old.run(&["replay", "--data-dir", text(&folder), "--to", to, "-o", "json"]);
        let confirmed: Value = confirmed.success().json_lines().remove(0);
        for field in ["firstSeq", "lastSeq", "decisions"] {
            assert_eq!(confirmed[field], old[field], "{field}");
        }
    }
    let refused = Release::Old.run(&["replay", "-f", text(&export), "--to", to]);
    assert!(refused.code != 0 && refused.stderr.contains("upgrade Salve"), "{refused:?}");
}
