//! The proxy for a plugin's HTTP requests.

use url::Url;

use super::origin::AllowList;

const VARIABLES: [&str; 4] = ["HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy"];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HttpProxy {
    origin: Url,
    /// The origins that are reached directly.
    exempt: AllowList,
}

impl HttpProxy {
    /// The error does not repeat `url`, which may hold a password.
    pub fn parse(url: Option<&str>, exempt: &[String]) -> Result<Option<Self>, String> {
        let exempt = AllowList::parse(exempt).map_err(|error| format!("noProxy: {error}"))?;
        let Some(url) = url else { return Ok(None) };
        // A ControllerPlugin's status repeats its spec.
        if url.contains('@') {
            return Err("the proxy must not hold a user or password; put those in the host's HTTPS_PROXY".into());
        }
        let is_origin = |url: &Url| {
            matches!(url.scheme(), "http" | "https") && url.path() == "/" && url.query().or(url.fragment()).is_none()
        };
        let origin = Url::parse(url).ok().filter(is_origin);
        Ok(Some(Self { origin: origin.ok_or("write the proxy like http://proxy.example.com:3128")?, exempt }))
    }

    pub fn carries(&self, url: &Url) -> bool {
        !self.exempt.allows(url)
    }

    /// With the user and password of a proxy variable that names this same proxy. `variable` looks one up.
    pub fn url(&self, variable: impl Fn(&str) -> Option<String>) -> Url {
        let mut named = VARIABLES.into_iter().filter_map(|name| Url::parse(&variable(name)?).ok());
        let with_login = named.find(|url| url.origin() == self.origin.origin() && !url.username().is_empty());
        with_login.unwrap_or_else(|| self.origin.clone())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_login_comes_only_from_a_variable_that_names_the_same_proxy() {
        let proxy = HttpProxy::parse(Some("http://proxy.example:3128"), &[]).unwrap().unwrap();
        let user = |variable: &str| proxy.url(|_| Some(variable.into())).username().to_owned();
        assert_eq!(user("http://me:pw@proxy.example:3128"), "me");
        assert_eq!(user("http://me:pw@other.example:3128"), "");
        let refusal = HttpProxy::parse(Some("http://me:hunter2@proxy.example"), &[]).unwrap_err();
        assert!(refusal.contains("HTTPS_PROXY") && !refusal.contains("hunter2"), "{refusal}");
        assert!(HttpProxy::parse(Some("proxy.example:3128"), &[]).is_err());
    }
}
