//! Hooks with no controller. `guard` does what a ConfigMap's `data.do` says, and `stamp` adds a label.
//!
//! Both take any object, so that a test can point them at another kind.

mod gadget;

use k8s_openapi::api::core::v1::{ConfigMap, Namespace, Secret};
use windlass_sdk::{Hook, prelude::*};

plugin!(hooks = declare);

fn declare(it: &mut Hooks) {
    let reads = |hook: &mut Hook| {
        hook.reads::<Secret>();
        hook.reads::<Namespace>();
    };
    reads(it.validate_kind(Kind::of::<ConfigMap>(), guard).name("guard"));
    reads(it.mutate_kind(Kind::of::<ConfigMap>(), stamp).name("stamp"));
    it.crd_stored_as::<gadget::v2::Gadget>().version::<gadget::v1::Gadget>();
}

fn stamp(object: &mut Value, _: &Review<Value>, _: &Context) -> Result {
    object["metadata"]["labels"]["stamped"] = "yes".into();
    Ok(())
}

fn guard(object: &Value, review: &Review<Value>, cx: &Context) -> Result {
    let data = |key: &str| object["data"][key].as_str().unwrap_or_default();
    let secret = || match data("live") {
        "true" => cx.query::<Secret>().live().get(data("secret")),
        _ => cx.get::<Secret>(data("secret")),
    };
    match data("do") {
        "refuse" => review.refuse("data.do", "refused as asked"),
        "warn" => review.warn("warned as asked"),
        "trap" => panic!("trapped as asked"),
        "spin" => loop {
            std::hint::black_box(());
        },
        "fail" => return Err(Error::new(Cause::Unavailable, "failed as asked")),
        "quote-secret" => {
            let values = secret()?.and_then(|secret| secret.data).unwrap_or_default().into_values();
            let values = Vec::from_iter(values.map(|value| String::from_utf8_lossy(&value.0).into_owned()));
            review.refuse("data.secret", format!("the Secret holds {}", values.join(", ")));
        }
        "need-secret" if secret()?.is_none() => {
            review.refuse("data.secret", format!("there is no Secret {}", data("secret")));
        }
        "who" => {
            let old = review.old()?.map(|old| old["data"].clone());
            let (operation, user, groups) = (review.operation(), review.user(), review.groups());
            review.warn(format!("{operation:?} by {user} in {groups:?}, from {}", json!(old)));
        }
        _ => {}
    }
    Ok(())
}
