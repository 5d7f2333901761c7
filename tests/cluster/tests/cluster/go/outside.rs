//! Connections, which only the allow-list opens.

use std::{
    io::{Read, Write},
    net::TcpListener,
    thread,
};

use super::*;

#[test]
fn http_and_tcp_reach_what_is_allowed_and_nothing_else() {
    let t = Test::shared();
    let large = |_: &Request| Answer::new(200, vec![b'x'; 3 << 20]);
    let (plain_stub, secure, forbidden) = (Stub::start(large), Stub::start_tls(large), Stub::start(large));
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    let counter = thread::spawn(move || {
        let (mut connection, mut received) = (listener.accept().unwrap().0, Vec::new());
        connection.read_to_end(&mut received).unwrap();
        writeln!(connection, "got {}", received.len()).unwrap();
    });
    let host = t.host().plugin(plain()).allow_http(&plain_stub.url()).allow_http(&secure.url());
    let host = host.allow_http(&format!("tcp://{address}")).allow_http("tcp://localhost:1");
    let _host = host.args(&["--http-ca".into(), temp_file("ca.pem", secure.ca())]).start();

    for url in [plain_stub.url(), secure.url()] {
        assert_eq!(result_of(&t, "get", &url), format!("{} bytes: {}", 3 << 20, "x".repeat(20)));
    }
    assert_eq!(result_of(&t, "tcp", &address), format!("got {}", 1 << 20));
    counter.join().unwrap();
    assert_mentions(result_of(&t, "get", &forbidden.url()), &["not permitted", "http.allow"]);
    assert_mentions(result_of(&t, "tcp", &format!("localhost:{}", forbidden.port())), &["not permitted"]);
    assert_mentions(result_of(&t, "look-up", "localhost"), &["127.0.0.1"]);
    assert_mentions(result_of(&t, "look-up", "unlisted.test"), &["not permitted"]);
    assert_eq!(forbidden.requests().len(), 0);
}

#[test]
fn a_preview_sends_only_requests_without_side_effects_and_is_held_for_the_others() {
    let t = Test::shared();
    let (op, stub) = (t.operator(), Stub::start(|_| Answer::new(200, "ok")));
    let digest = op.install_with(plain(), &["--allow-http", &stub.url()]);
    served(&t, "a", json!({"children": 1}));

    op.edit("gizmo", json!({"settings": {"args": ["--do=post", format!("--with={}", stub.url())]}}));
    let held = op.wait_behind("gizmo", &["Inconclusive"]);
    assert_mentions(&held["status"]["preview"]["inconclusive"], &["Gizmo", "a connection to 127.0.0.1"]);
    assert_eq!(stub.requests().len(), 0);

    op.edit("gizmo", json!({"settings": {"args": ["--do=get", format!("--with={}", stub.url())]}}));
    op.wait_running("gizmo", &digest);
    assert!(stub.requests().iter().all(|request| request.method == "GET") && !stub.requests().is_empty());
}
