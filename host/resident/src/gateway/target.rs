//! What a request to the API server is about, by the rules that the server itself applies to a path.

use percent_encoding::percent_decode_str;
use windlass_core::object::{Key, kind::group_of};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Target {
    pub api_version: String,
    pub namespace: String,
    /// Empty for discovery, `/version` and the like.
    pub plural: String,
    pub name: String,
    pub subresource: String,
    /// As it was sent.
    pub path: String,
    pub query: Vec<(String, String)>,
}

impl Target {
    /// None for a path that the server might read otherwise.
    pub fn parse(uri: &str) -> Option<Self> {
        let (path, query) = uri.split_once('?').unwrap_or((uri, ""));
        let decoded = percent_decode_str(path).decode_utf8().ok()?;
        let parts = Vec::from_iter(decoded.strip_prefix('/')?.split_terminator('/'));
        if uri.contains('#') || parts.iter().any(|part| matches!(*part, "" | "." | "..")) {
            return None;
        }
        let (api_version, rest) = match &parts[..] {
            ["api", version, rest @ ..] => (version.to_string(), rest),
            ["apis", group, version, rest @ ..] => (format!("{group}/{version}"), rest),
            _ => (String::new(), &[][..]),
        };
        let (namespace, rest) = match rest {
            ["namespaces", _, "status" | "finalize"] => ("", rest),
            ["namespaces", namespace, rest @ ..] if !rest.is_empty() => (*namespace, rest),
            _ => ("", rest),
        };
        let part = |index: usize| rest.get(index).copied().unwrap_or_default().to_owned();
        Some(Self {
            api_version,
            namespace: namespace.into(),
            plural: part(0),
            name: part(1),
            subresource: part(2),
            path: path.into(),
            query: url::form_urlencoded::parse(query.as_bytes()).into_owned().collect(),
        })
    }

    pub fn uri(&self) -> String {
        let query = url::form_urlencoded::Serializer::new(String::new()).extend_pairs(&self.query).finish();
        if query.is_empty() { self.path.clone() } else { format!("{}?{query}", self.path) }
    }

    pub fn parameter(&self, name: &str) -> Option<&str> {
        self.query.iter().find(|(other, _)| other == name).map(|(_, value)| value.as_str())
    }

    pub fn key(&self) -> Key {
        Key::new(&self.namespace, &self.name)
    }

    pub fn group(&self) -> &str {
        group_of(&self.api_version)
    }

    /// Whether its body and its answer are the object itself.
    pub fn is_whole_object(&self) -> bool {
        !self.plural.is_empty() && matches!(self.subresource.as_str(), "" | "status")
    }

    /// It is sent by POST, and changes nothing.
    pub fn is_review(&self) -> bool {
        matches!(self.group(), "authorization.k8s.io" | "authentication.k8s.io") && self.plural.ends_with("reviews")
    }

    pub fn is_event(&self) -> bool {
        self.plural == "events" && matches!(self.group(), "" | "events.k8s.io")
    }

    /// It takes over the connection, whatever its method.
    pub fn is_stream(&self) -> bool {
        self.group().is_empty() && matches!(self.subresource.as_str(), "exec" | "attach" | "portforward")
    }

    /// Its answer has no end.
    pub fn is_endless(&self) -> bool {
        ["watch", "follow"].iter().any(|name| self.parameter(name).is_some_and(|it| !matches!(it, "false" | "0")))
            || self.plural == "watch"
    }

    /// The object that a subresource belongs to.
    pub fn owner(&self) -> Self {
        let path = if self.subresource.is_empty() { None } else { self.path.trim_end_matches('/').rsplit_once('/') };
        let path = path.map_or(&*self.path, |(owner, _)| owner).into();
        Self { path, subresource: String::new(), query: Vec::new(), ..self.clone() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parts(uri: &str) -> Option<String> {
        let Target { api_version, namespace, plural, name, subresource, .. } = Target::parse(uri)?;
        Some([api_version, namespace, plural, name, subresource].join("|"))
    }

    #[test]
    fn a_path_is_read_as_the_server_reads_it() {
        for (uri, expected) in [
            ("/api/v1/namespaces/n/pods/a/exec?command=ls", "v1|n|pods|a|exec"),
            ("/api/v1/namespaces/n/pods/a%2Fexec", "v1|n|pods|a|exec"),
            ("/apis/apps/v1/deployments", "apps/v1||deployments||"),
            ("/api/v1/namespaces/n", "v1||namespaces|n|"),
            ("/api/v1/namespaces/n/finalize", "v1||namespaces|n|finalize"),
            ("/apis/apps/v1/", "apps/v1||||"),
            ("/version", "||||"),
        ] {
            assert_eq!(parts(uri).as_deref(), Some(expected));
        }
        for uri in ["http://other/api", "//other/api", "/api/v1/a/../pods", "/api/v1/a/%2e%2e/pods", "/api#", "api"] {
            assert_eq!(parts(uri), None, "{uri}");
        }
    }
}
