//! `windlass install`: prints the objects that run a plugin.

use std::{path::PathBuf, process::ExitCode};

use anyhow::{Context, ensure};
use serde_json::Value;
use windlass_authoring::documents;
use windlass_core::{
    crd::{
        controller_plugin::{SecretName, Spec, USUAL_NAMESPACE, Verify},
        install::{self, Installation},
    },
    plugin::manifest::Manifest,
};

use crate::{
    outbound::HttpOptions,
    output::{describe_rule, note, print},
    remote::{Access, Verification},
};

const EXAMPLES: &str = "\
Examples:
  # Run a published plugin
  windlass install registry.example.com/team/website:1.0 --settings settings.yaml | kubectl apply --server-side -f -

  # Only its CRDs, for `windlass run`
  windlass install website.wasm --crds-only | kubectl apply --server-side -f -";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A plugin's .wasm file, or its reference in a registry
    #[arg(value_name = "FILE-or-REF")]
    plugin: String,
    /// The namespace of the host
    #[arg(short, long, value_name = "NS", default_value = USUAL_NAMESPACE)]
    namespace: String,
    /// The plugin's settings, in YAML or JSON
    #[arg(long, value_name = "FILE")]
    settings: Option<PathBuf>,
    /// Print only the plugin's CRDs
    #[arg(long)]
    crds_only: bool,
    /// The reference that the host is to pull [default: REF]
    #[arg(long, value_name = "REF")]
    image: Option<String>,
    /// The name of the ControllerPlugin and its ServiceAccount [default: the plugin's]
    #[arg(long)]
    name: Option<String>,
    #[command(flatten)]
    http: HttpOptions,
    /// Cover only the parents in these namespaces, with Roles there instead of cluster-wide rights
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    namespaces: Vec<String>,
    /// The shard that is to run the plugin
    #[arg(long, value_name = "NAME")]
    shard: Option<String>,
    /// A Secret in the host's namespace with credentials for the registry
    #[arg(long, value_name = "NAME")]
    pull_secret: Vec<String>,
    /// How often the host asks whether the tag has moved, such as 5m
    #[arg(long, value_name = "DURATION")]
    poll_interval: Option<String>,
    #[command(flatten)]
    access: Access,
    #[command(flatten)]
    verification: Verification,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let keys = args.verification.keys()?;
    let plugin = super::block_on(args.access.open(&args.plugin, keys.clone()))?;
    let manifest = &plugin.manifest;
    if args.crds_only {
        if manifest.crds.is_empty() {
            note(&format!("note: plugin {} brings no CRDs", manifest.name));
        }
        print(documents::to_yaml_stream(&install::crds(manifest)))?;
        return Ok(ExitCode::SUCCESS);
    }
    let image = args.image.or(plugin.origin.is_some().then_some(args.plugin));
    ensure!(image.as_ref().is_none_or(|image| windlass_registry::is_reference(image)), {
        "--image is not a reference; write it as registry.example.com/team/plugin:1.0"
    });
    let settings = args.settings.as_deref().map(documents::read_value).transpose().context("--settings")?;
    let spec = Spec {
        // The .invalid domain never resolves.
        image: image.clone().unwrap_or_else(|| format!("replace-me.invalid/{}:latest", manifest.name)),
        plain_http: args.access.plain_http,
        poll_interval: args.poll_interval,
        image_pull_secrets: args.pull_secret.into_iter().map(|name| SecretName { name }).collect(),
        verify: (!keys.is_empty()).then_some(Verify { keys }),
        settings: settings.unwrap_or(Value::Null),
        http: args.http.added_to(None)?,
        namespaces: args.namespaces,
        ..Spec::default()
    };
    let name = args.name.unwrap_or_else(|| manifest.name.clone());
    let installation = Installation { name, namespace: args.namespace, shard: args.shard, spec };
    let objects = install::objects(manifest, &installation)?;
    windlass_engine::check_policy(&installation.spec.policy().map_err(anyhow::Error::msg)?)?;
    print(documents::to_yaml_stream(&objects))?;
    if image.is_none() {
        note(&format!(
            "note: spec.image is the placeholder {}, since the host pulls from a registry; publish the file with \
             `windlass push` and give its reference with --image",
            installation.spec.image
        ));
    }
    note_what_to_review(manifest);
    Ok(ExitCode::SUCCESS)
}

fn note_what_to_review(manifest: &Manifest) {
    if !manifest.extra_rules.is_empty() {
        note("note: the plugin asks for extra rights, in the roles whose names end in :extra; review them:");
    }
    for rule in &manifest.extra_rules {
        note(&format!("  {}", describe_rule(rule)));
    }
}
