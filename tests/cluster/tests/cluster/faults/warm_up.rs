//! Edits that are handled while the caches of a restarted host still load.

use super::*;

/// No list that a test holds runs out of time, so a cache cannot load behind its back.
fn patient_host(t: &Test) -> (Host, Proxy) {
    let proxy = t.proxy();
    (t.host().plugin(map_script()).through(&proxy).args(&["--kube-api-timeout", "10m"]).start(), proxy)
}

fn set_to(name: &str, value: &str) -> Value {
    child(config_map(name, json!({"k": value})))
}

#[test]
fn an_edit_is_handled_whole_before_the_childrens_cache_loads_and_nothing_is_missed_meanwhile() {
    let t = Test::shared();
    let (host, proxy) = patient_host(&t);
    t.plan("edited", &[set_to("a", "1"), set_to("b", "1")], "a=created b=created");
    t.plan("other", &[set_to("x", "1")], "x=created");
    host.settle();
    host.stop();
    // The list is answered at once and arrives late, so it has the children as they were before the edit.
    let list = proxy.add(on("list", "configmaps").once(), Fault::HoldReply);
    host.respawn();
    list.wait_hit();

    t.plan("edited", &[set_to("a", "2"), set_to("c", "2")], "a=updated c=created b=deleted");
    assert_eq!(t.maps(), ["a", "c", "x"]);
    assert_eq!(host.metric("windlass_cache_lists_total", &["configmaps"]), 0.0);
    ["a", "x"].iter().for_each(|name| _ = t.patch("ConfigMap", name, json!({"data": {"k": "drifted"}})));
    list.release();
    t.wait_field("ConfigMap", "a", "/data/k", "2");
    t.wait_field("ConfigMap", "x", "/data/k", "1");
    let writes = host.settle();
    assert_eq!((writes_to(&writes, "configmaps").len(), deletes(&writes).len()), (5, 1), "{writes:?}");
}

#[test]
fn an_edit_made_while_the_host_was_down_is_handled_as_soon_as_its_page_arrives() {
    let t = Test::shared();
    let (host, proxy) = patient_host(&t);
    t.plan("p", &[set_to("a", "1")], "a=created");
    host.stop();
    t.patch("Script", "p", json!({"spec": {"children": [set_to("a", "2")]}}));
    let page = t.request("GET", &t.path("Script", ""), None).unwrap().with(json!({"metadata": {"continue": "more"}}));
    let refused = proxy.add(on("list", "scripts"), Fault::Status(500));
    host.respawn();
    host.wait_ready();
    proxy.add(on("list", "scripts").once(), Fault::Replay(Answer::json(200, page)));
    proxy.add(on("list", "scripts").matching(|request| request.http.path.contains("continue=")), Fault::Hold);
    refused.release();
    t.wait_field("ConfigMap", "a", "/data/k", "2");
}

#[test]
fn a_pass_that_fails_while_the_caches_load_says_nothing_until_they_have() {
    let t = Test::shared();
    let (host, proxy) = patient_host(&t);
    t.plan("p", &[set_to("a", "1")], "a=created");
    host.stop();
    let list = proxy.add(on("list", "configmaps").once(), Fault::Hold);
    let write = proxy.add(on("write", "configmaps"), Fault::Status(500));
    host.respawn();
    list.wait_hit();
    t.patch("Script", "p", json!({"spec": {"children": [set_to("a", "2")]}}));
    write.wait_hit();
    consistently(secs(1), "the status stays", || crate::stated::states(&t.get("Script", "p")) == "a=created");
    list.release();
    t.wait_states("p", "a=unavailable");
}
