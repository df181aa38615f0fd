//! One test for each file in `cases`.

use std::{env, fs};

use libtest_mimic::{Arguments, Failed, Trial};
use salve_transcripts::Transcript;
use similar::TextDiff;

fn main() -> anyhow::Result<()> {
    let trials = Transcript::all()?.into_iter().map(|it| Trial::test(it.name.clone(), move || check(&it)));
    libtest_mimic::run(&Arguments::from_args(), trials.collect()).exit()
}

fn check(transcript: &Transcript) -> Result<(), Failed> {
    let actual = transcript.run().map_err(|error| format!("{error:#}"))?.text;
    if actual == transcript.text {
        return Ok(());
    }
    if env::var_os("SALVE_UPDATE").is_some() {
        return Ok(fs::write(&transcript.path, actual)?);
    }
    let diff = TextDiff::from_lines(&transcript.text, &actual);
    let diff = diff.unified_diff().header(&transcript.path.to_string_lossy(), "decided now").to_string();
    Err(format!("\n{diff}If that is right, run again with SALVE_UPDATE=1.").into())
}
