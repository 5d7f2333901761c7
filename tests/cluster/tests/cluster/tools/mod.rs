//! The commands that rehearse a pass or report on one: `render`, `test`, `diff`, `why` and `status`.

mod cases;
mod diff;
mod hooks;
mod render;
mod saved_files;
mod status;
mod why;

use std::{fs, path::Path};

use windlass_cluster_tests::*;

fn path(file: impl AsRef<Path>) -> String {
    file.as_ref().to_str().unwrap().to_owned()
}

fn built(plugin: &str) -> String {
    path(Plugin::built(plugin).file())
}

fn file_of(value: &Value) -> String {
    path(temp_file("given.json", value.to_string()))
}

fn probe(name: &str, spec: Value) -> Value {
    json!({"apiVersion": "test.windlass.dev/v1", "kind": "Probe", "metadata": {"name": name}, "spec": spec})
}

#[track_caller]
fn assert_hides(text: &str, words: &[&str]) {
    for word in words {
        assert!(!text.contains(word), "{word:?} is in:\n{text}");
    }
}

#[test]
fn completions_cover_the_commands_and_their_flags() {
    for shell in ["bash", "zsh", "fish", "powershell"] {
        assert_mentions(windlass(&["completions", shell]).succeeds(), &["render", "why", "kubeconfig"]);
    }
}

#[test]
fn each_commands_help_has_examples() {
    let names = "new build render test diff why status run dev serve release push pull inspect install completions";
    for name in names.split(' ') {
        assert_mentions(windlass(&[name, "--help"]).succeeds(), &["Examples:", &format!("windlass {name}")]);
    }
}
