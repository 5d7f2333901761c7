//! The tutorial's commands, read from the page and run as they stand.

use super::*;

#[test]
fn the_tutorial_leads_from_an_empty_folder_to_a_ready_parent() {
    let t = Test::shared();
    let operator = t.operator();
    let page = fs::read_to_string(repo("docs/tutorial.md")).unwrap();
    // The tests have done the setting up.
    let page = page.split_once("## Start a project").unwrap().1;
    let blocks = page.split("```sh\n").skip(1).map(|rest| rest.split_once("```").unwrap().0);
    // What the page tells the reader to put in: the registry and the host's namespace.
    let image = format!("{} --plain-http", operator.registry.image("handbook:0.1.0"));
    let script = String::from_iter(blocks)
        .replace("registry.example.com/handbook:0.1.0", &image)
        .replace("windlass-system", &operator.namespace);
    assert_mentions(&script, &["windlass new", "windlass build", "windlass test", "windlass push", "windlass install"]);

    let dir = temp_dir();
    let mut shell = with_toolchain(t.command("bash"), &dir);
    let script = format!("PATH=\"$0:$PATH\"\n{script}");
    shell.args(["-euxo", "pipefail", "-c", &script]).arg(windlass_binary().parent().unwrap());
    let printed = run(&mut shell).succeeds();

    assert_mentions(printed, &["reason: InvalidSpec", "spec.title: must not be empty", "About us"]);
    t.wait_condition("handbook.example.com/v1/Page", "welcome", "Ready", "True");
    assert_eq!(t.get("ConfigMap", "welcome")["data"]["page.txt"], "Welcome\nMade with Windlass\n");
    let project = dir.join("handbook");
    let crds = read_yaml(project.join("dist/crds/pages.handbook.example.com.yaml"));
    assert_eq!(crds[0]["spec"]["names"]["kind"], "Page");
    let lock = fs::read_to_string(project.join("Cargo.lock")).unwrap();
    let sdk = lock.split("[[package]]").find(|package| package.contains("name = \"windlass-sdk\"")).unwrap();
    assert!(!sdk.contains("source ="), "the SDK must come from no registry: {sdk}");
}
