//! `windlass resolve`: a person's word on an entry of a parent's journal.

use std::{path::PathBuf, process::ExitCode};

use anyhow::{Context, bail, ensure};
use jiff::Timestamp;
use windlass_core::{
    journal::{self, Journal, Resource, Signer},
    object::{Id, Key, Kind, Object, write::Write},
    text::is_object_name,
};
use windlass_engine::signing_key;

use super::runtime::block_on;
use crate::{
    dry_run::{Cluster, ClusterArgs},
    input::Packaged,
    live,
    output::{note, print, show},
    style::table,
};

const MANAGER: &str = "windlass-resolve";
const ATTEMPTS: usize = 4;

#[derive(clap::Args)]
#[command(after_help = "\
With none of --id, --forget and --done, the entries are listed and nothing changes. --id needs the right to read the host's \
signing key. The plugin deletes an imported resource with its parent.

Examples:
  # The resource was created after all, or exists and is to be imported
  windlass resolve record/www record -n shop --id r-1042

  # It does not exist, so the plugin may create it
  windlass resolve record/www record -n shop --forget")]
pub struct Args {
    /// The parent. KIND may be a plural or a short name, with or without its group
    #[arg(value_name = "KIND/NAME")]
    parent: String,
    /// The entry's key [default: that of the only entry]
    key: Option<String>,
    /// The parent's namespace [default: the context's]
    #[arg(short, long, value_name = "NS")]
    namespace: Option<String>,
    /// The resource exists, and has this id
    #[arg(long, value_name = "ID", group = "verdict")]
    id: Option<String>,
    /// Remove the entry: the resource does not exist, or is to be left behind
    #[arg(long, group = "verdict")]
    forget: bool,
    /// For a child that runs once: it has run
    #[arg(long, group = "verdict")]
    done: bool,
    /// Change an entry that is not in doubt, though nothing will then delete what it stood for
    #[arg(long, requires = "verdict")]
    force: bool,
    /// The controller whose journal is meant, if the parent has several
    #[arg(long, value_name = "NAME")]
    controller: Option<String>,
    /// The plugin's file, to import into a parent that no ControllerPlugin covers
    #[arg(long, value_name = "FILE")]
    plugin: Option<PathBuf>,
    /// Where the host keeps its key [default: the ControllerPlugin's namespace, or else that of `windlass run`]
    #[arg(long, value_name = "NS")]
    signing_key_namespace: Option<String>,
    #[command(flatten)]
    cluster: ClusterArgs,
}

/// A journal that the parent has or may get.
struct Candidate {
    annotation: String,
    /// That of the ControllerPlugin, if one runs the controller.
    host_namespace: Option<String>,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let (typed, name) = args.parent.split_once('/').context("name the parent as KIND/NAME, such as record/www")?;
    ensure!(is_object_name(name), "{name:?} is not the name of an object");
    args.id.as_deref().map(journal::check_id).transpose()?;
    block_on(async {
        let cluster = args.cluster.connect_with(Default::default()).await?;
        let kinds = live::resolve_kind(&cluster.api, typed).await?;
        let namespace = args.namespace.as_ref().unwrap_or(&cluster.namespace);
        for _ in 0..ATTEMPTS {
            let (kind, parent) = find(&cluster, &kinds, namespace, name).await?;
            let id = Id::new(kind, &parent.key);
            let candidate = choose(&args, &cluster, kind, &parent).await?;
            let mut journal = Journal::read(&candidate.annotation, &id, &parent)?;
            if args.id.is_none() && !args.forget && !args.done {
                return list(&journal, &id);
            }
            let key = key_of(&args, &journal)?;
            let done = edit(&args, &cluster, &candidate, &mut journal, &key).await?;
            let write = Write::Merge { body: journal.patch(&parent), manager: MANAGER.into() };
            match cluster.api.write(kind, &parent.key, &write, false).await {
                Ok(_) => return print(format!("{id}: {key:?} {done}\n")),
                Err(error) if error.is_stale() => {}
                Err(error) => return Err(error).with_context(|| format!("cannot write the journal of {id}")),
            }
        }
        bail!("{} keeps changing; try again", args.parent)
    })?;
    Ok(ExitCode::SUCCESS)
}

async fn find<'a>(
    cluster: &Cluster,
    kinds: &'a [Kind],
    namespace: &str,
    name: &str,
) -> anyhow::Result<(&'a Kind, Object)> {
    let mut found = Vec::new();
    for kind in kinds {
        let key = Key::new(if kind.namespaced { namespace } else { "" }, name);
        let live = cluster.api.get(kind, &key).await.with_context(|| format!("cannot read {}", Id::new(kind, &key)))?;
        found.extend(live.map(|live| (kind, live.object)));
    }
    let named = Vec::from_iter(found.iter().map(|(kind, _)| kind.resource())).join(" or ");
    ensure!(found.len() < 2, "several kinds have an object of that name; write the kind as {named}");
    found.pop().with_context(|| format!("there is no such object as {name}; check the name and -n"))
}

async fn choose(args: &Args, cluster: &Cluster, kind: &Kind, parent: &Object) -> anyhow::Result<Candidate> {
    let stored = Journal::annotations_of(parent);
    let mut candidates = Vec::new();
    if let Some(file) = &args.plugin {
        let manifest = Packaged::read(file)?.manifest;
        for controller in manifest.controllers.iter().filter(|it| it.parent.same_objects(kind)) {
            let annotation = journal::annotation(&manifest.name, &controller.name);
            candidates.push(Candidate { annotation, host_namespace: None });
        }
    } else {
        // Only signing depends on the ControllerPlugin, which a parent's author may not be allowed to see.
        let installed = match cluster.installed().await {
            Err(_) if args.id.is_none() || args.signing_key_namespace.is_some() => Vec::new(),
            installed => installed?,
        };
        for plugin in installed.iter().filter(|plugin| plugin.covers(parent)) {
            let controllers = plugin.status.active.iter().flat_map(|active| &active.controllers);
            for controller in controllers.filter(|it| it.parent.same_objects(kind)) {
                let annotation = journal::annotation(plugin.plugin_name().unwrap_or_default(), &controller.name);
                candidates.push(Candidate { annotation, host_namespace: plugin.key.namespace().map(str::to_owned) });
            }
        }
        for annotation in &stored {
            if candidates.iter().all(|known| known.annotation != *annotation) {
                candidates.push(Candidate { annotation: annotation.clone(), host_namespace: None });
            }
        }
    }
    let controller_of = |candidate: &Candidate| candidate.annotation.split('.').next().unwrap_or_default().to_owned();
    match &args.controller {
        Some(name) => candidates.retain(|candidate| controller_of(candidate) == *name),
        None if !stored.is_empty() && args.plugin.is_none() => candidates.retain(|it| stored.contains(&it.annotation)),
        None => {}
    }
    let names = Vec::from_iter(candidates.iter().map(controller_of)).join(", ");
    ensure!(candidates.len() < 2, "it has several controllers; choose one of {names} with --controller");
    candidates.pop().context("no such controller has a journal on it or covers it; give the plugin with --plugin FILE")
}

fn list(journal: &Journal, parent: &Id) -> anyhow::Result<()> {
    if journal.is_empty() {
        note(&format!("The journal of {parent} is empty."));
        return Ok(());
    }
    let row = |(key, state): (String, String)| {
        let resource = journal.resources.get(&key).map(|entry| entry.unverified());
        let token = resource.map_or("-".into(), |resource| resource.token.clone());
        let changed = resource.map_or("-".into(), |resource| format!("{:.0}", resource.changed));
        [key, state, changed, token]
    };
    show(&table(["KEY", "STATE", "SINCE", "TOKEN"], &Vec::from_iter(journal.describe().into_iter().map(row))))?;
    if let Some(key) = journal.doubts().first() {
        let happened = if journal.runs.contains_key(*key) { "--done" } else { "--id ID" };
        let command = journal.resolve_command(key);
        note(&format!("Find out whether it was created. Then run `{command}` with {happened} or --forget."));
    }
    Ok(())
}

fn key_of(args: &Args, journal: &Journal) -> anyhow::Result<String> {
    let keys = Vec::from_iter(journal.describe().into_iter().map(|(key, _)| key));
    match (&args.key, &keys[..]) {
        (Some(key), _) | (None, [key]) => Ok(key.clone()),
        (None, []) => bail!("the journal is empty; give the key under which the plugin keeps the resource"),
        (None, _) => bail!("give one of the keys {keys:?}"),
    }
}

/// Returns what it has done, in words.
async fn edit(
    args: &Args,
    cluster: &Cluster,
    candidate: &Candidate,
    journal: &mut Journal,
    key: &str,
) -> anyhow::Result<String> {
    let state = journal.describe().into_iter().find(|(other, _)| other == key).map(|(_, state)| state);
    let stored = journal.resources.get(key).map(|entry| entry.unverified().clone());
    let is_repeat = args.id.is_some() && stored.as_ref().is_some_and(|stored| stored.id == args.id);
    if let Some(state) = state.as_ref().filter(|_| !args.force && !is_repeat && !journal.doubts().contains(&key)) {
        bail!("{key:?} is not in doubt ({state}), and what it stands for could be left behind; to go on, add --force");
    }
    if args.done {
        let run =
            journal.runs.get_mut(key).context("--done is for a child that runs once; for a resource, use --id")?;
        (run.done, run.in_doubt) = (true, false);
        return Ok("has run".into());
    }
    let Some(id) = &args.id else {
        ensure!(state.is_some(), "the journal has no entry {key:?}; leave out --forget to list them");
        journal.forget(key);
        return Ok("is forgotten".into());
    };
    journal::check_key(key)?;
    ensure!(stored.is_some() || state.is_none(), "{key:?} is no outside resource; use --done or --forget");
    let namespace = args.signing_key_namespace.as_ref().or(candidate.host_namespace.as_ref());
    let namespace = namespace.map_or(signing_key::DEFAULT_NAMESPACE, String::as_str);
    let secret = signing_key::load_or_create(&cluster.api, namespace).await;
    let signer =
        Signer::Key(secret.context("an id must be signed; ask an administrator, or check --signing-key-namespace")?);
    // An entry that the host did not sign may hold another tenant's token.
    let token =
        journal.resource(&signer, key).ok().flatten().map_or_else(|| journal::token(None), |it| it.token.clone());
    journal.put_resource(&signer, key, Resource::new(token, Some(id.clone()), Timestamp::now()));
    if stored.is_none() {
        journal.check_size()?;
    }
    Ok(format!("has the id {id:?}"))
}
