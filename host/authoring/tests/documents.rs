//! Files as users save them, and YAML as other tools read it.

use serde_json::{Value, json};
use windlass_authoring::documents::{Error, read_objects, read_value, to_yaml, to_yaml_stream};

const CLEAN: &str = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: a\ndata:\n  text: |\n    Zürich 🚀\n    two\n";

fn clean() -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}, "data": {"text": "Zürich 🚀\ntwo\n"}})
}

fn saved(bytes: &[u8]) -> tempfile::NamedTempFile {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    file
}

fn parse_objects(name: &str, bytes: &[u8]) -> Result<Vec<(usize, Value)>, Error> {
    read_objects(saved(bytes).path()).map_err(|error| Error { file: name.into(), ..error })
}

fn parse_value(bytes: &[u8]) -> Result<Value, Error> {
    read_value(saved(bytes).path())
}

fn objects(bytes: impl AsRef<[u8]>) -> Vec<Value> {
    parse_objects("f", bytes.as_ref()).unwrap().into_iter().map(|(_, object)| object).collect()
}

fn value(text: &str) -> Value {
    parse_value(text.as_bytes()).unwrap()
}

#[track_caller]
fn assert_refused(bytes: impl AsRef<[u8]>, line: usize, cause: &str) {
    let message = parse_objects("f", bytes.as_ref()).unwrap_err().to_string();
    assert!(message.starts_with(&format!("f: line {line}: ")) && message.contains(cause), "{message}");
}

#[test]
fn encodings_and_line_ends_read_alike() {
    for text in [CLEAN.to_owned(), format!("{:#}\n", clean())] {
        for text in [text.clone(), text.replace('\n', "\r\n"), text.replace('\n', "\r")] {
            let marked = format!("\u{feff}{text}");
            let little_endian = marked.encode_utf16().flat_map(u16::to_le_bytes).collect();
            let big_endian = marked.encode_utf16().flat_map(u16::to_be_bytes).collect();
            for bytes in [text.into_bytes(), marked.into_bytes(), little_endian, big_endian] {
                assert_eq!(objects(bytes), [clean()]);
            }
        }
    }
}

#[test]
fn ways_to_hold_two_objects_read_alike() {
    let object = clean();
    let bare = json!({"metadata": object["metadata"], "data": object["data"]});
    let list =
        json!({"apiVersion": "v1", "kind": "List", "metadata": {"resourceVersion": ""}, "items": [object, object]});
    for text in [
        format!("{CLEAN}---\n{CLEAN}"),
        format!("%YAML 1.1\n---\n# one\n{CLEAN}...\n---\n---\n# nothing\n--- # two\n{CLEAN}---\n"),
        format!("\u{feff}{CLEAN}\u{feff}---\n{CLEAN}"),
        format!("{object}{object}"),
        format!("{object:#}\n{object:#}\n").replace("  ", "\t"),
        format!("{object:#}\n---\n{CLEAN}"),
        format!("[{object}, {object},]"),
        to_yaml(&list),
        list.to_string().replace('🚀', "\\ud83d\\ude80"),
        json!({"apiVersion": "v1", "kind": "ConfigMapList", "items": [bare, bare]}).to_string(),
    ] {
        assert_eq!(objects(&text), [clean(), clean()], "{text}");
    }
}

#[test]
fn a_named_object_whose_kind_ends_in_list_is_not_flattened() {
    assert_eq!(objects("{apiVersion: a/v1, kind: AllowList, metadata: {name: x}, items: [1]}")[0]["items"], json!([1]));
}

#[test]
fn empty_files_hold_nothing() {
    for text in ["", "\n", "# comment", "---\n...\n", "\u{feff}"] {
        assert_eq!(value(text), Value::Null);
        assert!(objects(text).is_empty());
    }
    assert!(objects("apiVersion: v1\nkind: List\nitems: []").is_empty());
}

#[test]
fn unquoted_scalars_mean_what_they_mean_to_kubectl() {
    assert_eq!(value("[no, On, y, ~]"), json!([false, true, true, null]));
    assert_eq!(value("[0755, 0o17, 0x1F, 1_000, 08, 1e3, 3.0, -.5]"), json!([493, 15, 31, 1000, 8, 1000, 3, -0.5]));
    for text in ["1:20", "2001-01-01", "1.2.3", "=", "-inf", "nan", "Infinity"] {
        assert_eq!(value(&format!("[{text}]")), json!([text]));
    }
    assert_eq!(value("['no', \"0755\", !!str 1e3, !!int '7', !!binary aGk=]"), json!(["no", "0755", "1e3", 7, "hi"]));
    assert_eq!(value("80: a\ntrue: b\n'on': c"), json!({"80": "a", "true": "b", "on": "c"}));
    assert_eq!(value(r#"{"a": 3.0, "b": 1e3}"#), json!({"a": 3, "b": 1000}));
}

#[test]
fn anchors_and_merge_keys_are_expanded() {
    let read = value("a: &a {p: 1, q: 1}\nb: &b {q: 2, r: 2}\nc:\n  <<: [*a, *b]\n  p: 3\nd: *b\ne: {'<<': 1}");
    assert_eq!(read["c"], json!({"p": 3, "q": 1, "r": 2}));
    assert_eq!(read["d"], read["b"]);
    assert_eq!(read["e"], json!({"<<": 1}));
}

#[test]
fn broken_and_ambiguous_files_name_the_line_and_the_cause() {
    assert_refused("a: 1\nb: 2\na: 3\n", 3, "duplicate key \"a\"");
    assert_refused("{\n\"a\": 1,\n\"a\": 2\n}", 3, "duplicate key \"a\"");
    assert_refused(format!("{CLEAN}{CLEAN}"), 9, "`---`");

    assert_refused("a: 1\n? [b]\n: 2\n", 2, "a key must be text");

    assert_refused("a: 1\nb: .inf\n", 2, "not a finite number");
    assert_refused("a: 1\nb: !Ref c\n", 2, "unsupported tag `!Ref`");
    assert_refused("a: &a [*a]\n", 1, "Recursive reference");
    assert_refused("a:\n\tb: 1\n", 2, "tab");
    assert_refused("a:\u{a0}1\nb: 2\n", 2, "no-break");

    assert_refused("{\"a\": 1}\n{\"a\": 2}\n{\"a\" 3}", 3, "invalid JSON");
    assert!(parse_value(b"a: 1\nb: Z\xfcrich\n").unwrap_err().cause.contains("valid UTF-8"));
    assert_refused(b"a\0:\0 \x001\0", 1, "save the file as UTF-8");

    assert_refused(format!("{CLEAN}---\napiVersion: v1\n"), 10, "no `kind`");
    assert_refused("kind: List\nitems: [{kind: Pod}]\n", 1, "item 1 of this document has no `apiVersion`");
    assert_eq!(parse_value(b"a: 1\n---\nb: 2\n").unwrap_err().line, Some(3));
}

#[test]
fn alias_bombs_and_deep_nesting_are_refused() {
    // An unoptimised build needs the stack of a main thread for the deepest nesting that is allowed.
    std::thread::Builder::new().stack_size(8 << 20).spawn(refuse_bombs).unwrap().join().unwrap();
}

fn refuse_bombs() {
    let mut bomb = "a0: &a0 [x, x, x, x, x, x, x, x, x]\n".to_owned();
    let mut tower = "a0: &a0 []\n".to_owned();
    for n in 1..200 {
        bomb += &format!("a{n}: &a{n} [{}]\n", format!("*a{}, ", n - 1).repeat(9));
        tower += &format!("a{n}: &a{n} [*a{}]\n", n - 1);
    }
    assert_refused(format!("a: &a {}\nb: [{}]", "x".repeat(1 << 20), "*a, ".repeat(300)), 2, "expand to more than");
    assert_refused(bomb, 7, "expand to more than");
    assert_refused(tower, 100, "deeper than");
    for opening in ["[", "{\"a\":", "- ", "a: ["] {
        assert_refused(opening.repeat(100_000), 1, "deeper than");
    }
}

#[test]
fn large_real_files_are_within_the_limits() {
    assert_eq!(objects(format!("---\n{CLEAN}").repeat(5000)).len(), 5000);
    let schema = (0..40).fold(json!({"description": "word ".repeat(300_000)}), |inner, _| json!({"a": {"b": inner}}));
    assert_eq!(value(&to_yaml(&schema)), schema);
}

const LOOKALIKES: [&str; 24] = [
    "no",
    "y",
    "N",
    "On",
    "1e3",
    "0755",
    "08",
    "1_000",
    "0x1F",
    "0o17",
    "1:20",
    "~",
    "null",
    "2001-01-01",
    "2001-01-01T10:00:00Z",
    "=",
    "<<",
    "",
    ".5",
    ".inf",
    "+1",
    "1.",
    "true",
    "0b1",
];

#[test]
fn strings_that_look_like_something_else_are_quoted() {
    for text in LOOKALIKES {
        assert_eq!(to_yaml(&json!({text: text})).replace('\'', "\""), format!("\"{text}\": \"{text}\"\n"));
    }
}

fn random_text(random: &mut fastrand::Rng) -> String {
    let pieces = [
        " ",
        " ",
        "\n",
        "\n",
        "\t",
        "\r",
        ":",
        "#",
        "-",
        "---",
        "...",
        "'",
        "\"",
        "\\",
        "[",
        "{",
        ",",
        "&",
        "*",
        "!",
        "|",
        ">",
        "%",
        "?",
        "a",
        "é",
        "🚀",
        "_",
        "e",
        "//",
        "\0",
        "\u{7f}",
        "\u{85}",
        "\u{a0}",
        "\u{2028}",
        "\u{feff}",
        "a line that is long enough for a writer to want to fold it, or to put it in a block of its own",
    ];
    let piece = |random: &mut fastrand::Rng| {
        let from = if random.u8(..4) == 0 { &LOOKALIKES[..] } else { &pieces[..] };
        from[random.usize(..from.len())]
    };
    (0..random.usize(..6)).map(|_| piece(random)).collect()
}

fn random_value(random: &mut fastrand::Rng, depth: usize) -> Value {
    match random.u8(..if depth == 0 { 8 } else { 16 }) {
        0 => [Value::Null, true.into(), random.i64(..).into(), u64::MAX.into()][random.usize(..4)].clone(),
        1 => (random.f64() * 10f64.powi(random.i32(-30..10))).into(),
        2..8 => random_text(random).into(),
        8..11 => (0..random.usize(..4)).map(|_| random_value(random, depth - 1)).collect(),
        _ => (0..random.usize(..4)).map(|_| (random_text(random), random_value(random, depth - 1))).collect(),
    }
}

#[test]
fn what_is_written_reads_back_the_same() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..5000 {
        let written = json!({"value": random_value(&mut random, 3)});
        let yaml = to_yaml(&written);
        assert_eq!(parse_value(yaml.as_bytes()).map_err(|error| error.to_string()), Ok(written), "{yaml}");
    }
}

#[test]
fn a_stream_reads_back_as_its_objects() {
    assert_eq!(objects(to_yaml_stream(&[clean(), clean()])), [clean(), clean()]);
    assert_eq!(to_yaml(&clean()), CLEAN);
}
