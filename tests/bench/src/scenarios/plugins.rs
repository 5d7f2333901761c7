//! One host with many plugins, each with its own code, kind and parents.

use serde_json::{Value, json};
use windlass_cluster_tests::{Object, Plugin, eventually};

use crate::{
    Bench,
    operator::Launch,
    options::Side,
    rig::{Rig, namespace},
    watch::Watch,
};

const PARENTS_EACH: usize = 10;
const NAMESPACE: &str = "greetings";

fn group(plugin: usize) -> String {
    format!("n{plugin}.bench.windlass.dev")
}

/// `hello` for a kind in another group. The stamp makes the host compile and map it apart from the others.
fn variant(number: usize) -> Plugin {
    Plugin::built("hello").stamped(&number.to_string()).with_manifest(|manifest| {
        manifest["name"] = format!("hello-{number}").into();
        manifest["controllers"][0]["parent"]["apiVersion"] = format!("{}/v1", group(number)).into();
        manifest["crds"][0]["metadata"]["name"] = format!("greetings.{}", group(number)).into();
        manifest["crds"][0]["spec"]["group"] = group(number).into();
    })
}

pub fn run(Bench { options, shelf, figures, .. }: &Bench) {
    let (count, parents) = (options.plugins, options.plugins * PARENTS_EACH);
    let plugins: Vec<_> = (0..count).map(|number| shelf.publish(&variant(number), Value::Null)).collect();
    let rig = Rig::start();
    rig.install(&plugins);
    rig.create(namespace(NAMESPACE));
    rig.create_each(parents, |number| {
        json!({
            "apiVersion": format!("{}/v1", group(number / PARENTS_EACH)), "kind": "Greeting",
            "metadata": {"name": format!("greeting-{number}"), "namespace": NAMESPACE}, "spec": {"who": "world"},
        })
    });

    let watch = Watch::open(&rig, "ConfigMap");
    let operator = Launch::new(options, &rig, Side::Windlass).start();
    let served = watch.until(parents, "every child", |child| child.text("/metadata/namespace") == NAMESPACE);
    rig.wait_plugins_running();
    for kind in (0..count).map(|number| format!("{}/v1/Greeting", group(number))) {
        let is_ready = |parent: &Value| parent.condition("Ready").is_some_and(|ready| ready["status"] == "True");
        eventually(&format!("every {kind} to be ready"), || rig.within(NAMESPACE).list(&kind, "").iter().all(is_ready));
    }
    let topic = figures.about(Side::Windlass, "plugins", format!("{count} plugins with {PARENTS_EACH} parents each"));
    topic.add("seconds", "start to every child (s)", (served - operator.started).as_secs_f64());
    let memory = operator.note_memory_at_rest(options, &topic);
    topic.add("private_mb_each", "private per plugin (MB)", memory.private / count as f64);
    operator.stop();
}
