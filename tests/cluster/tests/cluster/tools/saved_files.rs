//! Object files and settings files give `render` the same result however they were saved.

use super::*;

const PARENT: &str = "\
apiVersion: legion.legion-platform.org/v1alpha1
kind: ModelRoute
metadata:
  name: chat
spec:
  urlPrefix: /zürich
  modelDeployments:
  - mdName: \"no\"
    weight: 30
";
const TARGET: &str = "\
apiVersion: legion.legion-platform.org/v1alpha1
kind: ModelDeployment
metadata:
  name: \"no\"
spec:
  image: model
status:
  state: Ready
  serviceURL: no.example
  lastRevisionName: \"1e3\"
";
const SETTINGS: &str = "edgeHost: https://édge.example\nknativeNamespace: \"0755\"\n";

fn render(plugin: &str, objects: impl AsRef<[u8]>, settings: impl AsRef<[u8]>) -> Output {
    let (objects, settings) = (temp_file("objects.yaml", objects), temp_file("settings.yaml", settings));
    windlass(&["render", plugin, &path(objects), "--settings", &path(settings)])
}

fn clean() -> String {
    format!("{PARENT}---\n{TARGET}")
}

/// As editors and shells save any text.
fn savings(text: &str) -> Vec<Vec<u8>> {
    let windows = text.replace('\n', "\r\n");
    let marked = format!("\u{feff}{windows}");
    vec![
        marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        marked.into(),
        text.trim_end().into(),
        format!("---\n---\n# a comment\n{}...\n---\n", text.replace('\n', "  # more\n\n")).into(),
    ]
}

#[test]
fn object_files_read_like_clean_ones() {
    let plugin = built("model-route");
    let expected = render(&plugin, clean(), SETTINGS).succeeds();
    assert_mentions(&expected, &["/zürich", "revision: \"1e3\"", "namespace: \"0755\"", "mdName: \"no\""]);
    let objects = parse_yaml(&clean());
    let list = json!({"apiVersion": "v1", "kind": "List", "items": objects});
    let anchored =
        clean().replace("- mdName: \"no\"\n    weight", "- <<: &target {mdName: \"no\", weight: 1}\n    weight");
    let mut files = savings(&clean());
    files.extend(savings(&format!("{list:#}\n").replace("  ", "\t")).into_iter().take(4));
    files
        .extend([anchored, format!("{:#}{}", objects[0], objects[1]), format!("{TARGET}---\n{PARENT}")].map(Vec::from));
    for file in files {
        assert_eq!(render(&plugin, &file, SETTINGS).succeeds(), expected, "{}", String::from_utf8_lossy(&file));
    }
}

#[test]
fn settings_files_read_like_clean_ones() {
    let plugin = built("model-route");
    let expected = render(&plugin, clean(), SETTINGS).succeeds();
    let mut files = savings(SETTINGS);
    files.push(format!("{:#}", parse_yaml(SETTINGS)[0]).replace("  ", "\t").into());
    files.push("{<<: &all {edgeHost: 'https://édge.example'}, knativeNamespace: !!str 0755}".into());
    for file in files {
        assert_eq!(render(&plugin, clean(), &file).succeeds(), expected, "{}", String::from_utf8_lossy(&file));
    }
    assert_eq!(render(&plugin, clean(), "# none\n").succeeds(), render(&plugin, clean(), "{}").succeeds());
}

#[test]
fn what_kubectl_prints_reads_like_what_it_was_given() {
    let (t, plugin) = (Test::shared(), built("model-route"));
    let file = path(temp_file("objects.yaml", clean()));
    t.kubectl(&["apply", "-f", &file]).succeeds();
    let expected = render(&plugin, clean(), SETTINGS).documents();
    for format in ["yaml", "json"] {
        let saved = t.kubectl(&["get", "-f", &file, "-o", format, "--show-managed-fields"]).succeeds();
        let printed = render(&plugin, saved, SETTINGS).documents();
        assert_eq!((&printed[0]["spec"], &printed[1]["status"]), (&expected[0]["spec"], &expected[1]["status"]));
    }
}

#[test]
fn ambiguous_and_broken_files_name_the_file_the_line_and_the_cause() {
    let plugin = built("model-route");
    render(&plugin, format!("{PARENT}{TARGET}"), SETTINGS).fails(&["objects.yaml: line 10", "duplicate key", "---"]);
    render(&plugin, clean().replace("name: \"no\"", "name: no"), SETTINGS).fails(&["line 11", "boolean", "quotes"]);
    render(&plugin, clean(), format!("{SETTINGS}edgeHost: x\n")).fails(&["settings.yaml: line 3", "duplicate key"]);
    render(&plugin, clean(), "knativeNamespace: 0755\n").fails(&["settings.yaml", "knativeNamespace", "string"]);
    render(&plugin, "[".repeat(1_000_000), SETTINGS).fails(&["objects.yaml: line 1", "deeper than"]);
}
