//! `windlass compile`: the process in which the host compiles a plugin.

use std::process::ExitCode;

#[derive(clap::Args)]
pub struct Args {
    address_space: String,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    windlass_sandbox::compile_as_child(&args.address_space).map_err(anyhow::Error::msg)?;
    Ok(ExitCode::SUCCESS)
}
