//! The `windlass` command.

mod allocator;
mod apply;
mod cache;
mod changes;
mod commands;
mod connect;
mod dry_run;
mod hosting;
mod input;
mod live;
mod outbound;
mod output;
mod plugin_files;
mod project_watch;
mod remote;
mod sdks;
mod style;

use std::process::ExitCode;

use clap::Parser;

/// Run Kubernetes controllers as sandboxed WebAssembly plugins.
#[derive(Parser)]
#[command(name = "windlass", version)]
struct Cli {
    #[command(subcommand)]
    command: commands::Command,
}

fn main() -> ExitCode {
    allocator::return_large_blocks();
    let cli = Cli::parse();
    #[allow(deprecated, reason = "the alternative, aws-lc, adds minutes to every cold build")]
    let mut tls = rustls::crypto::ring::default_provider();
    // Each watch has a connection of its own, and a key exchange on P-384 costs both ends many times as much.
    tls.kx_groups.sort_by_key(|group| group.name() != rustls::NamedGroup::X25519);
    // Fails only if a provider is installed already.
    let _ = tls.install_default();
    cli.command.run().unwrap_or_else(|error| {
        output::complain(&format!("{error:#}"));
        ExitCode::FAILURE
    })
}
