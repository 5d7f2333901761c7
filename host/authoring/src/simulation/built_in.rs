//! The schemas of Kubernetes' own kinds, as k8s-openapi has them.

use std::sync::{LazyLock, OnceLock};

use k8s_openapi::{
    Resource,
    api::{
        admissionregistration::v1 as admission, apps::v1 as apps, autoscaling, batch::v1 as batch,
        certificates::v1 as certificates, coordination::v1 as coordination, core::v1 as core,
        discovery::v1 as discovery, events::v1 as events, flowcontrol::v1 as flowcontrol, networking::v1 as networking,
        node::v1 as node, policy::v1 as policy, rbac::v1 as rbac, scheduling::v1 as scheduling, storage::v1 as storage,
    },
    apimachinery::pkg::apis::meta::v1::ObjectMeta,
    kube_aggregator::pkg::apis::apiregistration::v1 as apiregistration,
};
use schemars::{JsonSchema, Schema, generate::SchemaSettings, transform::RecursiveTransform};
use windlass_core::status::schema::StatusSchema;

/// The release of Kubernetes that the schemas describe. It follows k8s-openapi's feature in `Cargo.toml`.
pub(super) const RELEASE: &str = "1.33";

type Entry = (&'static str, &'static str, fn() -> StatusSchema);

const fn entry<K: Resource + JsonSchema>() -> Entry {
    (K::API_VERSION, K::KIND, generate::<K>)
}

const KINDS: &[Entry] = &[
    entry::<admission::MutatingWebhookConfiguration>(),
    entry::<admission::ValidatingAdmissionPolicy>(),
    entry::<admission::ValidatingAdmissionPolicyBinding>(),
    entry::<admission::ValidatingWebhookConfiguration>(),
    entry::<apiregistration::APIService>(),
    entry::<apps::ControllerRevision>(),
    entry::<apps::DaemonSet>(),
    entry::<apps::Deployment>(),
    entry::<apps::ReplicaSet>(),
    entry::<apps::StatefulSet>(),
    entry::<autoscaling::v1::HorizontalPodAutoscaler>(),
    entry::<autoscaling::v2::HorizontalPodAutoscaler>(),
    entry::<batch::CronJob>(),
    entry::<batch::Job>(),
    entry::<certificates::CertificateSigningRequest>(),
    entry::<coordination::Lease>(),
    entry::<core::ConfigMap>(),
    entry::<core::Endpoints>(),
    entry::<core::Event>(),
    entry::<core::LimitRange>(),
    entry::<core::Namespace>(),
    entry::<core::Node>(),
    entry::<core::PersistentVolume>(),
    entry::<core::PersistentVolumeClaim>(),
    entry::<core::Pod>(),
    entry::<core::PodTemplate>(),
    entry::<core::ReplicationController>(),
    entry::<core::ResourceQuota>(),
    entry::<core::Secret>(),
    entry::<core::Service>(),
    entry::<core::ServiceAccount>(),
    entry::<discovery::EndpointSlice>(),
    entry::<events::Event>(),
    entry::<flowcontrol::FlowSchema>(),
    entry::<flowcontrol::PriorityLevelConfiguration>(),
    entry::<networking::Ingress>(),
    entry::<networking::IngressClass>(),
    entry::<networking::NetworkPolicy>(),
    entry::<node::RuntimeClass>(),
    entry::<policy::PodDisruptionBudget>(),
    entry::<rbac::ClusterRole>(),
    entry::<rbac::ClusterRoleBinding>(),
    entry::<rbac::Role>(),
    entry::<rbac::RoleBinding>(),
    entry::<scheduling::PriorityClass>(),
    entry::<storage::CSIDriver>(),
    entry::<storage::StorageClass>(),
];

pub(super) static METADATA: LazyLock<StatusSchema> = LazyLock::new(generate::<ObjectMeta>);

pub(super) fn schema(api_version: &str, kind: &str) -> Option<&'static StatusSchema> {
    static GENERATED: [OnceLock<StatusSchema>; KINDS.len()] = [const { OnceLock::new() }; KINDS.len()];
    let index = KINDS.iter().position(|entry| entry.0 == api_version && entry.1 == kind)?;
    Some(GENERATED[index].get_or_init(KINDS[index].2))
}

/// The schema in the form that a CRD has: without references, and with free-form objects marked.
fn generate<T: JsonSchema>() -> StatusSchema {
    let mark_free_form = |schema: &mut Schema| {
        if ["properties", "additionalProperties"].iter().all(|keyword| schema.get(*keyword).is_none()) {
            schema.insert("x-kubernetes-preserve-unknown-fields".into(), true.into());
        }
    };
    let mut settings = SchemaSettings::default().with_transform(RecursiveTransform(mark_free_form));
    settings.inline_subschemas = true;
    StatusSchema::new(settings.into_generator().into_root_schema_for::<T>().into())
}
