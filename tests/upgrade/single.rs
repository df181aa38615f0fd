//! `salve run`, upgraded on its own folder.

use salve_lab::{scratch, write_file};

use crate::ladder::Ladder;
use crate::release::Release::{New, Old};
use crate::release::{assert_each_release_confirms_its_stretch, assert_halts_on_the_new_format};
use crate::support::{Server, chart, text};

#[test]
fn it_is_upgraded_in_mid_repair_and_rolled_back_from_its_backup() {
    let (ladder, folder) = (Ladder::create("single"), scratch());
    let kubeconfig = ladder.cluster.kubeconfig_for(chart::NAMESPACE, "salve");
    let (data, restored) = (folder.path().join("data"), folder.path().join("restored"));
    let run_on =
        |data_dir| ["run", "--mode", "enforce", "--kubeconfig", text(&kubeconfig), "--data-dir", data_dir];

    let mut salve = Old.serve(&run_on(text(&data)));
    let backup = Old.run(&["journal", "export", "--data-dir", text(&data)]).success().stdout;
    ladder.begin("workers-0");
    ladder.drain("workers-0");
    salve.stop();

    let mut salve = New.serve(&run_on(text(&data)));
    ladder.finish("workers-0");
    ladder.repair("workers-1");
    let decisions = salve.decisions();
    salve.stop();
    for node in ["workers-0", "workers-1"] {
        ladder.assert_nothing_was_done_twice(node, &decisions);
    }
    assert_halts_on_the_new_format(&mut Server::start("old", Old.command(&run_on(text(&data)))));
    // The refusal has left the folder as it was.
    assert_each_release_confirms_its_stretch(&data);

    let backup = write_file(&folder, "backup.jsonl", backup);
    Old.run(&["journal", "import", "-f", text(&backup), "--data-dir", text(&restored)]).success();
    let _salve = Old.serve(&run_on(text(&restored)));
    ladder.repair("workers-2");
}
