//! Printing results for people or for programs.

use std::io::{ErrorKind, Write};

use anyhow::Context;
use serde_json::Value;
use windlass_authoring::{
    documents,
    style::{BAD, NOTICE, printable},
};

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Format {
    Yaml,
    Json,
}

impl Format {
    pub fn print(self, value: &Value) -> anyhow::Result<()> {
        super::remote::print(match self {
            Self::Yaml => documents::to_yaml(value),
            Self::Json => format!("{value:#}\n"),
        })
    }
}

/// Colours are dropped unless the output is a terminal and NO_COLOR is unset. A closed pipe is no error.
pub fn show(text: &str) -> anyhow::Result<()> {
    match anstream::stdout().lock().write_all(text.as_bytes()) {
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
