//! The Python and the Go plugin of each release, which carry the runtime and the bindings of their day.

use super::*;

#[test]
fn the_python_plugin_resumes_and_each_of_its_exports_answers() {
    for frozen in Frozen::written_in("python") {
        let cluster = Restored::start(&frozen, "");
        let studio = cluster.t.within("studio");
        cluster.resumes_quietly(&["artist", "door"]);

        let subject = |subject| json!({"spec": {"subject": subject}});
        wait_answer(&studio, "Sketch", "study", subject("NOTHING"), &["spec.subject", "draw something"]);
        let old = json!({"spec": {"motif": "FIG"}});
        wait_answer(&studio, "frozen.windlass.dev/v1alpha1/Sketch", "study", old, &[r#""motif":"fig""#]);

        studio.patch("Sketch", "study", subject("plum"));
        studio.wait_condition_saying("Sketch", "study", "Ready", "True", &["plum in ochre"]);
        assert_eq!(studio.get("ConfigMap", "sheet")["data"], json!({"plum": "ochre"}));

        studio.delete("Sketch", "study");
        studio.wait_condition_saying("Sketch", "study", "Ready", "False", &["StillWet"]);
        studio.delete("ConfigMap", "palette");
        studio.wait_gone("Sketch", "study");
        // The child of the controller with no parent is pruned by its stored mark.
        studio.wait_gone("ConfigMap", "open");
        cluster.uninstalls();
    }
}

#[test]
fn the_go_plugin_resumes_and_carries_out_each_order() {
    const GIZMO: &str = "test.windlass.dev/v1/Gizmo";
    for frozen in Frozen::written_in("go") {
        let cluster = Restored::start(&frozen, "");
        let (op, workshop) = (&cluster.op, cluster.t.within("workshop"));
        // That metric is the program's own.
        cluster.resumes_quietly(&["gizmo"]);

        let children = |count| json!({"spec": {"children": count}});
        wait_answer(&workshop, GIZMO, "lathe", children(11), &["11 children are too many"]);
        wait_answer(&workshop, GIZMO, "lathe", children(0), &[r#""children":1"#]);
        wait_answer(&workshop, "test.windlass.dev/v2/Gizmo", "lathe", json!({}), &[r#""count":2"#]);

        let service = Stub::start(|_| Answer::new(200, "oiled"));
        let result_of = |what: &str, with: &str| {
            let changed = workshop.patch(GIZMO, "lathe", json!({"spec": {"do": what, "with": with}}));
            let generation = changed["metadata"]["generation"].clone();
            workshop.wait_field(GIZMO, "lathe", "/status/observedGeneration", generation)["status"]["result"].take()
        };
        assert_eq!(result_of("get", &service.url()), "5 bytes: oiled");
        assert_mentions(result_of("look-up", "localhost"), &["127.0.0.1"]);
        assert_eq!(result_of("read", "/etc/tools/best"), "plane");
        assert_eq!(result_of("env", "TOOL"), "plane");
        result_of("unready", "");
        op.wait_condition_saying(CONTROLLER_PLUGIN, "gizmo", "Ready", "False", &["mood"]);

        // A rehearsal finds the deletion, and once that is approved the next instance takes over.
        op.edit("gizmo", json!({"settings": {"args": ["--most=1", "--finalizer=frozen.windlass.dev/gizmo"]}}));
        let held = op.wait_behind("gizmo", &["WouldDelete"]);
        op.edit("gizmo", json!({"rollout": {"approve": held["status"]["pendingRevision"]}}));
        op.wait_running("gizmo", cluster.digest());
        workshop.wait_gone("ConfigMap", "lathe-1");

        workshop.delete(GIZMO, "lathe");
        workshop.wait_gone(GIZMO, "lathe");
        cluster.uninstalls();
    }
}
