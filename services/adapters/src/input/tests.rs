use std::fs;

use serde_json::{Value, json};

use super::{parse, parse_status, read};

const NODE: &str = "apiVersion: v1\nkind: Node\nmetadata:\n  name: a\n";

fn node(name: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": name}})
}

fn values(bytes: impl AsRef<[u8]>) -> Vec<Value> {
    parse("f", bytes.as_ref()).unwrap().into_iter().map(|document| document.value).collect()
}

fn refusal(bytes: impl AsRef<[u8]>) -> String {
    parse("f", bytes.as_ref()).unwrap_err().to_string()
}

#[test]
fn encodings_and_line_ends_do_not_change_an_object() {
    let marked = format!("\u{feff}{}", NODE.replace('\n', "\r\n"));
    let little: Vec<u8> = marked.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let big: Vec<u8> = marked.encode_utf16().flat_map(u16::to_be_bytes).collect();
    for bytes in [NODE.as_bytes(), marked.as_bytes(), &little, &big] {
        assert_eq!(values(bytes), [node("a")]);
    }
}

#[test]
fn every_way_to_save_two_objects_gives_the_same_two() {
    let (a, b) = (node("a"), node("b"));
    let forms = [
        format!("# nodes\n---\n---\n{NODE}---\n# nothing\n---\n{b}\n...\n"),
        format!("{a}\n{b}\n"),
        format!("[{a},{b}]"),
        format!("\u{feff}{NODE}---\n\u{feff}{b}\n"),
        format!("{:#}", json!({"apiVersion": "v1", "kind": "List", "items": [a, b]})),
        format!("Warning: v1 Node: going away\nkind: List\nitems:\n- {a}\n- {b}\n"),
        "{kind: NodeList, apiVersion: v1, items: [{metadata: {name: a}}, {metadata: {name: b}}]}".to_owned(),
        format!("kind: List\nitems:\n- &first {a}\n- <<: *first\n  metadata: {{name: b}}\n"),
    ];
    for form in forms {
        assert_eq!(values(&form), [a.clone(), b.clone()], "{form}");
    }
}

#[test]
fn nothing_is_no_objects() {
    for text in ["", "\n", "# only a comment\n", "---\n", "kind: List\nitems: []\n", "kind: List\nitems:\n"] {
        assert!(values(text).is_empty(), "{text:?}");
    }
}

#[test]
fn label_values_stay_as_typed() {
    assert_eq!(values("{a: no, b: 007, c: 1_0}"), [json!({"a": "no", "b": "007", "c": "1_0"})]);
}

#[test]
fn a_problem_names_the_line_of_its_field() {
    let yaml =
        format!("---\n---\n{NODE}---\nkind: List\nitems:\n- kind: A\n- kind: B\n  labels:\n    a.b/c: 1\n");
    let documents = parse("f", yaml.as_bytes()).unwrap();
    assert_eq!(documents[0].error("metadata.name", "bad").to_string(), "f:6: Node a: metadata.name: bad");
    assert_eq!(documents[2].error("labels.a.b/c", "").line, Some(13));
    assert_eq!(documents[2].error("labels.absent", "").line, Some(12));

    let json = format!("Warning: old\n{}\n{{\n\t\"kind\": \"B\",\n\t\"spec\": [1,\n2]\n}}", node("a"));
    assert_eq!(parse("f", json.as_bytes()).unwrap()[1].error("spec[1]", "").line, Some(6));
}

#[test]
fn unusable_text_is_refused_with_its_place_and_cause() {
    assert_eq!(refusal(b"a: 1\nb: caf\xe9\n"), "f:2: this is not UTF-8 text; save the file as UTF-8");
    assert_eq!(refusal("{\n\"a\": [1,\n"), "f:3: not valid JSON: EOF while parsing a value");
    assert!(refusal("a: 1\nb: 2\na: 3\n").starts_with("f:3: not valid YAML: duplicate"));
    assert!(refusal("NAME STATUS\nnode-1 Ready\n").starts_with("f:1: expected Kubernetes objects"));
}

#[test]
fn nesting_and_alias_expansion_are_limited() {
    assert_eq!(refusal("[".repeat(100_000)), "f:1: nested deeper than the limit of 128 levels");
    assert_eq!(
        refusal(format!("a: {}", "[".repeat(100_000))),
        "f:1: nested deeper than the limit of 64 levels"
    );
    assert_eq!(refusal("- ".repeat(100_000)), "f:1: nested deeper than the limit of 64 levels");
    let level = |n: usize| format!("a{}: &a{} [{}]\n", n + 1, n + 1, format!("*a{n},").repeat(10));
    let laughs: String = std::iter::once("a0: &a0 ha\n".to_owned()).chain((0..10).map(level)).collect();
    assert!(refusal(laughs).ends_with("aliases expand to more than the limit of 250000 values"));
    let modest = format!("---\na: &a [{}]\nb: [{}]\n", "1,".repeat(300), "*a,".repeat(300));
    assert!(refusal(modest.repeat(3)).ends_with("aliases expand to more than the limit of 250000 values"));
    let long = format!("a: &a {}\nb: [{}]\n", "x".repeat(100_000), "*a,".repeat(1000));
    assert!(refusal(long).ends_with("aliases expand to more than the limit of 64 MiB"));
}

#[test]
fn status_is_found_between_warnings_and_a_prompt() {
    let output = "Defaulted container \"db\"\r\nWARNING: long delay {5 s}\r\n\r\n{\"ok\": 1}\r\nfdb> ";
    assert_eq!(parse_status("f", output.as_bytes()).unwrap(), json!({"ok": 1}));
    assert_eq!(parse_status("f", b"warning\n{\n\"ok\" 1}").unwrap_err().line, Some(3));
    assert_eq!(parse_status("f", b"timed out\n").unwrap_err().to_string(), "f: no line starts a JSON object");
}

#[test]
fn a_folder_gives_its_visible_manifests_in_name_order() {
    let folder = tempfile::tempdir().unwrap();
    let paths = [folder.path().to_owned()];
    assert!(read(&paths).unwrap_err().message.contains("has no .yaml"));
    for (file, name) in
        [("z.JSON", "c"), ("a.yml", "a"), ("m/n.yaml", "b"), ("..data/a.yml", "x"), ("r.md", "y")]
    {
        let path = folder.path().join(file);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, node(name).to_string()).unwrap();
    }
    let found: Vec<Value> = read(&paths).unwrap().into_iter().map(|document| document.value).collect();
    assert_eq!(found, [node("a"), node("b"), node("c")]);
}

#[test]
fn an_oversized_file_is_refused_unread() {
    let file = tempfile::NamedTempFile::new().unwrap();
    file.as_file().set_len(2 << 30).unwrap();
    assert!(read(&[file.path().to_owned()]).unwrap_err().message.contains("limit of 1 GiB"));
}

#[test]
fn a_failed_or_cut_export_is_refused() {
    let file = tempfile::NamedTempFile::new().unwrap();
    assert_eq!(read(&[file.path().to_owned()]).unwrap_err().message, "it is empty");
    assert!(
        refusal(format!("apiVersion: v1\nitems:\n- {}\n", node("a"))).ends_with("was the file cut short?")
    );
}

#[test]
fn what_mongodbs_shells_print_reads_as_extended_json() {
    let mongosh = r#"{
      set: 'rs0', date: ISODate('2026-03-01T10:00:00.000Z'), term: Long('-1'), note: `it's "}"`,
      members: [ { _id: 0, ts: Timestamp({ t: 5, i: 1 }) } ], '$hash': Binary.createFromBase64('AA==', 0)
    }
    rs0 [direct: primary] test>"#;
    let mongo = r#"MongoDB shell version v4.4.29
    {
      "set" : "rs0", "date" : ISODate("2026-03-01T10:00:00.000Z"), "term" : NumberLong(-1), "note" : "it's \"}\"",
      "members" : [ { "_id" : 0, "ts" : Timestamp(5, 1) } ], "$hash" : BinData(0,"AA==")
    }"#;
    let expected = json!({
        "set": "rs0", "date": {"$date": "2026-03-01T10:00:00.000Z"}, "term": -1, "note": "it's \"}\"",
        "members": [{"_id": 0, "ts": {"$timestamp": {"t": 5, "i": 1}}}], "$hash": null,
    });
    for output in [mongosh, mongo] {
        assert_eq!(parse_status("f", output.as_bytes()).unwrap(), expected);
    }
}

#[test]
fn what_would_outgrow_the_memory_is_refused_whether_in_one_file_or_in_several() {
    let objects = |separator: &str| vec![r#"{"a":{"a":{"a":0}}}"#; 100].join(separator);
    for text in [objects(""), format!("[{}]", objects(",")), format!("---\n{}", objects("\n---\n"))] {
        let within = |room: &mut usize| super::parse::parse_within("f", text.as_bytes(), room);
        let mut room = 1 << 20;
        assert_eq!(within(&mut room).unwrap().len(), 100);
        let taken = (1 << 20) - room;
        assert!(taken > 100 * 3 * 640, "{taken}");
        for mut room in [taken - 1, text.len()] {
            assert!(within(&mut room).unwrap_err().message.ends_with("the limit of 8 GiB of memory"));
        }
    }
}
