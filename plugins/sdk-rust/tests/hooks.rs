//! Hooks and conversions, run natively.

use k8s_openapi::api::core::v1::{ConfigMap, Namespace};
use windlass_sdk::{prelude::*, testing::Cluster};

mod v1 {
    use super::*;

    #[derive(CustomResource, Clone, Debug, Serialize, Deserialize, JsonSchema)]
    #[kube(group = "example.com", version = "v1", kind = "Pool", namespaced, served = false)]
    pub struct PoolSpec {
        pub zone: String,
        pub size: String,
    }
}

#[derive(CustomResource, Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[kube(group = "example.com", version = "v2", kind = "Pool", namespaced)]
pub struct PoolSpec {
    zone: String,
    replicas: Option<u8>,
}

impl TryFrom<v1::Pool> for Pool {
    type Error = Error;

    fn try_from(old: v1::Pool) -> Result<Self> {
        Ok(Self::new("", PoolSpec { replicas: Some(old.spec.size.parse()?), zone: old.spec.zone }))
    }
}

impl From<Pool> for v1::Pool {
    fn from(mut new: Pool) -> Self {
        new.annotations_mut().remove("scratch");
        let spec = v1::PoolSpec { zone: new.spec.zone, size: new.spec.replicas.unwrap_or(1).to_string() };
        Self { metadata: new.metadata, spec }
    }
}

#[derive(Deserialize, JsonSchema)]
struct Settings {
    max: u8,
}

#[derive(Default)]
struct Pools;
plugin!(name = "pools", hooks = others, Pools);

impl Controller for Pools {
    type Parent = Pool;
    type Settings = Settings;

    fn declare(it: &mut Declaration<Self>) {
        it.crd_stored_as::<Pool>().version::<v1::Pool>();
        it.validate(check).reads::<Namespace>();
        it.mutate(fill_in).on(&[Operation::Create]);
    }
}

fn fill_in(pool: &mut Pool, _: &Review<Pool>, _: &Context<Settings>) -> Result {
    pool.spec.replicas.get_or_insert(3);
    Ok(())
}

fn check(pool: &Pool, review: &Review<Pool>, cx: &Context<Settings>) -> Result {
    if pool.spec.replicas > Some(cx.settings.max) {
        review.refuse("spec.replicas", "too many");
    }
    if review.old()?.is_some_and(|old| old.spec.zone != pool.spec.zone) {
        review.refuse("spec.zone", format!("{} cannot change it", review.user()));
    }
    if cx.query::<Namespace>().live().get("default")?.is_none() {
        review.warn("no namespace");
    }
    Ok(())
}

fn others(it: &mut Hooks) {
    it.crd::<Pool>();
    it.validate_kind(Kind::of::<ConfigMap>(), peek).name("peek").selector("peek").ignore_failures();
}

fn peek(_: &Value, _: &Review<Value>, cx: &Context) -> Result {
    cx.list::<Namespace>().map(drop)
}

fn cluster(max: u8) -> Cluster {
    let mut cluster = Cluster::new();
    cluster.settings(json!({"max": max}));
    cluster
}

#[test]
fn validators_see_what_mutators_have_made() {
    let pool = json!({"spec": {"zone": "a"}});
    let reviewed = cluster(3).hooks::<Pools>().create(&pool);
    assert!(reviewed.is_admitted());
    assert_eq!(
        (&reviewed.object["spec"]["replicas"], &reviewed.warnings[..]),
        (&json!(3), &["no namespace".into()][..])
    );
    assert_eq!(cluster(2).hooks::<Pools>().create(&pool).refused_fields(), ["spec.replicas"]);
    assert!(cluster(2).hooks::<Pools>().update(&pool, &pool).is_admitted());
}

#[test]
fn every_reason_is_given_even_if_the_hook_fails_afterwards() {
    let mut cluster = cluster(2);
    let hooks = cluster.fail_reads("Namespace", Cause::Unavailable).hooks::<Pools>().by("ann", &[]);
    let reviewed = hooks.update(json!({"spec": {"zone": "a"}}), json!({"spec": {"zone": "b", "replicas": 9}}));
    let reasons = Vec::from_iter(reviewed.refusals.iter().map(ToString::to_string));
    assert_eq!(reasons, ["spec.replicas: too many", "spec.zone: ann cannot change it"]);
}

#[test]
fn what_does_not_fit_the_type_is_left_by_the_mutator_and_refused_by_the_validator() {
    let reviewed = cluster(9).hooks::<Pools>().create(json!({"spec": {"zone": 1}}));
    assert_eq!(reviewed.object["spec"], json!({"zone": 1}));
    assert!(reviewed.refusals[0].message.contains("cannot be decoded: spec.zone"), "{reviewed:?}");
}

#[test]
fn a_hook_reads_only_what_it_declares_and_its_policy_decides() {
    let cluster = Cluster::new();
    assert!(cluster.hooks_of(others).create(json!({})).warnings.is_empty());
    let reviewed = cluster.hooks_of(others).create(json!({"metadata": {"labels": {"peek": ""}}}));
    assert!(reviewed.is_admitted() && reviewed.warnings[0].contains("does not declare Namespace"), "{reviewed:?}");
}

#[test]
fn a_conversion_keeps_the_metadata_that_it_leaves_unset() {
    let cluster = cluster(3);
    let hooks = cluster.hooks::<Pools>();
    let metadata = json!({"name": "a", "labels": {"a": "b"}, "annotations": {"scratch": "x"}});
    let old = |size: &str| json!({"apiVersion": "example.com/v1", "kind": "Pool", "metadata": metadata, "spec": {"zone": "a", "size": size}});
    let new = hooks.convert(old("4"), "example.com/v2").unwrap();
    assert_eq!((&new["metadata"], &new["spec"]["replicas"]), (&metadata, &json!(4)));
    assert_eq!(hooks.convert(new, "example.com/v1").unwrap()["metadata"]["annotations"], json!({}));
    assert!(hooks.convert(old("many"), "example.com/v2").unwrap_err().message().contains("invalid digit"));
    assert!(hooks.convert(old("4"), "example.com/v3").unwrap_err().message().contains("no conversion"));
    assert_eq!(hooks.create(old("4")).refused_fields(), ["spec.replicas"]);
}

#[test]
fn a_conversion_keeps_the_nulls_of_free_form_data() {
    mod v1 {
        use super::*;

        #[derive(CustomResource, Clone, Debug, Serialize, Deserialize, JsonSchema)]
        #[kube(group = "example.com", version = "v1", kind = "Chart", namespaced)]
        pub struct ChartSpec {
            pub values: Value,
        }
    }

    #[derive(CustomResource, Clone, Debug, Serialize, Deserialize, JsonSchema)]
    #[kube(group = "example.com", version = "v2", kind = "Chart", namespaced)]
    pub struct ChartSpec {
        overrides: Value,
    }

    impl From<v1::Chart> for Chart {
        fn from(old: v1::Chart) -> Self {
            Self::new("", ChartSpec { overrides: old.spec.values })
        }
    }

    impl From<Chart> for v1::Chart {
        fn from(new: Chart) -> Self {
            Self::new("", v1::ChartSpec { values: new.spec.overrides })
        }
    }

    fn declare(it: &mut Hooks) {
        it.crd_stored_as::<Chart>().version::<v1::Chart>();
    }

    let values = json!({"resources": null});
    let old =
        json!({"apiVersion": "example.com/v1", "kind": "Chart", "metadata": {"name": "a"}, "spec": {"values": values}});
    let new = Cluster::new().hooks_of(declare).convert(old, "example.com/v2").unwrap();
    assert_eq!(new["spec"]["overrides"], values);
}

#[test]
fn the_manifest_has_one_crd_with_both_versions_and_only_the_options_that_are_set() {
    let manifest = windlass_manifest();
    let [crd] = &manifest["crds"].as_array().unwrap()[..] else { panic!("{manifest}") };
    let versions = crd["spec"]["versions"].as_array().unwrap().iter();
    let flags = Vec::from_iter(versions.map(|it| json!([it["name"], it["storage"], it["served"]])));
    assert_eq!(flags, [json!(["v2", true, true]), json!(["v1", false, false])]);
    assert_eq!(manifest["conversions"], json!(["pools.example.com"]));
    assert_eq!(manifest["controllers"][0]["ownsStatus"], true);
    let expected = json!({"name": "pool", "type": "mutate", "resource": Kind::of::<Pool>(), "operations": ["CREATE"]});
    assert_eq!(manifest["hooks"][1], expected);
    assert_eq!(
        (&manifest["hooks"][2]["failurePolicy"], &manifest["hooks"][2]["selector"]),
        (&json!("Ignore"), &json!("peek"))
    );
}
