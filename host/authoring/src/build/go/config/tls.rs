//! Recognises a manager's own serving certificates. The host ends TLS, so a plugin has none.

use std::path::Path;

use serde_json::Value;

use super::text;

/// Where controller-runtime and the scaffold look for them.
const USUAL_FOLDERS: [&str; 2] = ["/tmp/k8s-webhook-server", "/tmp/k8s-metrics-server"];

/// Removes the flags that locate them, and returns their values.
pub fn take_flags(args: &mut Vec<String>) -> Vec<String> {
    let mut places = Vec::new();
    let mut given = std::mem::take(args).into_iter();
    while let Some(arg) = given.next() {
        match arg.split_once('=') {
            Some((flag, value)) if is_flag(flag) => places.push(value.into()),
            None if is_flag(&arg) => places.extend(given.next()),
            _ => args.push(arg),
        }
    }
    places
}

/// A flag such as `--database-cert-path` is about a server that the program calls, and stays.
fn is_flag(flag: &str) -> bool {
    let words = Vec::from_iter(flag.trim_start_matches('-').split(['-', '_', '.']));
    let Some((last, rest)) = words.split_last().filter(|_| flag.starts_with('-')) else { return false };
    let has = |wanted: &[&str]| rest.iter().any(|word| wanted.contains(word));
    let fillers = ["webhook", "webhooks", "metrics", "server", "serving", "tls", "cert", "certs", "key"];
    let is_served = has(&["webhook", "webhooks", "metrics"]) || *last == "dir";
    ["path", "dir", "file", "name", "key"].contains(last)
        && is_served
        && has(&["cert", "certs", "tls", "key"])
        && rest.iter().all(|word| fillers.contains(word))
}

/// `places` are what `take_flags` returned.
pub fn is_mount(path: &str, volume: &Value, places: &[String]) -> bool {
    let secret = text(&volume["secret"]["secretName"]);
    let is_named_so = secret.contains("webhook") && (secret.contains("cert") || secret.contains("tls"));
    let is_flagged = volume["configMap"].is_null() && places.iter().any(|place| Path::new(place).starts_with(path));
    is_named_so || is_flagged || USUAL_FOLDERS.iter().any(|folder| Path::new(path).starts_with(folder))
}
