//! The runner must not let a slip in a transcript pass for a result.

use salve_proto::wire::Output;

use crate::Transcript;

const POOL: &str = "> apply machine m-{0..2}\n> apply health-check m\n> start\n";

fn transcript(text: &str) -> Transcript {
    Transcript { name: "inline".into(), path: "inline".into(), text: text.into() }
}

#[test]
fn what_is_decided_takes_the_place_of_what_was_expected() {
    let run = transcript(&format!("{POOL}hold m-0 (rate)\n\n# Why.\n> break m-1\n")).run().unwrap();
    assert_eq!(run.text, format!("{POOL}\n# Why.\n> break m-1\nreplace-machine m-1\n"));
    assert!(matches!(&run.outputs().unwrap()[..], [Output::Ruling(it)] if it.subject.name == "m-1"));
}

#[test]
fn a_slip_is_an_error_that_names_it() {
    let slips = [
        ("> brake m-0", "no command named brake"),
        ("> break m-7", "m-7 names 0 objects"),
        ("> break m-0 since=1h", "break does not take since"),
        ("> heal m-0 {spec: {}}", "heal takes no body"),
        ("> apply machine m-3 pol=m", "nothing uses the variable pol"),
        ("> apply machine", "has no value"),
        ("> answer done", "only 0 such commands"),
        ("> break m-0\n> says m-0 'a teapot'", "\"a teapot\" is not in the message"),
        ("> break m-0\n> decision m-0 numbers.teapots", "there is no numbers.teapots"),
        ("\nreplace-machine m-0", "stands under no command"),
    ];
    for (slip, cause) in slips {
        let error = format!("{:#}", transcript(&format!("{POOL}{slip}\n")).run().err().expect(slip));
        assert!(error.contains(cause), "{slip}: {error}");
    }
    assert!(transcript("> apply node n-0\n").run().is_err(), "it never started");
}

#[test]
fn every_run_writes_the_same_journals() {
    let outputs =
        || -> Vec<_> { crate::run_all().unwrap().iter().map(|run| run.outputs().unwrap()).collect() };
    assert!(outputs() == outputs());
}
