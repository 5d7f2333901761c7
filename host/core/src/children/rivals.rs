//! Fields that exclude one another in a StatefulSet's Pod template, such as a volume's two sources.
//!
//! Elsewhere the API server's refusal points at them, and `siblings` follows it. Before Kubernetes 1.34 it does not check
//! this template, so an apply that leaves a rival in place succeeds, and then no Pod can be created.

use serde_json::Value;

use crate::object::Kind;

const ACTIONS: [&str; 5] = ["exec", "grpc", "httpGet", "sleep", "tcpSocket"];
const WITH_ACTION: [&str; 5] =
    ["/livenessProbe", "/readinessProbe", "/startupProbe", "/lifecycle/postStart", "/lifecycle/preStop"];
const POD: &str = "/spec/template/spec";

pub fn go_unchecked(kind: &Kind) -> bool {
    kind.is("apps", "StatefulSet")
}

/// `object` without the rivals of what `body` states, or none if it has no such field.
pub fn removed(object: &Value, body: &Value) -> Option<Value> {
    let mut cleared = object.clone();
    let (pod, stated) = (cleared.pointer_mut(POD)?, body.pointer(POD)?);
    for (volume, stated) in namesakes(pod, stated, "volumes") {
        keep_choice(volume, stated, "", |name| name != "name");
    }
    for list in ["containers", "initContainers"] {
        for (container, stated) in namesakes(pod, stated, list) {
            clear_container(container, stated);
        }
    }
    (cleared != *object).then_some(cleared)
}

fn clear_container(container: &mut Value, stated: &Value) {
    for path in WITH_ACTION {
        keep_choice(container, stated, path, |name| ACTIONS.contains(&name));
    }
    for (variable, stated) in namesakes(container, stated, "env") {
        keep_choice(variable, stated, "", |name| name != "name");
        keep_choice(variable, stated, "/valueFrom", |_| true);
    }
    // An apply merges ports by their number, but their names have to be unique too.
    let key = |port: &Value| (port["containerPort"].as_i64(), port["protocol"].as_str().unwrap_or("TCP").to_owned());
    if let Some(Value::Array(ports)) = container.get_mut("ports") {
        ports.retain(|port| namesake(port, &stated["ports"]).is_none_or(|stated| key(stated) == key(port)));
    }
}

fn namesake<'a>(item: &Value, list: &'a Value) -> Option<&'a Value> {
    let name = item.get("name").filter(|name| *name != "")?;
    list.as_array()?.iter().find(|other| other["name"] == *name)
}

/// The items of a list that the plan states too, each with the plan's.
fn namesakes<'a>(
    live: &'a mut Value,
    stated: &'a Value,
    list: &'a str,
) -> impl Iterator<Item = (&'a mut Value, &'a Value)> {
    let items = live.get_mut(list).and_then(Value::as_array_mut).into_iter().flatten();
    items.filter_map(move |item| namesake(item, &stated[list]).map(|stated| (item, stated)))
}

/// If the plan has chosen one of the alternatives at `path`, removes the others.
fn keep_choice(live: &mut Value, stated: &Value, path: &str, is_alternative: impl Fn(&str) -> bool) {
    let (Some(Value::Object(live)), Some(Value::Object(stated))) = (live.pointer_mut(path), stated.pointer(path))
    else {
        return;
    };
    if stated.iter().any(|(name, value)| is_alternative(name) && !value.is_null() && value != "") {
        live.retain(|name, _| !is_alternative(name) || stated.contains_key(name));
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn set(pod: Value) -> Value {
        json!({"spec": {"template": {"spec": pod}}})
    }

    #[test]
    fn the_rivals_of_a_stated_choice_go_and_its_neighbours_stay() {
        let stated = json!({
            "volumes": [{"name": "data", "secret": {}}],
            "initContainers": [{
                "name": "main", "livenessProbe": {"httpGet": {}}, "lifecycle": {"preStop": {"sleep": {}}},
                "env": [{"name": "A", "value": "1"}, {"name": "B", "valueFrom": {"fieldRef": {}}}],
                "ports": [{"name": "web", "containerPort": 80}],
            }],
        });
        let mut expected = stated.clone();
        expected["volumes"].as_array_mut().unwrap().push(json!({"name": "theirs", "emptyDir": {}}));
        expected["initContainers"][0]["livenessProbe"]["periodSeconds"] = 10.into();
        expected["initContainers"][0]["ports"][0]["protocol"] = "TCP".into();

        let mut live = expected.clone();
        live["volumes"][0]["emptyDir"] = json!({});
        let container = &mut live["initContainers"][0];
        container["livenessProbe"]["tcpSocket"] = json!({});
        container["lifecycle"]["preStop"]["exec"] = json!({});
        container["env"][0]["valueFrom"] = json!({});
        container["env"][1]["valueFrom"]["secretKeyRef"] = json!({});
        container["ports"].as_array_mut().unwrap().push(json!({"name": "web", "containerPort": 81}));
        assert_eq!(removed(&set(live), &set(stated)), Some(set(expected)));
    }

    #[test]
    fn nothing_goes_where_the_plan_has_not_chosen() {
        let stated = json!({
            "volumes": [{"name": "data"}],
            "containers": [{
                "name": "main", "livenessProbe": {"periodSeconds": 5}, "env": [{"name": "A", "value": ""}],
                "ports": [{"containerPort": 80}],
            }],
        });
        let live = json!({
            "volumes": [{"name": "data", "emptyDir": {}}],
            "containers": [{
                "name": "main", "livenessProbe": {"exec": {}}, "env": [{"name": "A", "valueFrom": {}}],
                "ports": [{"containerPort": 81}],
            }],
        });
        assert_eq!(removed(&set(live), &set(stated)), None);
    }
}
