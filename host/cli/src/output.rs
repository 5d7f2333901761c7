//! Printing results for people or for programs.

use std::io::{ErrorKind, Write};

use anyhow::Context;
use serde_json::Value;
use windlass_authoring::documents;
use windlass_core::plugin::manifest::PolicyRule;

use crate::style::{BAD, NOTICE, printable};

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Format {
    Yaml,
    Json,
}

impl Format {
    pub fn print(self, value: &Value) -> anyhow::Result<()> {
        print(match self {
            Self::Yaml => documents::to_yaml(value),
            Self::Json => format!("{value:#}\n"),
        })
    }
}

/// Writes the bytes as they are.
pub fn print(output: impl AsRef<[u8]>) -> anyhow::Result<()> {
    write(std::io::stdout().lock(), output.as_ref())
}

/// Colours are dropped unless the output is a terminal and NO_COLOR is unset.
pub fn show(text: &str) -> anyhow::Result<()> {
    write(anstream::stdout().lock(), text.as_bytes())
}

/// A reader that stops early, as `head` does, is no error.
fn write(mut stream: impl Write, bytes: &[u8]) -> anyhow::Result<()> {
    match stream.write_all(bytes).and_then(|()| stream.flush()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error).context("cannot write the output"),
        _ => Ok(()),
    }
}

pub fn note(text: &str) {
    let _ = writeln!(anstream::stderr(), "{}", printable(text));
}

pub fn warn(text: &str) {
    let _ = writeln!(anstream::stderr(), "{NOTICE}warning:{NOTICE:#} {}", printable(text));
}

pub fn complain(text: &str) {
    let lines: Vec<_> = text.lines().map(printable).collect();
    let _ = writeln!(anstream::stderr(), "{BAD}error:{BAD:#} {}", lines.join("\n"));
}

pub fn describe_rule(rule: &PolicyRule) -> String {
    let groups: Vec<&str> = rule.api_groups.iter().map(|group| if group.is_empty() { "core" } else { group }).collect();
    let named = if rule.resource_names.is_empty() {
        String::new()
    } else {
        format!(" named {}", rule.resource_names.join(", "))
    };
    format!("{} on {} ({}){named}", rule.verbs.join(", "), rule.resources.join(", "), groups.join(", "))
}
