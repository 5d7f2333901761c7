//! `windlass install`: prints the objects that run a plugin, or checks the cluster and applies them.

mod rollout_options;
mod spec_options;

use std::process::ExitCode;

use anyhow::{Context, ensure};
use serde_json::Value;
use windlass_authoring::documents;
use windlass_cluster::Api;
use windlass_core::{
    crd::{
        controller_plugin::{Spec, USUAL_NAMESPACE},
        install::{self, BadInstallation, Installation},
        verify::Verify,
    },
    object::Key,
    plugin::manifest::Manifest,
    webhook::configuration::{Target, parse_url},
};
use windlass_engine::safeguards::roles::namespace_is_deleted;

use self::spec_options::SpecOptions;
use super::runtime::block_on;
use crate::{
    apply::{Changes, Installed},
    connect::Connection,
    input::Packaged,
    output::{describe_rule, note, print},
    remote::{Access, Verification},
};

const EXAMPLES: &str = "\
Examples:
  # Install a published plugin
  windlass install registry.example.com/team/website:1.0 --settings settings.yaml --apply

  # Upgrade it, keeping its settings
  windlass install registry.example.com/team/website:1.1 --apply

  # Upgrade the parents with a label first, then a tenth of them, then the rest
  windlass install registry.example.com/team/website:1.2 --canary tier=dev --waves 10% --apply

  # Only its CRDs, for `windlass run`
  windlass install website.wasm --crds-only --apply

  # Print everything, with no cluster, for GitOps
  windlass install registry.example.com/team/website:1.0 --settings settings.yaml >website.yaml";

const NEEDS_IMAGE: &str =
    "the host pulls from a registry; publish the file with `windlass push` and give its reference with --image";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A plugin's .wasm file, or its reference in a registry
    #[arg(value_name = "FILE-or-REF")]
    plugin: String,
    /// Check the cluster, then apply the objects instead of printing them; what no option names is kept
    #[arg(long)]
    apply: bool,
    /// Only check
    #[arg(long, requires = "apply")]
    dry_run: bool,
    /// Keep nothing of the installed ControllerPlugin's spec and shard
    #[arg(long, requires = "apply")]
    reset: bool,
    /// A field that stored objects may lose to the new CRD, such as Website.spec.theme
    #[arg(long, value_name = "KIND.PATH", requires = "apply")]
    allow_pruning: Vec<String>,
    /// Leave the plugin's CRDs out
    #[arg(long, conflicts_with = "crds_only")]
    skip_crds: bool,
    /// The namespace of the host
    #[arg(short, long, value_name = "NS", default_value = USUAL_NAMESPACE)]
    namespace: String,
    /// Only the plugin's CRDs
    #[arg(long)]
    crds_only: bool,
    /// The reference that the host is to pull [default: REF]
    #[arg(long, value_name = "REF")]
    image: Option<String>,
    /// The name of the ControllerPlugin and its ServiceAccount [default: the plugin's]
    #[arg(long)]
    name: Option<String>,
    /// The shard that is to run the plugin
    #[arg(long, value_name = "NAME")]
    shard: Option<String>,
    /// Where the API server reaches the host's webhooks [default: the chart's Service]
    #[arg(long, value_name = "https://HOST:PORT", value_parser = parse_url)]
    webhook_url: Option<String>,
    #[command(flatten)]
    access: Access,
    #[command(flatten)]
    verification: Verification,
    #[command(flatten)]
    connection: Connection,
    #[command(flatten)]
    spec: SpecOptions,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    block_on(async {
        let verify = args.verification.read()?;
        let plugin = args.access.open(&args.plugin, verify.clone()).await?;
        if args.crds_only && plugin.manifest.crds.is_empty() {
            note(&format!("note: plugin {} brings no CRDs", plugin.manifest.name));
        }
        if args.apply {
            apply(&args, &plugin, verify).await?;
        } else {
            print_objects(&args, &plugin, verify)?;
        }
        if !args.crds_only {
            note_what_to_review(&plugin.manifest);
        }
        Ok(ExitCode::SUCCESS)
    })
}

impl Args {
    /// None for a file with no `--image`.
    fn image(&self, plugin: &Packaged) -> anyhow::Result<Option<String>> {
        let image = self.image.clone().or(plugin.origin.is_some().then(|| self.plugin.clone()));
        ensure!(image.as_ref().is_none_or(|image| windlass_registry::is_reference(image)), {
            "--image is not a reference; write it as registry.example.com/team/plugin:1.0"
        });
        Ok(image)
    }

    fn name<'a>(&'a self, manifest: &'a Manifest) -> &'a str {
        self.name.as_deref().unwrap_or(&manifest.name)
    }

    fn target(&self, manifest: &Manifest) -> Target {
        let (name, namespace) = (self.name(manifest).into(), self.namespace.clone());
        Target { name, namespace, shard: self.shard.clone(), url: self.webhook_url.clone() }
    }

    fn crds(&self, manifest: &Manifest, target: &Target) -> Vec<Value> {
        if self.skip_crds { Vec::new() } else { install::crds(manifest, target) }
    }

    /// What is installed, or nothing, with the options put over it.
    fn spec(&self, image: String, verify: Option<Verify>, mut spec: Spec) -> anyhow::Result<Spec> {
        // That one registry has no TLS says nothing of another.
        let same_registry = spec.image.split('/').next() == image.split('/').next();
        spec.plain_http = self.access.plain_http || (spec.plain_http && same_registry);
        spec.image = image;
        spec.verify = spec_options::signers(verify, spec.verify);
        self.spec.put_over(spec)
    }

    /// All but the CRDs. The ControllerPlugin comes last.
    fn objects(&self, manifest: &Manifest, spec: Spec, target: Target) -> anyhow::Result<Vec<Value>> {
        let Target { name, namespace, shard, url: webhook_url } = target;
        let installation = Installation { name, namespace, shard, webhook_url, spec };
        let mut objects = match install::objects(manifest, &installation) {
            Err(BadInstallation::Settings(error))
                if self.spec.settings.is_none() && !installation.spec.settings.is_null() =>
            {
                return Err(error)
                    .context("the installed settings do not suit this version; give others with --settings");
            }
            objects => objects?,
        };
        if manifest.resident.is_some() && !installation.spec.namespaces.is_empty() {
            note(
                "note: with --namespaces it can only read cluster-scoped objects, and its webhooks guard neither those nor other namespaces",
            );
        }
        windlass_engine::check_policy(&installation.spec.policy().map_err(anyhow::Error::msg)?)?;
        objects.retain(|object| object["kind"] != "CustomResourceDefinition");
        Ok(objects)
    }
}

fn print_objects(args: &Args, plugin: &Packaged, verify: Option<Verify>) -> anyhow::Result<()> {
    let manifest = &plugin.manifest;
    let target = args.target(manifest);
    let mut objects = args.crds(manifest, &target);
    if !args.crds_only {
        let given = args.image(plugin)?;
        // The .invalid domain never resolves.
        let image = given.clone().unwrap_or_else(|| format!("replace-me.invalid/{}:latest", manifest.name));
        objects.extend(args.objects(manifest, args.spec(image.clone(), verify, Spec::default())?, target)?);
        if given.is_none() {
            note(&format!("note: spec.image is the placeholder {image}, since {NEEDS_IMAGE}"));
        }
    }
    print(documents::to_yaml_stream(&objects))
}

async fn apply(args: &Args, plugin: &Packaged, verify: Option<Verify>) -> anyhow::Result<()> {
    let api = Api::new(args.connection.config().await?, Default::default())?;
    let (target, installed) = find_installed(args, &plugin.manifest, &api).await.context("nothing was changed")?;
    let mut changes = Changes::new(&api, &target);
    let checked = async {
        for crd in args.crds(&plugin.manifest, &target) {
            changes.add_crd(&plugin.manifest, crd, &args.allow_pruning).await?;
        }
        let notes = if args.crds_only {
            Vec::new()
        } else {
            add_plugin(args, plugin, verify, target.clone(), installed, &api, &mut changes).await?
        };
        changes.check().await?;
        anyhow::Ok(notes)
    };
    let notes = checked.await.context("nothing was changed")?;
    if args.dry_run {
        print("every check passed (dry run)\n")?;
    } else {
        changes.apply().await?;
    }
    for text in notes {
        note(&format!("note: {text}"));
    }
    Ok(())
}

/// The ControllerPlugin that is there, and where the hooks are to be served: as the options say, or else as they are.
async fn find_installed(args: &Args, manifest: &Manifest, api: &Api) -> anyhow::Result<(Target, Option<Installed>)> {
    let mut target = args.target(manifest);
    let key = Key::new(&target.namespace, &target.name);
    let installed = match args.crds_only {
        // A cluster for `windlass run` has no host.
        true if !manifest.conversions.is_empty() => Installed::find(api, &key).await.unwrap_or_default(),
        true => None,
        false => Installed::find(api, &key).await?,
    };
    if let Some(installed) = installed.as_ref().filter(|_| !args.reset) {
        target.shard = target.shard.or(installed.shard());
        target.url = target.url.or(installed.webhook_url());
    }
    Ok((target, installed))
}

/// Adds the RBAC, the webhook configurations and the ControllerPlugin, and returns what the user should know of them.
async fn add_plugin(
    args: &Args,
    plugin: &Packaged,
    verify: Option<Verify>,
    target: Target,
    installed: Option<Installed>,
    api: &Api,
    changes: &mut Changes<'_>,
) -> anyhow::Result<Vec<String>> {
    let manifest = &plugin.manifest;
    let name = args.name(manifest);
    let image = args.image(plugin)?.context(NEEDS_IMAGE)?;
    let kept = if args.reset { None } else { installed.as_ref() };
    let mut spec = args.spec(image, verify.clone(), kept.map(|kept| kept.spec.clone()).unwrap_or_default())?;
    // The host would refuse the code, but the artifact's roles and CRDs are applied here.
    if let Some(origin) = plugin.origin.as_ref().filter(|_| spec.verify != verify) {
        let name = args.plugin.split_once('@').map_or(args.plugin.as_str(), |(name, _)| name);
        let source = args.access.source(&format!("{name}@{}", origin.digest), spec.verify.clone());
        let resolved = args.access.registries("Verifying")?.resolve(&source).await;
        resolved.context("the installed ControllerPlugin demands a signature")?;
    }
    if let (Some(installed), Some(origin), None) = (&installed, &plugin.origin, &args.image) {
        pin_if_moved(&mut spec, installed, &origin.digest);
    }
    let mut objects = args.objects(manifest, spec, target)?;
    let mut resource = objects.pop().expect("the ControllerPlugin comes last");
    if let Some(kept) = kept {
        use_account(kept.spec.service_account_name.as_deref(), name, &mut objects, &mut resource);
    }

    let digest = match &plugin.origin {
        Some(origin) => origin.digest.clone(),
        None => windlass_registry::digest_when_pushed(&plugin.component, manifest).unwrap_or_default(),
    };
    let may_revoke = installed.as_ref().is_none_or(|it| it.has_finished_rollout(&digest, &resource["spec"]));
    let mut notes = Vec::new();
    // A namespace that is named for the first time has to exist, since it may be misspelt.
    for namespace in installed.iter().flat_map(|installed| &installed.spec.namespaces) {
        let is_there = |object: &Value| object["metadata"]["namespace"] == *namespace;
        if objects.iter().any(is_there) && namespace_is_deleted(api, namespace).await {
            objects.retain(|object| !is_there(object));
            notes.push(format!("namespace {namespace} was deleted, so it gets no roles; take it out of --namespaces"));
        }
    }
    let mut keeps_rights = false;
    for object in objects {
        if object["kind"] == "Namespace" {
            changes.add_namespace(object).await?;
        } else {
            keeps_rights |= changes.add_grant(object, may_revoke).await?;
        }
    }
    if keeps_rights {
        notes.push(format!(
            "the roles keep rights that only the earlier revision needs; run this command again once {name} is \
             UpToDate, to take them away"
        ));
    }
    if installed.is_some() && may_revoke {
        for role in changes.unused_roles(&format!("windlass:{}:{name}", args.namespace)).await {
            notes.push(format!("the plugin no longer needs {role}; delete it and its binding"));
        }
    }
    changes.add_controller_plugin(resource, installed.as_ref(), digest);
    Ok(notes)
}

/// With no poll interval the host resolves a tag only when `spec.image` changes, so a tag that has moved needs its digest.
fn pin_if_moved(spec: &mut Spec, installed: &Installed, digest: &str) {
    let pinned = format!("{}@{digest}", spec.image);
    let has_moved = installed
        .status
        .last_good()
        .is_some_and(|(running, active)| active.spec.image == spec.image && running != digest);
    if spec.poll_interval.is_none() && !spec.image.contains('@') && (has_moved || installed.spec.image == pinned) {
        spec.image = pinned;
    }
}

/// Keeps the ControllerPlugin's choice of ServiceAccount, and binds the roles to that one.
fn use_account(account: Option<&str>, name: &str, rbac: &mut Vec<Value>, resource: &mut Value) {
    let Some(spec) = resource["spec"].as_object_mut() else { return };
    match account {
        Some(account) => spec.insert("serviceAccountName".into(), account.into()),
        None => spec.remove("serviceAccountName"),
    };
    if let Some(account) = account.filter(|account| *account != name) {
        rbac.retain(|object| object["kind"] != "ServiceAccount");
        for subject in rbac.iter_mut().filter_map(|object| object.pointer_mut("/subjects/0/name")) {
            *subject = account.into();
        }
    }
}

fn note_what_to_review(manifest: &Manifest) {
    for hook in manifest.hooks.iter().filter(|hook| !hook.resource.is_custom()) {
        note(&format!(
            "note: the plugin's hook {} sees, and can {}, writes of {}",
            hook.name, hook.type_, hook.resource
        ));
    }
    if let Some(resident) = &manifest.resident {
        for webhook in resident.webhooks.iter().filter(|webhook| webhook.is_on_built_in()) {
            let (name, type_) = (&webhook.name, webhook.type_);
            note(&format!("note: the plugin's webhook {name} sees, and can {type_}, writes of built-in kinds"));
        }
        note("note: a resident plugin may use its rights as it likes; review them with `windlass inspect`");
    }
    if !manifest.extra_rules.is_empty() {
        note("note: the plugin asks for extra rights, in the roles whose names end in :extra; review them:");
    }
    for rule in &manifest.extra_rules {
        note(&format!("  {}", describe_rule(rule)));
    }
}
