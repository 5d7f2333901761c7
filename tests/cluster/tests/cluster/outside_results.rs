//! What a pass has learned from an outside call reaches the status before the plugin runs again.

use std::sync::{
    Arc, Mutex,
    atomic::{AtomicUsize, Ordering},
};

use windlass_cluster_tests::*;

use crate::stated::*;

/// The plugin posts on every pass, so the service notes the status that is stored when the second call comes.
#[test]
fn an_id_is_stored_whatever_happens_to_the_parent_during_the_call() {
    let t = Test::shared();
    let proxy = t.proxy();
    let api = t.within(&t.namespace);
    let calls = Arc::new(AtomicUsize::new(0));
    let at_second_call = Arc::new(Mutex::new(None));
    let (count, seen) = (calls.clone(), at_second_call.clone());
    let service = Stub::start(move |request| {
        let name = &request.path[1..];
        let call = count.fetch_add(1, Ordering::SeqCst);
        match (call, name) {
            (0, "deleted") => {
                api.hold("Probe", name);
                api.delete("Probe", name);
            }
            (0, "edited") => _ = api.patch("Probe", name, json!({"spec": {"pruneNothing": true}})),
            (0, _) => _ = api.touch("Probe", name),
            (1, _) => *seen.lock().unwrap() = Some(api.get("Probe", name)["status"].to_string()),
            _ => {}
        }
        Answer::new(201, &*format!("{name}-id-{call}"))
    });

    let host = t.host().plugin("probe").allow_http(&service.url()).through(&proxy).start();
    let posting = |name: &str| {
        let call = json!({"method": "POST", "url": format!("{}/{name}", service.url())});
        probe(name, json!({"calls": [call], "children": [plain(name)]}))
    };

    for name in ["edited", "refused"] {
        proxy.add(on("patch", "probes/status").named("refused").times(2), Fault::Status(500));
        t.create(posting(name));
        let stored = eventually("a second call", || at_second_call.lock().unwrap().take());
        assert_mentions(stored, &[&format!("{name}-id-0")]);
        t.delete("Probe", name);
        t.wait_gone("Probe", name);
        host.settle();
        proxy.calm();
        calls.store(0, Ordering::SeqCst);
    }

    t.create(posting("deleted"));
    t.wait_until("Probe", "deleted", |it| it.is_terminating() && it["status"].to_string().contains("deleted-id-0"));
    assert!(!t.exists("ConfigMap", "deleted"));
}
