//! The manual's examples and links, read from the Markdown. `authoring::tutorial` runs the tutorial, and `tests/guide`
//! compiles the Rust guide.

use std::{
    collections::BTreeSet,
    fs,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
};

use windlass_cluster_tests::*;

/// Code blocks, by their page and how they begin.
type Example = (&'static str, &'static str);

const HELLO: Example = ("README.md", "use k8s_openapi");
const PYTHON: Example = ("docs/python.md", "from dataclasses");
const PYTHON_HOOKS: Example = ("docs/writing-hooks.md", "from dataclasses");
const CASE: Example = ("docs/testing-plugins.md", "description:");
const MARK: Example = ("docs/children.md", "windlass.dev/mark:");
const LOG_LINE: Example = ("docs/observability.md", "{\"time\"");
const CONTROLLER_PLUGIN_OBJECT: Example = ("docs/controller-plugin.md", "apiVersion:");
const REGISTRY_CONFIG: Example = ("docs/registries.md", "mirrors:");
const GO_SETTINGS: [Example; 2] = [("docs/go-operators.md", "args:"), ("docs/manifest.md", "namespace:")];
const KUSTOMIZATION: Example = ("docs/operations.md", "resources:");
const CHART_VALUES: [Example; 2] = [("docs/operations.md", "shards:"), ("docs/observability.md", "env:")];
const IN_THE_GUIDE_CRATE: [Example; 6] = [
    ("docs/outside-systems.md", "use "),
    ("docs/writing-plugins.md", ""),
    ("docs/manifest.md", "{"),
    ("docs/writing-hooks.md", "use "),
    ("docs/writing-hooks.md", "mod "),
    ("docs/writing-hooks.md", "#[test]"),
];

struct Block {
    language: String,
    code: String,
}

struct Page {
    /// From the top of the repository.
    path: PathBuf,
    prose: String,
    blocks: Vec<Block>,
}

impl Page {
    fn read(path: impl Into<PathBuf>) -> Self {
        let mut page = Self { path: path.into(), prose: String::new(), blocks: Vec::new() };
        let text = fs::read_to_string(repo(&page.path)).unwrap();
        let mut lines = text.lines();
        while let Some(line) = lines.next() {
            if let Some(language) = line.trim_start().strip_prefix("```") {
                let code = lines.by_ref().take_while(|line| line.trim() != "```").flat_map(|line| [line, "\n"]);
                page.blocks.push(Block { language: language.into(), code: code.collect() });
            } else {
                page.prose.extend([line, "\n"]);
            }
        }
        page
    }

    fn link_targets(&self) -> Vec<String> {
        let text: String = self.prose.split('`').step_by(2).collect();
        let inline = text.split("](").skip(1).filter_map(|rest| rest.split(')').next());
        let defined = text.lines().filter_map(|line| Some(line.strip_prefix('[')?.split_once("]: ")?.1));
        inline.chain(defined).map(String::from).collect()
    }

    /// As GitHub derives them from headings.
    fn anchors(&self) -> Vec<String> {
        let headings = self.prose.lines().filter_map(|line| line.strip_prefix('#')?.split_once(' '));
        let is_dropped = |c: char| !c.is_alphanumeric() && !" -_".contains(c);
        headings.map(|(_, title)| title.to_lowercase().replace(is_dropped, "").replace(' ', "-")).collect()
    }

    /// The words of each simple command in the shell blocks and in the prose's code spans.
    fn commands(&self) -> Vec<Vec<String>> {
        let scripts = self.blocks.iter().filter(|block| block.language == "sh").map(|it| it.code.replace("\\\n", " "));
        let spans = self.prose.split('`').skip(1).step_by(2).map(|span| span.replace('\n', " "));
        let text = Vec::from_iter(scripts.chain(spans)).join("\n").replace(" | ", "\n").replace(" && ", "\n");
        let lines = text.lines().filter_map(|line| line.split(" #").next());
        lines.flat_map(|line| line.split(['(', ')'])).map(words).collect()
    }
}

fn words(command: &str) -> Vec<String> {
    let mut quoted = false;
    let ends_word = |c: char| {
        quoted ^= c == '"';
        c == ' ' && !quoted
    };
    command.split(ends_word).filter(|word| !word.is_empty()).map(plain).collect()
}

/// A word of a synopsis, such as `[--lang`, `rust|python]` or `NS`, as a user might type it.
fn plain(word: &str) -> String {
    let word = word.split(['|', '\\']).next().unwrap().trim_matches(['[', ']', '"', '\'']);
    if word.chars().all(|c| c.is_ascii_uppercase()) { word.to_lowercase() } else { word.into() }
}

fn pages_below(folder: &Path) -> Vec<Page> {
    let mut pages = Vec::new();
    for entry in fs::read_dir(repo(folder)).unwrap().map(Result::unwrap) {
        let name = entry.file_name().into_string().unwrap();
        if entry.file_type().unwrap().is_dir() && !name.starts_with('.') && name != "target" {
            pages.extend(pages_below(&folder.join(name)));
        } else if name.ends_with(".md") {
            pages.push(Page::read(folder.join(name)));
        }
    }
    pages
}

fn all_pages() -> Vec<Page> {
    pages_below(Path::new(""))
}

/// Each distinct command that begins with `program`, without that word.
fn uses_of(program: &str) -> BTreeSet<Vec<String>> {
    let commands = all_pages().into_iter().flat_map(|page| page.commands());
    let ours = commands.filter(|words| words.len() > 1 && words[0].rsplit('/').next() == Some(program));
    let uses = BTreeSet::from_iter(ours.map(|words| words[1..].to_vec()));
    assert!(!uses.is_empty(), "no page runs {program}");
    uses
}

#[track_caller]
fn example((page, start): Example) -> String {
    let found = Page::read(page).blocks.into_iter().filter(|block| block.code.starts_with(start));
    let mut found = Vec::from_iter(found);
    assert_eq!(found.len(), 1, "{page} should have one block that begins with {start:?}");
    found.remove(0).code
}

/// These programs parse all that comes before `--help`, and then do nothing. It is given twice in case a flag takes the
/// first as its value.
fn parse_only(program: &str, arguments: &[impl AsRef<str>]) -> Output {
    let arguments = arguments.iter().map(AsRef::as_ref).take_while(|word| *word != "--");
    run(command(program).args(arguments).args(["--help", "--help"]))
}

#[track_caller]
fn assert_server_accepts(t: &Test, objects: &str) {
    let objects = parse_yaml(objects);
    assert!(!objects.is_empty());
    for object in objects {
        let object = object.with(json!({"metadata": {"namespace": t.namespace}}));
        let path = t.path(&format!("{}/{}", object.text("/apiVersion"), object.text("/kind")), object.name());
        let path = format!("{path}?dryRun=All&fieldValidation=Strict&force=true&fieldManager=test");
        if let Err(refusal) = t.request("PATCH", &path, Some(("application/apply-patch+yaml", &object))) {
            panic!("{refusal}, for {object:#}");
        }
    }
}

fn field_names(json: &str) -> BTreeSet<String> {
    serde_json::from_str::<Value>(json).unwrap().as_object().unwrap().keys().cloned().collect()
}

#[test]
fn every_relative_link_and_anchor_resolves() {
    let mut broken = Vec::new();
    for page in all_pages() {
        for target in page.link_targets().iter().filter(|target| !target.contains("://")) {
            let (file, anchor) = target.split_once('#').unwrap_or((target, ""));
            let file = if file.is_empty() { page.path.clone() } else { page.path.with_file_name(file) };
            if !repo(&file).exists() || (!anchor.is_empty() && !Page::read(file).anchors().contains(&anchor.into())) {
                broken.push(format!("{}: {target}", page.path.display()));
            }
        }
    }
    assert!(broken.is_empty(), "these links lead nowhere: {broken:#?}");
}

#[test]
fn the_readme_links_to_every_page() {
    let targets = Page::read("README.md").link_targets();
    for page in pages_below(Path::new("docs")) {
        assert!(targets.iter().any(|target| page.path == Path::new(target)), "README.md lacks {:?}", page.path);
    }
}

#[test]
fn every_block_of_code_or_data_has_a_test() {
    let single = [HELLO, PYTHON, CASE, MARK, LOG_LINE, CONTROLLER_PLUGIN_OBJECT, REGISTRY_CONFIG, KUSTOMIZATION];
    let tested = [&single[..], &CHART_VALUES, &IN_THE_GUIDE_CRATE, &GO_SETTINGS, &[PYTHON_HOOKS]].concat();
    for page in pages_below(Path::new("docs")).into_iter().chain([Page::read("README.md")]) {
        for block in page.blocks.iter().filter(|it| ["rust", "python", "yaml", "json"].contains(&&*it.language)) {
            let is_it = |(path, start): &Example| page.path == Path::new(path) && block.code.starts_with(start);
            assert!(tested.iter().any(is_it), "add a test to manual.rs for this in {:?}:\n{}", page.path, block.code);
        }
    }
}

#[test]
fn the_settings_of_a_go_operator_give_rights_to_their_secrets() {
    let plugin = Plugin::built_from_go("gizmo").file();
    for (page, secret) in GO_SETTINGS.into_iter().zip(["- shop-client", "- shop-keys"]) {
        let settings = temp_file("settings.yaml", example(page));
        let [plugin, settings] = [&plugin, &settings].map(|file| file.to_str().unwrap());
        let printed = windlass(&["install", plugin, "--image", "example.com/gizmo:1", "--settings", settings]);
        assert_mentions(printed.succeeds(), &[secret]);
    }
}

#[test]
fn windlass_parses_every_command_line() {
    parse_only("windlass", &["install", "a.wasm", "--no-such-flag"]).fails(&["--no-such-flag"]);
    parse_only("windlass", &["new", "a", "--lang", "cobol"]).fails(&["cobol"]);
    // The reference writes `windlass COMMAND --help`.
    for arguments in uses_of("windlass").iter().filter(|arguments| arguments[0] != "command") {
        let output = parse_only("windlass", arguments);
        // Prose may name a flag without its value.
        if !output.stderr.contains("a value is required") {
            output.succeeds();
        }
    }
}

#[test]
fn other_tools_know_the_flags_that_they_are_given() {
    for program in ["kubectl", "helm", "oras", "cosign"] {
        parse_only(program, &["version", "--no-such-flag"]).fails(&["--no-such-flag"]);
        // Prose may name a flag without its subcommand.
        for arguments in uses_of(program).iter().filter(|arguments| !arguments[0].starts_with("--")) {
            parse_only(program, arguments).succeeds();
        }
    }
}

#[test]
fn commands_name_only_targets_and_files_that_exist() {
    let help = run(command("make").arg("help").current_dir(repo(""))).succeeds();
    let targets = Vec::from_iter(help.lines().filter_map(|line| line.split(' ').next()));
    for word in uses_of("make").iter().flatten().filter(|word| !word.contains('=') && !word.starts_with('-')) {
        assert!(targets.contains(&word.as_str()), "`make help` does not list {word}");
    }
    for page in all_pages() {
        for word in page.commands().iter().flatten() {
            let path = word.rsplit('=').next().unwrap();
            let is_ours = ["plugins/", "deploy/", "scripts/"].iter().any(|folder| path.starts_with(folder));
            let is_pattern = path.contains("NAME") || path.contains('*');
            assert!(!is_ours || is_pattern || repo(path).exists(), "{:?} names the missing {path}", page.path);
        }
    }
}

#[test]
fn the_readme_shows_the_hello_plugin_whole() {
    assert_eq!(example(HELLO), fs::read_to_string(repo("plugins/hello/src/lib.rs")).unwrap());
}

/// Natively, since a build costs a compilation of CPython.
#[test]
fn the_python_controller_declares_and_plans_its_page() {
    let pass = r#"
import json
page = Page.from_json({"metadata": {"name": "a"}, "spec": {"title": "Hi"}})
children = [child.object for child in Pages().desire(page, None)._children]
print(json.dumps({"manifest": plugin.manifest, "children": children}))
"#;
    let file = temp_file("plugin.py", example(PYTHON) + pass);
    let printed = run(command("python3").arg("-B").arg(file).env("PYTHONPATH", repo("plugins/sdk-python"))).documents();
    assert_eq!(printed[0]["children"], json!([config_map("a", json!({"page.txt": "Hi"}))]));

    let carrier = Plugin::built("script").with_manifest(|manifest| *manifest = printed[0]["manifest"].clone());
    let inspected = run(command("windlass").arg("inspect").arg(carrier.file())).succeeds();
    assert_mentions(inspected, &["handbook", "Page", "ConfigMap"]);
}

#[test]
fn the_python_hooks_declare_themselves_and_convert_their_pool() {
    let convert = r#"
import json
old = {"apiVersion": "example.com/v1", "kind": "Pool", "metadata": {"name": "a"}, "spec": {"size": 3}}
print(json.dumps({"manifest": plugin.manifest, "converted": plugin._convert(old, "example.com/v2")}))
"#;
    let file = temp_file("plugin.py", example(PYTHON_HOOKS) + convert);
    let printed = run(command("python3").arg("-B").arg(file).env("PYTHONPATH", repo("plugins/sdk-python"))).documents();
    assert_eq!(printed[0]["converted"]["spec"], json!({"replicas": 3}));

    let carrier = Plugin::built("script").with_manifest(|manifest| *manifest = printed[0]["manifest"].clone());
    let inspected = run(command("windlass").arg("inspect").arg(carrier.file())).succeeds();
    assert_mentions(inspected, &["Mutator pool", "Validator pool", "v1, v2 (stored)"]);
}

#[test]
fn the_case_plays_all_of_its_steps() {
    let steps = temp_file("case.yaml", example(CASE).replace("Website", "Script"));
    let parent = script("shop", [child(deployment("shop", "nginx"))]);
    fs::write(steps.with_file_name("objects.yaml"), parent.to_string()).unwrap();
    let plugin = Plugin::built("script").file();
    run(command("windlass").args(["test", "--update", "--plugin"]).arg(plugin).arg(steps.parent().unwrap())).succeeds();

    let expected = read_yaml(steps.with_file_name("expected.yaml")).remove(0);
    assert_mentions(expected.with(json!({"then": null})), &["exceeded quota"]);
    assert_mentions(&expected["then"][0], &["created"]);
    assert_eq!(expected.items("/then").len(), 3);
}

#[test]
fn the_mark_and_the_log_line_have_the_fields_of_real_ones() {
    let t = Test::shared();
    let host = t.run("script");
    let second = child(config_map("b", json!({}))).with(json!({"after": ["a"]}));
    t.create(script("web", [child(config_map("a", json!({}))), second]));

    let pointer = "/windlass.dev~1mark";
    let (shown, real) = (parse_yaml(&example(MARK)).remove(0), t.wait_for("ConfigMap", "b"));
    assert_eq!(field_names(shown.text(pointer)), field_names(real["metadata"]["annotations"].text(pointer)));
    assert_eq!(field_names(&example(LOG_LINE)), field_names(&host.wait_log(&["\"reconciled\""])));
}

#[test]
fn the_api_server_accepts_the_controller_plugin() {
    assert_server_accepts(&Test::shared(), &example(CONTROLLER_PLUGIN_OBJECT));
}

#[test]
fn the_chart_takes_the_values() {
    let t = Test::shared();
    let render = |values: &str| {
        let mut helm = command("helm");
        helm.args(["template", "windlass"]).arg(repo("deploy/helm/windlass")).args(["--set", "crds.install=false"]);
        run(helm.arg("--values").arg(temp_file("values.yaml", values))).succeeds()
    };
    let plain = render("{}");
    for values in CHART_VALUES.map(example) {
        let objects = render(&values);
        assert_ne!(objects, plain, "these change nothing:\n{values}");
        assert_server_accepts(&t, &objects);
    }
}

#[test]
fn the_kustomization_replaces_the_image() {
    let dir = temp_dir();
    symlink(repo(""), dir.join("windlass")).unwrap();
    fs::create_dir(dir.join("overlay")).unwrap();
    fs::write(dir.join("overlay/kustomization.yaml"), example(KUSTOMIZATION)).unwrap();
    let objects = run(command("kubectl").arg("kustomize").arg(dir.join("overlay"))).succeeds();
    assert_mentions(objects, &["image: registry.example.com/windlass:"]);
}

#[test]
fn a_pull_takes_the_registry_configuration_and_trusts_its_ca() {
    let _installs_the_tls_provider = Test::shared();
    let registry = Stub::start_tls(|_| Answer::new(404, ""));
    let config = parse_yaml(&example(REGISTRY_CONFIG)).remove(0);
    assert_eq!(config.items("/caFiles").len(), 1);
    let config = config.with(json!({"caFiles": [temp_file("ca.pem", registry.ca())]}));

    let mut pull = command("windlass");
    pull.args(["pull", &format!("127.0.0.1:{}/web:1.0", registry.port())]).env("DOCKER_CONFIG", temp_dir());
    let said = run(pull.arg("--registry-config").arg(temp_file("registries.json", config.to_string()))).fails(&[]);
    assert!(registry.requests().iter().any(|request| request.path.starts_with("/v2/")), "{said}");
}
