use windlass_sdk::{prelude::*, testing::Cluster};

use super::*;

fn cluster() -> Cluster {
    let secret = object::<Secret>("cred", json!({"metadata": {"namespace": "ops"}, "data": {"key": "c2VjcmV0"}}));
    let mut cluster = Cluster::new();
    cluster.settings(json!({"operatorNamespace": "ops"})).put(secret);
    cluster
}

fn server(status: Value) -> Value {
    let spec =
        json!({"endpoint": "https://terdut.example/a%20b//", "credentialsSecretRef": {"name": "cred", "key": "key"}});
    object::<TerdutServer>("t", json!({"spec": spec, "status": status}))
}

#[test]
fn the_probe_has_no_credential_and_no_doubled_slash() {
    let mut cluster = cluster();
    cluster.serve(|request| {
        assert_eq!((request.url.as_str(), request.headers.len()), ("https://terdut.example/a%20b/api/version", 0));
        Ok(http::Response::new(204, ""))
    });
    let passed = cluster.pass::<Terdut>(server(Value::Null));
    assert_eq!(passed.status, json!({"credentialsSecretRef": {"name": "cred", "key": "key"}}));
    assert_eq!((passed.events[0].severity, passed.next), (EventType::Normal, Next::After(Duration::minutes(5))));
}

#[test]
fn a_new_message_with_the_same_reason_gives_no_event() {
    let before = json!({"conditions": [{"type": "Ready", "status": "False", "reason": "ServerUnreachable"}]});
    let passed = cluster().serve(|_| Ok(http::Response::new(503, "private"))).pass::<Terdut>(server(before));
    assert_eq!(passed.condition("Ready").message, "GET https://terdut.example/a%20b/api/version: HTTP status 503");
    assert_eq!(passed.events, []);
}

#[test]
fn an_unreadable_secret_makes_both_conditions_unknown() {
    let passed = cluster().fail_reads("Secret", Cause::Forbidden).pass::<Terdut>(server(Value::Null));
    for condition in ["Bootstrapped", "Ready"].map(|type_| passed.condition(type_)) {
        assert_eq!(
            (condition.status, condition.reason.as_str()),
            (ConditionStatus::Unknown, "CredentialsSecretUnreadable")
        );
    }
    assert_eq!((passed.events[0].severity, passed.next, passed.status), (EventType::Warning, Next::Retry, json!({})));
}
