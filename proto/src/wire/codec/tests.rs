use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::*;

/// As format 1 has it.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename = "Rate")]
struct Old {
    burst: u32,
    every: u64,
}

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename = "Rate")]
struct Grown {
    burst: u32,
    every: u64,
    note: Option<String>,
    zones: BTreeMap<String, u32>,
    inner: Inner,
    shade: Shade,
}

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
struct Inner {
    seen: bool,
    pair: Option<(u8, Shade)>,
}

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
enum Shade {
    #[default]
    Plain,
    Striped {
        width: u8,
    },
}

const OLD: Old = Old { burst: 3, every: 300 };

fn unused() -> Grown {
    Grown { burst: 3, every: 300, ..Grown::default() }
}

#[test]
fn added_fields_are_absent_in_older_data_of_either_version() {
    let format_1 = [1, 2, 3, 251, 44, 1, 3, 251, 44, 1, 9];
    let format_2 = encode(&(vec![OLD, OLD], 9u8)).unwrap();
    assert_eq!(format_2, [2, 2, 2, 3, 251, 44, 1, 2, 3, 251, 44, 1, 9]);
    for bytes in [&format_1[..], &format_2] {
        assert_eq!(decode::<(Vec<Grown>, u8)>(bytes).unwrap(), (vec![unused(), unused()], 9));
    }
}

#[test]
fn an_older_reader_takes_newer_data_until_that_uses_an_addition() {
    assert_eq!(decode::<Old>(&encode(&unused()).unwrap()).unwrap(), OLD);
    let used = Grown { shade: Shade::Striped { width: 0 }, ..unused() };
    assert_eq!(decode::<Grown>(&encode(&used).unwrap()).unwrap(), used);
    assert!(matches!(decode::<Old>(&encode(&used).unwrap()), Err(Error::NewerTerm("Rate"))));
    assert!(matches!(decode::<Shade>(&[2, 2]), Err(Error::NewerTerm("Shade"))));
}

#[test]
fn a_message_is_written_in_format_1_only_if_that_loses_nothing() {
    assert_eq!(encode_for_oldest(&unused()).unwrap(), [1, 3, 251, 44, 1]);
    assert_eq!(encode_for_oldest(&Old { burst: 0, every: 0 }).unwrap(), [1, 0, 0]);
    let used = Grown { note: Some(String::new()), ..unused() };
    assert_eq!(encode_for_oldest(&used).unwrap(), encode(&used).unwrap());
    let added = terms_in(&used).unwrap().into_iter().filter(Term::is_added);
    assert_eq!(Vec::from_iter(added.map(|term| term.to_string())), ["Rate.note"]);
}

#[test]
fn a_reader_takes_a_range_of_versions() {
    let format = Format { oldest: 2, newest: 3 };
    let read = |version: u8| format.decode::<u8>(&[version, 7]);
    assert!(matches!(read(1), Err(Error::Malformed(_))));
    assert_eq!((read(2).unwrap(), read(3).unwrap()), (7, 7));
    assert!(matches!(read(4), Err(Error::NewerFormat { found: 4, newest: 3 })));
}

#[test]
fn a_length_of_a_terabyte_is_an_error() {
    let bytes = [&[BUS.newest, 0xfd][..], &(1u64 << 40).to_le_bytes()].concat();
    assert!(decode::<String>(&bytes).is_err());
    assert!(decode::<Vec<u64>>(&bytes).is_err());
    assert!(decode::<Vec<()>>(&bytes).is_err());
}

#[test]
fn a_field_that_is_skipped_now_and_then_is_refused() {
    #[derive(Serialize)]
    struct Skips {
        #[serde(skip_serializing_if = "Option::is_none")]
        first: Option<u8>,
    }
    assert!(encode(&Skips { first: None }).unwrap_err().to_string().contains("Skips.first"));
}

#[test]
fn a_layout_reaches_every_variant_and_shows_what_was_moved() {
    let layout = layout_of::<Grown>().unwrap();
    let text = "Inner: seen pair\nRate: burst every note zones inner shade\nShade: Plain Striped\nShade.Striped: width\n";
    assert_eq!((layout.to_string().as_str(), &layout), (text, &Layout::parse(text)));
    assert_eq!(layout.breaks(&Layout::parse("Rate: burst every\nShade: Plain")), [""; 0]);
    assert_eq!(layout.breaks(&Layout::parse("Rate: every burst")), ["Rate must begin with every, burst"]);
    assert!(layout_of::<(Old, Grown)>().unwrap_err().to_string().contains("two stored types are named Rate"));
}
