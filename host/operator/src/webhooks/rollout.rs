//! Checks a new revision's webhooks, and tidies up once its rollout has ended.

use std::time::{Duration, Instant};

use windlass_core::{
    crd::controller_plugin::{Spec, WebhookStatus},
    object::write::ApiError,
    plugin::manifest::Manifest,
    webhook::status::{Declared, Migration},
};
use windlass_engine::PluginRuntime;
use windlass_webhooks::{
    DroppedVersions, Endpoint, Migrations, Problem,
    removal::{delete_configurations, end_conversion},
};

use crate::{
    context::Context,
    reason::Reason,
    resource::Resource,
    status::{State, Wanted},
};

const POLL: Duration = Duration::from_millis(20);
/// Objects that were applied together with the ControllerPlugin may take a moment to show.
const LASTING_PATIENCE: Duration = Duration::from_secs(5);
const PASSING_PATIENCE: Duration = Duration::from_secs(30);

/// The background work on a plugin's stored objects. Dropping it stops that.
#[derive(Default)]
pub(crate) struct Storage {
    migrations: Migrations,
    dropped: DroppedVersions,
}

async fn wait_for_no(reason: &'static str, problem: impl Fn() -> Option<Problem>) -> Result<(), Reason> {
    let started = Instant::now();
    while let Some(problem) = problem() {
        let patience = if matches!(problem, Problem::Lasting(_)) { LASTING_PATIENCE } else { PASSING_PATIENCE };
        if started.elapsed() > patience {
            return Err(Reason::new(reason, problem.message()));
        }
        tokio::time::sleep(POLL).await;
    }
    Ok(())
}

/// No revision may take the place of one whose conversion is still needed.
pub(crate) async fn check_conversions(
    context: &Context,
    resource: &Resource,
    manifest: &Manifest,
) -> Result<(), Reason> {
    let converts = resource.status.webhooks.as_ref().is_some_and(|it| !it.declared.conversions.is_empty());
    let Some(endpoint) = context.endpoint(resource).filter(|_| converts) else { return Ok(()) };
    wait_for_no("ConversionMissing", || endpoint.missing_conversion(manifest)).await
}

/// A revision that counts on its hooks must not run without them.
pub(crate) async fn check_reachable(
    context: &Context,
    resource: &Resource,
    manifest: &Manifest,
    spec: &Spec,
) -> Result<(), Reason> {
    let Some(endpoint) = context.endpoint(resource).filter(|_| manifest.has_webhooks()) else { return Ok(()) };
    wait_for_no("WebhooksUnusable", || endpoint.problem(manifest, &spec.namespaces)).await
}

/// Adds to the state what the running revision's webhooks lack. Once it is the wanted one, this also removes what only
/// other revisions needed, and migrates stored objects.
pub(crate) async fn follow(
    context: &Context,
    resource: &Resource,
    running: &PluginRuntime,
    Storage { migrations, dropped }: &mut Storage,
    state: &mut State,
) {
    let Some((endpoint, mut status)) = context.endpoint(resource).zip(state.webhooks.take()) else { return };
    let manifest = running.revision.manifest();
    let mut warnings = Vec::from_iter(endpoint.served().error);
    if manifest.has_webhooks() {
        warnings.extend(endpoint.problem(manifest, &running.policy.namespaces).map(Problem::message));
    }
    dropped.follow(&endpoint, &mut status.versions);
    status.versions.retain(|crd, _| status.declared.conversions.contains(crd));
    warnings.extend(dropped.errors());
    let mut has_ended = matches!(state.wanted, Wanted::Active) && dropped.is_idle();
    if has_ended && let Err(problem) = retire(context, resource, running, &endpoint, &mut status).await {
        warnings.extend(matches!(problem, Problem::Lasting(_)).then(|| problem.message()));
        has_ended = false;
    }
    if has_ended {
        migrations.follow(&endpoint, manifest);
    } else {
        *migrations = Migrations::default();
    }
    record(migrations.progress(), &mut status);
    let stuck =
        status.migrations.iter().filter_map(|it| Some(format!("{} is not migrated: {}", it.crd, it.error.as_ref()?)));
    warnings.extend(stuck);
    state.webhooks = Some(status).filter(|status| status.declared != Declared::default());
    if let Ok(all) = &mut state.runs {
        all.extend(warnings);
    }
}

/// A finished migration stays in the status until its CRD has another, or is no longer converted.
fn record(mut running: Vec<Migration>, status: &mut WebhookStatus) {
    let stays = |crd: &String| status.declared.conversions.contains(crd) && running.iter().all(|it| it.crd != *crd);
    status.migrations.retain(|earlier| earlier.done && stays(&earlier.crd));
    status.migrations.append(&mut running);
    status.migrations.sort_by(|a, b| a.crd.cmp(&b.crd));
}

/// Fills in what `windlass install --apply` and the other replicas go by.
pub(crate) fn describe(context: &Context, resource: &Resource, state: &mut State) {
    let Some(status) = &mut state.webhooks else { return };
    status.bypassed = state.active.is_none() && (status.bypassed || matches!(state.wanted, Wanted::Held { .. }));
    status.ca_bundle = context.endpoint(resource).and_then(|endpoint| endpoint.ca_bundle()).or(status.ca_bundle.take());
}

/// `windlass install --apply` needs the CA before it applies a first configuration.
pub(crate) async fn wait_for_certificate(context: &Context, resource: &Resource) {
    let Some(endpoint) = context.endpoint(resource) else { return };
    let started = Instant::now();
    while endpoint.ca_bundle().is_none() && started.elapsed() < LASTING_PATIENCE {
        tokio::time::sleep(POLL).await;
    }
}

/// Leaves in the status only what the running revision declares.
async fn retire(
    context: &Context,
    resource: &Resource,
    running: &PluginRuntime,
    endpoint: &Endpoint,
    status: &mut WebhookStatus,
) -> Result<(), Problem> {
    let manifest = running.revision.manifest();
    let own = Declared::of(manifest).unwrap_or_default();
    if status.candidate.is_none() && status.declared == own {
        return Ok(());
    }
    endpoint.missing_conversion(manifest).map_or(Ok(()), Err)?;
    let name = resource.configuration_name();
    let remove = async {
        let dropped: Vec<_> =
            status.declared.admission.iter().filter(|it| !own.admission.contains(it)).copied().collect();
        match delete_configurations(&running.api, &name, &dropped).await {
            // GitOps prunes the configurations together with the right to see them.
            Err(error) if !error.is(403) || endpoint.has_configuration(&dropped) == Some(true) => return Err(error),
            _ => {}
        }
        for crd in status.declared.conversions.iter().filter(|crd| !own.conversions.contains(crd)) {
            end_conversion(&running.api, &context.host.api, &name, crd).await?;
        }
        Ok::<_, ApiError>(())
    };
    remove
        .await
        .map_err(|error| Problem::Lasting(format!("an earlier revision's webhooks cannot be removed: {error}")))?;
    status.declared = own;
    status.candidate = None;
    Ok(())
}
