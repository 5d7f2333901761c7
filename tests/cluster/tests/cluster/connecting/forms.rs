//! The forms of kubeconfig and of proxy settings that kubectl takes.

use std::{
    io::{self, Read, Write},
    net::{Shutdown, TcpListener, TcpStream},
    thread,
};

use super::*;

/// A CONNECT or SOCKS5 proxy that leads only to this server, whatever it is asked for. Returns its URL.
fn tunnel(scheme: &'static str, server: &str) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("{scheme}://{}", listener.local_addr().unwrap());
    let server = server.trim_start_matches("https://").to_owned();
    let replies: &[&[u8]] =
        if scheme == "socks5" { &[b"\x05\0", b"\x05\0\0\x01\0\0\0\0\0\0"] } else { &[b"HTTP/1.1 200 OK\r\n\r\n"] };
    let serve = move |mut near: TcpStream| -> io::Result<()> {
        for reply in replies {
            let _request = near.read(&mut [0; 4096])?;
            near.write_all(reply)?;
        }
        let far = TcpStream::connect(&server)?;
        for (mut from, mut to) in [(near.try_clone()?, far.try_clone()?), (far, near)] {
            thread::spawn(move || io::copy(&mut from, &mut to).and_then(|_| to.shutdown(Shutdown::Write)));
        }
        Ok(())
    };
    thread::spawn(move || listener.incoming().flatten().for_each(|near| _ = serve(near)));
    url
}

#[test]
fn each_form_that_kubectl_takes_reaches_the_cluster() {
    let t = Test::shared();
    let good = kubeconfig(&t, json!({}), json!({}));
    let server = good.text("/clusters/0/cluster/server");
    let ca = good.text("/clusters/0/cluster/certificate-authority-data");
    let token = good.text("/users/0/user/token");
    let refusing = Stub::start(|_| Answer::new(403, ""));
    let not_the_server = format!("https://127.0.0.1:{}", refusing.port());
    let login = Login::new(token);
    let with_cluster = |cluster| list_of(&[&saved(&kubeconfig(&t, cluster, json!({})))]);
    let with_user = |user| list_of(&[&saved(&kubeconfig(&t, json!({}), user))]);
    let unset = temp_file("first", "kind: Config\nclusters: null\ncurrent-context: \"\"\n");
    let empty = json!({"token": "", "tokenFile": "", "client-certificate": "", "client-key-data": "", "as": ""});
    let cases = [
        list_of(&[&saved(&good)]),
        list_of(&[&temp_dir().join("absent"), &unset, &saved(&good)]),
        with_cluster(json!({"server": not_the_server, "proxy-url": tunnel("http", server)})),
        with_cluster(json!({"server": not_the_server, "proxy-url": tunnel("socks5", server)})),
        with_cluster(json!({"server": server.trim_start_matches("https://"), "tls-server-name": "", "proxy-url": ""})),
        with_cluster(json!({"tls-server-name": "kubernetes.default.svc"})),
        with_cluster(json!({"certificate-authority-data": format!("{}\n{}\n", &ca[..64], &ca[64..])})),
        with_user(json!({"token": "stale", "tokenFile": temp_file("token", format!("{token}\r\n"))})),
        with_user(empty.with(json!({"exec": login.exec()}))),
    ];
    for files in cases {
        let mut windlass = command("windlass");
        windlass.args(["status", "--operator-namespace", &t.namespace]).env("KUBECONFIG", &files);
        run(windlass.env("HTTPS_PROXY", refusing.url()).env("NO_PROXY", ",192.0.2.1")).succeeds();
    }
    assert!(refusing.requests().is_empty());
    assert_eq!(login.runs(), 1);
}

#[test]
fn a_form_that_cannot_work_is_named_with_its_remedy() {
    let t = Test::shared();
    let missing = json!({"command": "./no-such-login", "installHint": "Get it from your administrator."});
    let mismatched = json!({"client-certificate": certificate("guest.crt"), "client-key": certificate("admin-v1.key")});
    let refusing = Stub::start(|_| Answer::new(403, ""));
    let with_password = refusing.url().replace("//", "//me:hunter2@");
    let cases = [
        (json!({}), identity("p521"), &["P-521", "P-256", "use a token"][..]),
        (json!({}), mismatched, &["does not belong"]),
        (json!({}), json!({"token": "hunter2\nmore"}), &["one line"]),
        (json!({}), json!({"token": null, "exec": missing}), &["no-such-login", "Get it from your administrator."]),
        (json!({"proxy-url": "ftp://me:hunter2@127.0.0.1"}), json!({}), &["http, https or socks5"]),
        (json!({"proxy-url": with_password}), json!({}), &["through the proxy 127.0.0.1"]),
        (json!({"tls-server-name": "elsewhere.example"}), json!({}), &["elsewhere.example", "tls-server-name"]),
    ];
    for (cluster, user, words) in cases {
        let file = saved(&kubeconfig(&t, cluster, user));
        let said = run(command("windlass").arg("status").env("KUBECONFIG", file)).fails(words);
        assert!(!said.contains("hunter2"), "{said}");
    }
}
