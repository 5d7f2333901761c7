//! What a registry asks for when it refuses a request.

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Challenge {
    Basic,
    Bearer { realm: String, service: Option<String>, scopes: Vec<String> },
}

impl Challenge {
    /// From the values of `WWW-Authenticate`.
    pub fn parse<'h>(headers: impl Iterator<Item = &'h str>) -> Option<Self> {
        let mut found = None;
        for offer in headers.flat_map(http_auth::ChallengeParser::new).flatten() {
            let parameter = |wanted: &str| {
                let found = offer.params.iter().find(|(name, _)| name.eq_ignore_ascii_case(wanted));
                found.map(|(_, value)| value.to_unescaped())
            };
            match (offer.scheme.to_ascii_lowercase().as_str(), parameter("realm")) {
                ("bearer", Some(realm)) => {
                    let scopes = parameter("scope").unwrap_or_default().split_whitespace().map(String::from).collect();
                    return Some(Self::Bearer { realm, service: parameter("service"), scopes });
                }
                ("basic", _) => found = Some(Self::Basic),
                _ => {}
            }
        }
        found
    }
}

/// Our own scope, and each of the challenge's that it does not include. A registry behind a proxy that rewrites paths
/// knows the repository by another name.
pub(crate) fn scopes<'a>(own: &'a str, asked: &'a [String]) -> Vec<&'a str> {
    let (repository, actions) = own.rsplit_once(':').unwrap_or_default();
    let is_included = |scope: &str| {
        scope.rsplit_once(':').is_some_and(|(theirs, wanted)| {
            theirs == repository && wanted.split(',').all(|action| actions.split(',').any(|own| own == action))
        })
    };
    [own].into_iter().chain(asked.iter().map(String::as_str).filter(|scope| !is_included(scope))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_service_is_preferred_to_sending_the_password_each_time() {
        let offers = [r#"Basic realm="r""#, r#"bearer Realm="https://t.example/?a=1,b",service="r",scope="a:b:c,d e""#];
        let expected = Challenge::Bearer {
            realm: "https://t.example/?a=1,b".into(),
            service: Some("r".into()),
            scopes: vec!["a:b:c,d".into(), "e".into()],
        };
        assert_eq!(Challenge::parse(offers.into_iter()), Some(expected));
        assert_eq!(Challenge::parse(offers.into_iter().take(1)), Some(Challenge::Basic));
        assert_eq!(Challenge::parse(["Negotiate", "\"\""].into_iter()), None);
    }

    #[test]
    fn a_scope_is_asked_for_once() {
        let asked = ["repository:a:push,pull", "repository:a:pull", "repository:cache/a:pull"].map(String::from);
        assert_eq!(scopes("repository:a:pull,push", &asked), ["repository:a:pull,push", "repository:cache/a:pull"]);
    }
}
