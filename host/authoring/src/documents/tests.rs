use serde_json::{Value, json};

use super::*;

const CLEAN: &str = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: a\ndata:\n  text: |\n    Zürich 🚀\n    two\n";

fn clean() -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}, "data": {"text": "Zürich 🚀\ntwo\n"}})
}

fn objects(bytes: impl AsRef<[u8]>) -> Vec<Value> {
    parse_objects("f", bytes.as_ref()).unwrap().into_iter().map(|(_, object)| object).collect()
}

fn value(text: &str) -> Value {
    parse_value("f", text.as_bytes()).unwrap()
}

#[track_caller]
fn assert_refused(bytes: impl AsRef<[u8]>, line: usize, cause: &str) {
    let message = parse_objects("f", bytes.as_ref()).unwrap_err().to_string();
    assert!(message.starts_with(&format!("f: line {line}: ")) && message.contains(cause), "{message}");
}

#[test]
fn encodings_and_line_ends_read_alike() {
    for text in [CLEAN.to_owned(), format!("{:#}\n", clean())] {
        for text in [text.clone(), text.replace('\n', "\r\n"), text.replace('\n', "\r"), format!("{text}\u{1a}")] {
            for text in [format!("\u{feff}{text}"), text] {
                let saved: [Vec<u8>; 5] = [
                    text.bytes().collect(),
                    text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
                    text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
                    text.chars().flat_map(|c| u32::from(c).to_le_bytes()).collect(),
                    text.chars().flat_map(|c| u32::from(c).to_be_bytes()).collect(),
                ];
                for bytes in saved {
                    assert_eq!(objects(bytes), [clean()]);
                }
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
    assert_eq!(
        value(
            "[no, On, y, nO, 0755, 0o17, 0x1F, 1_000, 08, 1e3, 3.0, -.5, 1:20, 2001-01-01, ~, 1.2.3, =, -inf, 1e999]"
        ),
        json!([
            false,
            true,
            true,
            "nO",
            493,
            15,
            31,
            1000,
            8,
            1000,
            3,
            -0.5,
            "1:20",
            "2001-01-01",
            null,
            "1.2.3",
            "=",
            "-inf",
            "1e999"
        ])
    );
    assert_eq!(value("['no', \"0755\", !!str 1e3, !!int '7', !!binary aGk=]"), json!(["no", "0755", "1e3", 7, "hi"]));
    assert_eq!(value("80: a\ntrue: b\n'on': c"), json!({"80": "a", "true": "b", "on": "c"}));
    assert_eq!(value(r#"{"a": 3.0, "b": 1e3}"#), json!({"a": 3, "b": 1000}));
}

#[test]
fn json_may_have_comments_and_trailing_commas() {
    let text = "// one\n{\"a\": \"x // \\\" /* ,}\\\\\", /* two\n é */ \"b\": [1, // three\n],}";
    assert_eq!(value(text), json!({"a": "x // \" /* ,}\\", "b": [1]}));
    assert_eq!(value("{a: https://example.com/*}"), json!({"a": "https://example.com/*"}));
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
    assert_refused("a: 1\non: 2\n", 2, "kubectl reads the key on as \"true\"");
    assert_refused("a: 1\n? [b]\n: 2\n", 2, "a key must be text");
    assert_refused("a: &a {k: 1}\nb:\n  k: 2\n  <<: *a\n", 4, "put a single << first");
    assert_refused("a: 1\nb: .inf\n", 2, "cannot store");
    assert_refused("a: 1\nb: !Ref c\n", 2, "unknown tag !Ref");
    assert_refused("a: &a [*a]\n", 1, "anchor");
    assert_refused("a:\n\tb: 1\n", 2, "tab");
    assert_refused("a:\n\u{a0}\u{a0}b: 1\n", 2, "no-break");
    assert_refused("{\n// note\na: 1\n}", 3, "key must be a string");
    assert_refused("{a: 1,\n// note\nb: 2}", 2, "starts with #");
    assert_refused("```yaml\na: 1\n```\n", 1, "Markdown");
    assert_refused("a:\u{a0}1\nb: 2\n", 2, "no-break");
    assert_refused("{\"a\": 1}\n{\"a\": 2}\n{\"a\" 3}", 3, "invalid JSON");
    assert_refused(b"a: 1\nb: Z\xfcrich\n", 2, "not valid UTF-8");
    assert_refused(b"a: 1\nb\0:\0", 2, "mixes encodings");
    assert_refused(b"\xff\xfea\0\n\0b", 2, "UTF-16");
    assert_refused(format!("{CLEAN}---\napiVersion: v1\n"), 10, "no `kind`");
    assert_refused("kind: List\nitems: [{kind: Pod}]\n", 1, "item 1 of this document has no `apiVersion`");
    assert_eq!(parse_value("f", b"a: 1\n---\nb: 2\n").unwrap_err().line, Some(3));
}

#[test]
fn alias_bombs_and_deep_nesting_are_refused() {
    let mut bomb = "a0: &a0 [x, x, x, x, x, x, x, x, x]\n".to_owned();
    let mut tower = "a0: &a0 []\n".to_owned();
    for n in 1..200 {
        bomb += &format!("a{n}: &a{n} [{}]\n", format!("*a{}, ", n - 1).repeat(9));
        tower += &format!("a{n}: &a{n} [*a{}]\n", n - 1);
    }
    assert_refused(bomb, 6, "expand to more than");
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
        1 => scalar::number(random.f64() * 10f64.powi(random.i32(-30..30))),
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
        assert_eq!(parse_value("f", yaml.as_bytes()).map_err(|error| error.to_string()), Ok(written), "{yaml}");
    }
}

#[test]
fn a_stream_reads_back_as_its_objects() {
    assert_eq!(objects(to_yaml_stream(&[clean(), clean()])), [clean(), clean()]);
    assert_eq!(to_yaml(&clean()), CLEAN);
}
