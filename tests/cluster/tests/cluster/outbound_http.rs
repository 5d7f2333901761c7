//! A plugin's calls to services outside the cluster. Every server here is the test's own, on loopback.

use std::thread;

use windlass_cluster_tests::*;

use crate::stated::*;

/// Makes the calls, and returns the answer to each.
fn call(t: &Test, calls: Value) -> Vec<Value> {
    t.state(probe("p", json!({"calls": calls}))).items("/status/calls").to_vec()
}

/// The HTTP status of each answer, or the cause of its failure.
fn results(answers: &[Value]) -> Value {
    answers.iter().map(|answer| answer.get("cause").unwrap_or(&answer["status"]).clone()).collect()
}

#[test]
fn only_allowed_origins_are_reached_and_redirects_are_not_followed() {
    let t = Test::shared();
    let other = Stub::start(|_| Answer::new(200, ""));
    let target = other.url();
    let allowed = Stub::start(move |request| match request.path.as_str() {
        "/moved" => Answer::new(302, "").header("location", &target),
        "/broken" => Answer::new(503, "later"),
        _ => Answer::new(201, request.body.clone()).header("x-echo", request.header("x-token").unwrap_or_default()),
    });
    let url = allowed.url();

    let closed = t.run("probe");
    assert_eq!(results(&call(&t, json!([{"url": url}]))), json!(["not-declared"]));
    closed.stop();
    t.delete("Probe", "p");
    assert!(allowed.requests().is_empty());

    let _host = t.host().plugin("probe").allow_http(&url).start();
    let answers = call(
        &t,
        json!([
            {"url": format!("{url}/things?a=1"), "method": "POST", "headers": {"X-Token": "t"}, "body": "hello"},
            {"url": format!("{url}/moved")},
            {"url": format!("{url}/broken")},
            {"url": format!("{}/?token=private", other.url())},
            {"url": format!("http://127.0.0.1:{}@127.0.0.1:{}/", allowed.port(), other.port())},
            {"url": format!("https://127.0.0.1:{}/", allowed.port())},
            {"url": format!("http://localhost:{}/", allowed.port())},
            {"url": url, "headers": {"X-Token": "a\r\nX-Other: b"}},
            {"url": "not a URL"},
        ]),
    );
    let denied = "not-declared";
    assert_eq!(results(&answers), json!([201, 302, 503, denied, denied, denied, denied, "invalid", "invalid"]));
    assert_eq!((answers[0].text("/body"), answers[0].text("/headers/x-echo")), ("hello", "t"));
    assert_eq!(answers[1]["headers"]["location"], other.url());
    assert_mentions(&answers[3]["message"], &[&other.url(), "--allow-http"]);
    assert!(!answers[3].text("/message").contains("private"));
    assert_eq!((allowed.requests()[0].method.as_str(), allowed.requests()[0].path.as_str()), ("POST", "/things?a=1"));
    assert!(other.requests().is_empty());
}

#[test]
fn size_time_and_number_are_limited() {
    let t = Test::shared();
    let service = Stub::start(|request| match request.path[1..].parse() {
        Ok(bytes) => Answer::new(200, vec![b'x'; bytes]),
        Err(_) => {
            thread::sleep(secs(5));
            Answer::new(200, "")
        }
    });
    let url = |path| format!("{}/{path}", service.url());
    let host = t.host().plugin("probe").allow_http(&service.url());
    let _host = host.limit("httpBodySize", "1Ki").limit("httpRequests", "5").start();

    let answers = call(
        &t,
        json!([
            {"url": url("1024")},
            {"url": url("1025")},
            {"url": url("0"), "method": "PUT", "bodySize": 1024},
            {"url": url("1"), "method": "PUT", "bodySize": 1025},
            {"url": url("slow"), "timeout": "200ms"},
        ]),
    );
    assert_eq!(results(&answers), json!([200, "too-large", 200, "too-large", "timed-out"]));
    assert!(service.requests().iter().all(|request| request.path != "/1"));

    t.apply(probe("p", json!({"calls": [{"url": url("0"), "repeat": 6}]})));
    t.wait_condition_saying("Probe", "p", PROBE_RECONCILED, "False", &["limit of 5 HTTP requests"]);
}

#[test]
fn a_private_ca_is_trusted_only_when_given() {
    let t = Test::shared();
    let [known, unknown] = [(); 2].map(|()| Stub::start_tls(|_| Answer::new(200, "")));
    let host = t.host().plugin("probe").allow_http(&known.url()).allow_http(&unknown.url());
    let _host = host.args(&["--http-ca"]).args(&[temp_file("ca.pem", known.ca())]).start();

    let answers = call(&t, json!([{"url": known.url()}, {"url": unknown.url()}]));
    assert_eq!(results(&answers), json!([200, "unavailable"]));
    assert_mentions(&answers[1]["message"], &["certificate"]);
    assert!(unknown.requests().is_empty());
}

#[test]
fn a_wildcard_does_not_reach_loopback_by_address_or_by_name() {
    let t = Test::shared();
    let service = Stub::start(|_| Answer::new(200, ""));
    let _host = t.host().plugin("probe").allow_http(&format!("http://*:{}", service.port())).start();

    let answers = call(&t, json!([{"url": service.url()}, {"url": format!("http://localhost:{}", service.port())}]));
    assert_eq!(results(&answers), json!(["not-declared", "not-declared"]));
    assert_mentions(&answers[1]["message"], &["loopback", "literally"]);
    assert!(service.requests().is_empty());
}
