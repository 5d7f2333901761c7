//! Plugins in a real registry, and their compiled code.

use std::{
    fs,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
};

use serde_json::{Value, json};
use windlass_cluster_tests::{Object, Plugin, Registry, command, repo, run, temp_dir, temp_file};

use crate::rig::HOST_NAMESPACE;

pub struct Shelf {
    registry: Registry,
    windlass: String,
}

/// What `windlass install` prints for a plugin in the registry.
pub struct Published {
    pub objects: Vec<Value>,
}

impl Published {
    /// Merges these fields into the spec of its ControllerPlugin, which is printed last.
    pub fn with_spec(mut self, spec: Value) -> Self {
        let plugin = self.objects.last_mut().unwrap();
        *plugin = plugin.with(json!({"spec": spec}));
        self
    }
}

/// A new `--cache-dir` with nothing pulled, whose compiled code is kept from run to run.
pub fn warm_cache() -> PathBuf {
    let (cache, compiled) = (temp_dir(), repo("target/bench-cache/compiled"));
    fs::create_dir_all(&compiled).unwrap();
    symlink(compiled, cache.join("compiled")).unwrap();
    cache
}

impl Shelf {
    pub fn new(windlass: &Path) -> Self {
        Self { registry: Registry::plain(), windlass: windlass.display().to_string() }
    }

    /// Compiles it into the [`warm_cache`] unless it is there, and pushes it.
    pub fn publish(&self, plugin: &Plugin, settings: Value) -> Published {
        self.publish_with(plugin, settings, &[])
    }

    /// The same with more options for `windlass install`.
    pub fn publish_with(&self, plugin: &Plugin, settings: Value, options: &[&str]) -> Published {
        let mut compile = command(&self.windlass);
        compile.args(["build", "--from"]).arg(plugin.file()).arg("-o").arg(temp_dir().join("unused.wasm"));
        run(compile.arg("--cache-dir").arg(warm_cache())).succeeds();

        self.publish_uncompiled(plugin, settings, options)
    }

    pub fn publish_uncompiled(&self, plugin: &Plugin, settings: Value, options: &[&str]) -> Published {
        let file = plugin.file();
        let image = self.push(&file, &format!("{}:latest", plugin.name));
        let mut install = command(&self.windlass);
        install.arg("install").arg(file).args(["--image", &image, "--namespace", HOST_NAMESPACE, "--plain-http"]);
        if !settings.is_null() {
            install.arg("--settings").arg(temp_file("settings.json", settings.to_string()));
        }
        Published { objects: run(install.args(options)).documents() }
    }

    /// Pushes to `repository:tag` and returns the reference. It returns as soon as the push ends, so it can be timed.
    pub fn push(&self, file: &Path, name: &str) -> String {
        let image = self.registry.image(name);
        let mut push = self.registry.command(&self.windlass);
        let output = push.arg("push").arg(file).args([&image, "--plain-http"]).output().unwrap();
        assert!(output.status.success(), "cannot push {image}: {}", String::from_utf8_lossy(&output.stderr));
        image
    }
}
