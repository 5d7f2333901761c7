use std::{fs, path::Path, process::Command};

use windlass_envtest::{Audit, Component, ControlPlane, Options, User, find_program};

fn kubectl(plane: &ControlPlane, arguments: &str) -> Result<String, String> {
    let cache = plane.kubeconfig().with_file_name("kubectl-cache");
    let mut command = Command::new(find_program("kubectl").unwrap());
    command.env("KUBECONFIG", plane.kubeconfig()).env("KUBECACHEDIR", cache).args(arguments.split(' '));
    let output = command.output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    if output.status.success() { Ok(text(output.stdout)) } else { Err(text(output.stderr)) }
}

#[test]
fn it_knows_its_users_keeps_data_over_restarts_and_leaves_nothing() {
    let guest = User::new("guest", &[]).unwrap();
    let options = Options { audit: Audit::Metadata, users: vec![guest.clone()], ..Options::default() };
    let plane = ControlPlane::start(options).unwrap();

    kubectl(&plane, "create configmap kept --from-literal=key=value").unwrap();
    let refusal = kubectl(&plane, &format!("get configmap kept --token {}", guest.token)).unwrap_err();
    assert!(refusal.contains(r#"User "guest" cannot get"#), "{refusal}");

    for component in Component::ALL {
        let before = plane.pid(component);
        plane.restart(component).unwrap();
        assert_ne!(plane.pid(component), before);
    }
    assert_eq!(kubectl(&plane, "get configmap kept -o jsonpath={.data.key}").unwrap(), "value");
    assert!(fs::read_to_string(plane.audit_log()).unwrap().contains(r#""username":"guest""#));

    let pids = Component::ALL.map(|component| plane.pid(component).unwrap());
    let folder = plane.kubeconfig().parent().unwrap().to_owned();
    drop(plane);
    assert!(!folder.exists());
    assert!(pids.iter().all(|pid| !Path::new(&format!("/proc/{pid}")).exists()));
}

#[test]
fn a_server_that_cannot_start_shows_its_log() {
    let options = Options { api_server_flags: vec!["--no-such-flag".into()], ..Options::default() };
    let message = ControlPlane::start(options).err().unwrap().to_string();
    assert!(message.starts_with("kube-apiserver stopped") && message.contains("--no-such-flag"), "{message}");
}
