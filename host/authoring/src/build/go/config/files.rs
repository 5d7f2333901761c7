//! The files that the manager's container has mounted.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use serde_json::Value;
use windlass_core::plugin::resident::{Reference, Source};

use super::{
    Manager, Notes, list,
    process::{Data, field, reference},
    text, tls,
};

/// By path within a volume. The empty path is the whole of it.
type Content = Vec<(String, Source)>;

pub fn of(manager: &Manager, data: &Data, certificates: &[String], notes: &mut Notes) -> BTreeMap<String, Source> {
    let mut files = BTreeMap::new();
    for mount in list(&manager.container["volumeMounts"]) {
        let path = text(&mount["mountPath"]);
        let volume = list(&manager.pod()["volumes"]).iter().find(|volume| volume["name"] == mount["name"]);
        let volume = volume.unwrap_or(&Value::Null);
        let is_scratch = volume.get("emptyDir").is_some() && Path::new(path) == Path::new("/tmp");
        if is_scratch || tls::is_mount(path, volume, certificates) {
            continue;
        }
        let Some(content) = content(volume, data).filter(|_| mount["subPathExpr"].is_null()) else {
            notes.push(format!("the volume at {path} is left out; if the program reads it, use the setting files"));
            continue;
        };
        for (inner, source) in content.into_iter().filter_map(|entry| under(text(&mount["subPath"]), entry)) {
            // This drops a final slash too.
            let file = PathBuf::from_iter(Path::new("/").join(path).join(inner).components());
            if files.insert(file.to_string_lossy().into_owned(), source).is_some() {
                notes.push(format!("{} has several sources and gets the last; use the setting files", file.display()));
            }
        }
    }
    files
}

/// None if only a kubelet could provide it.
fn content(volume: &Value, data: &Data) -> Option<Content> {
    if let Some(sources) = volume["projected"]["sources"].as_array() {
        return sources.iter().map(|source| content(source, data)).collect::<Option<Vec<_>>>().map(|all| all.concat());
    }
    if let Some(items) = volume["downwardAPI"]["items"].as_array() {
        return items.iter().map(|item| Some((text(&item["path"]).into(), field(item)?))).collect();
    }
    let whole = reference(&volume["secret"], &volume["configMap"])?;
    let items = [list(&volume["secret"]["items"]), list(&volume["configMap"]["items"])].concat();
    if items.is_empty() {
        return Some(data.texts(&whole.holder).unwrap_or_else(|| vec![(String::new(), Source::Object(whole))]));
    }
    let source = |item: &Value| data.source(Reference { key: Some(text(&item["key"]).into()), ..whole.clone() });
    Some(items.iter().map(|item| (text(&item["path"]).into(), source(item))).collect())
}

/// An entry as a mount of `sub_path` shows it.
fn under(sub_path: &str, (path, source): (String, Source)) -> Option<(PathBuf, Source)> {
    match source {
        Source::Object(whole) if whole.key.is_none() && !sub_path.is_empty() => {
            Some((PathBuf::new(), Source::Object(Reference { key: Some(sub_path.into()), ..whole })))
        }
        source => Some((Path::new(&path).strip_prefix(sub_path).ok()?.into(), source)),
    }
}
