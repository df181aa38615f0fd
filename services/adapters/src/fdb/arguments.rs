//! Projects command lines and `customParameters` alike, so that they can be compared and hold no secret.

use salve_proto::Name;
use salve_proto::wire::fdb::{Arguments, argument_name};
use sha2::{Digest, Sha256};

const SECRET_WORDS: [&str; 4] = ["password", "secret", "credential", "token"];

/// Every process has these, and no parameter changes them. They would make up most of a status event.
const PLACEMENT: [&str; 13] = [
    "class",
    "cluster_file",
    "datadir",
    "listen_address",
    "locality_dns_name",
    "locality_instance_id",
    "locality_machineid",
    "locality_process_id",
    "locality_zoneid",
    "logdir",
    "loggroup",
    "public_address",
    "seed_cluster_file",
];

/// Reads `--name=value`, `--name value` and `--flag`.
pub(super) fn of_command_line(line: &str) -> Arguments {
    let argument = |text: &str| {
        let (key, value) = text.split_once(['=', ' ']).unwrap_or((text, ""));
        project(key, value)
    };
    line.split(" --").skip(1).map(argument).filter(is_compared).collect()
}

pub(super) fn of_parameters<'a>(parameters: impl IntoIterator<Item = &'a str>) -> Arguments {
    let argument = |parameter: &str| {
        let (key, value) = parameter.split_once('=').unwrap_or((parameter, ""));
        let (name, known) = project(key, value);
        // fdbmonitor turns `flag_x=true` into `--x`, and drops `flag_x=false`.
        match name.strip_prefix("flag_") {
            Some(flag) => (value.trim() == "true").then(|| (flag.into(), None)),
            // The pod's environment fills a variable in. The operator cuts a value at its next `=`.
            None if value.contains(['$', '=']) => Some((name, None)),
            None => Some((name, known)),
        }
    };
    parameters.into_iter().filter_map(argument).filter(is_compared).collect()
}

fn is_compared((name, _): &(Name, Option<Name>)) -> bool {
    !PLACEMENT.contains(&name.as_str())
}

/// Quantities and switches are kept as they are. Other text may be private, so a digest stands in for it.
fn project(key: &str, value: &str) -> (Name, Option<Name>) {
    let (name, value) = (argument_name(key), value.trim());
    let number = value.trim_end_matches(|it: char| "KMGTiB".contains(it));
    let value = if SECRET_WORDS.iter().any(|word| name.contains(word)) {
        None
    } else if number.parse::<f64>().is_ok() || matches!(value, "" | "true" | "false") {
        Some(value.into())
    } else {
        Some(format!("<digest {}>", hex::encode(&Sha256::digest(value)[..4])).into())
    };
    (name, value)
}
