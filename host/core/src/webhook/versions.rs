//! The versions of a CustomResourceDefinition.

use serde_json::Value;

use crate::object::Kind;

#[derive(Clone, Copy)]
pub struct Versions<'a>(pub &'a Value);

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

impl<'a> Versions<'a> {
    pub fn crd_name(self) -> &'a str {
        text(&self.0["metadata"]["name"])
    }

    fn all(self) -> impl Iterator<Item = &'a Value> {
        self.0["spec"]["versions"].as_array().into_iter().flatten()
    }

    pub fn names(self) -> impl Iterator<Item = &'a str> {
        self.all().map(|it| text(&it["name"]))
    }

    pub fn has(self, version: &str) -> bool {
        self.all().any(|it| it["name"] == version)
    }

    pub fn served(self) -> impl Iterator<Item = &'a str> {
        self.all().filter(|it| it["served"] == true).map(|it| text(&it["name"]))
    }

    pub fn storage(self) -> &'a str {
        self.all().find(|it| it["storage"] == true).map_or("", |it| text(&it["name"]))
    }

    /// The version at which to list the objects. The storage version need not be served.
    pub fn readable(self) -> Option<&'a str> {
        self.served().find(|version| *version == self.storage()).or(self.served().next())
    }

    /// Those in which objects may be stored, oldest first.
    pub fn stored(self) -> impl Iterator<Item = &'a str> {
        self.0["status"]["storedVersions"].as_array().into_iter().flatten().map(text)
    }

    /// Those that the API server may have to convert from or to.
    pub fn in_use(self) -> Vec<&'a str> {
        let mut versions: Vec<_> = self.served().chain(self.stored()).chain([self.storage()]).collect();
        versions.sort_unstable();
        versions.dedup();
        versions
    }

    pub fn schema(self, version: &str) -> &'a Value {
        self.all().find(|it| it["name"] == version).map_or(&Value::Null, |it| &it["schema"]["openAPIV3Schema"])
    }

    pub fn kind(self, version: &str) -> Kind {
        let spec = &self.0["spec"];
        let api_version = format!("{}/{version}", text(&spec["group"]));
        let names = &spec["names"];
        Kind::new(&api_version, text(&names["kind"]), text(&names["plural"]), spec["scope"] == "Namespaced")
    }

    /// The version of an object, if it is of this CRD.
    pub fn of(self, object: &Value) -> Option<&'a str> {
        let (group, version) = text(&object["apiVersion"]).split_once('/')?;
        let spec = &self.0["spec"];
        let is_ours = spec["group"] == group && spec["names"]["kind"] == object["kind"];
        self.names().find(|name| is_ours && *name == version)
    }
}
