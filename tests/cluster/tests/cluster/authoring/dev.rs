//! `windlass dev` in a project's folder.

use super::*;

#[test]
fn dev_rebuilds_on_save_and_outlives_compile_errors() {
    let project = new_project("memo", "rust");
    let source = project.join("src/lib.rs");
    edit(&source, "Ok(plan)", "Ok(plam)");
    let dev = Process::spawn(&mut windlass_in(&project, &["dev"]));
    let wait_log = |words: &str| {
        eventually_within(patience() * 5, &format!("dev to say {words}"), || {
            assert!(dev.status().is_none(), "dev has ended");
            dev.log().lines().find(|line| line.contains(words)).map(String::from)
        })
    };
    wait_log("cannot find value `plam`");
    wait_log("waiting for a change");
    edit(&source, "Ok(plam)", "Ok(plan)");

    let kubeconfig = wait_log("export KUBECONFIG=").replace("export KUBECONFIG=", "");
    let kubectl = |arguments: &str| {
        run(command("kubectl").current_dir(&project).env("KUBECONFIG", &kubeconfig).args(arguments.split(' ')))
    };
    let wait_text = |text: &str| {
        eventually_within(patience() * 5, &format!("the page to read {text:?}"), || {
            kubectl(r"get configmap welcome --output jsonpath={.data.page\.txt}").stdout == text
        });
    };
    let patch_spec = |spec: &str| kubectl(&format!(r#"patch page welcome --type merge --patch {{"spec":{spec}}}"#));
    kubectl("apply -f sample.yaml").succeeds();
    wait_text("Welcome\nMade with Windlass\n");

    edit(&source, "title: String,", "title: String, author: Option<Strung>,");
    wait_log("the last good one keeps running");
    patch_spec(r#"{"title":"Again"}"#).succeeds();
    wait_text("Again\nMade with Windlass\n");

    edit(&source, "Strung", "String");
    edit(&source, "cx.settings.footer.as_deref()", "page.spec.author.as_deref().or(cx.settings.footer.as_deref())");
    // The new field is kept only once the new CRD is installed.
    eventually_within(patience() * 5, "the CRD to have the new field", || {
        !patch_spec(r#"{"author":"Someone"}"#).stderr.contains("unknown field")
    });
    wait_text("Again\nSomeone\n");

    dev.signal(Signal::INT);
    dev.wait().succeeds();
    assert!(!Path::new(&kubeconfig).exists());
}

#[test]
fn dev_outside_a_project_says_how_to_start_one() {
    run(&mut windlass_in(&temp_dir(), &["dev"])).fails(&["not a plugin project", "windlass new"]);
}
