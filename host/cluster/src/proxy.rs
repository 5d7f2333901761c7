//! Which proxy a kubeconfig's cluster is reached through, by Go's rules, and the connection through it.

use std::net::IpAddr;

use http::Uri;
use hyper_rustls::{HttpsConnector, MaybeHttpsStream};
use hyper_util::{
    client::{
        legacy::connect::{
            HttpConnector,
            proxy::{SocksV5, Tunnel},
        },
        proxy::matcher::Matcher,
    },
    rt::TokioIo,
};
use rustls::ClientConfig;
use tokio::net::TcpStream;
use tower::{BoxError, ServiceExt, util::BoxCloneSyncService};

/// Opens a stream to the API server, on which TLS has not begun.
pub(crate) type Connector = BoxCloneSyncService<Uri, MaybeHttpsStream<TokioIo<TcpStream>>, BoxError>;

/// The proxy that the environment names for a server. `variable` looks up one variable.
pub(crate) fn from_environment(server: &Uri, variable: impl Fn(&str) -> Option<String>) -> Option<String> {
    let first_set = |names: [&str; 2]| names.into_iter().filter_map(&variable).find(|value| !value.is_empty());
    let is_tls = server.scheme_str() == Some("https");
    let proxy = first_set(if is_tls { ["HTTPS_PROXY", "https_proxy"] } else { ["HTTP_PROXY", "http_proxy"] })?;
    let host = server.host()?.trim_matches(['[', ']']);
    if host.eq_ignore_ascii_case("localhost") || host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback()) {
        return None;
    }
    // hyper's matcher knows domains, addresses and networks, but not Go's `*`, `*.domain` and `host:port`.
    let port = format!(":{}", server.port_u16().unwrap_or(if is_tls { 443 } else { 80 }));
    let no_proxy = first_set(["NO_PROXY", "no_proxy"]).unwrap_or_default();
    let exempt = no_proxy.split(',').map(|entry| match entry.trim() {
        "*" => host,
        entry => entry.strip_suffix(&port).unwrap_or(entry).trim_start_matches('*').trim_matches(['[', ']']),
    });
    let matcher = Matcher::builder().all("http://any").no(exempt.collect::<Vec<_>>().join(",")).build();
    matcher.intercept(server).map(|_| proxy)
}

/// Without the user and password.
pub(crate) fn address(proxy: &Uri) -> &str {
    proxy.authority().and_then(|authority| authority.as_str().rsplit('@').next()).unwrap_or_default()
}

/// As in client-go, an `https` proxy is verified against the cluster's CA.
pub(crate) fn connector(server: &Uri, proxy: Option<&Uri>, tls: &ClientConfig) -> Result<Connector, String> {
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    let Some(proxy) = proxy else {
        return Ok(Connector::new(tcp.map_response(MaybeHttpsStream::Http).map_err(BoxError::from)));
    };
    let unsupported = || format!("the proxy {} cannot be used; give an http, https or socks5 URL", address(proxy));
    let parsed = Matcher::builder().all(proxy.to_string()).build().intercept(server).ok_or_else(unsupported)?;
    match parsed.uri().scheme_str() {
        Some("http" | "https") => {
            let mut tunnel = Tunnel::new(parsed.uri().clone(), HttpsConnector::from((tcp, tls.clone())));
            if let Some(credentials) = parsed.basic_auth() {
                tunnel = tunnel.with_auth(credentials.clone());
            }
            Ok(Connector::new(tunnel.map_err(BoxError::from)))
        }
        Some("socks5" | "socks5h") => {
            let mut socks = SocksV5::new(parsed.uri().clone(), tcp);
            if let Some((user, password)) = parsed.raw_auth() {
                socks = socks.with_auth(user.into(), password.into());
            }
            Ok(Connector::new(socks.map_response(MaybeHttpsStream::Http).map_err(BoxError::from)))
        }
        _ => Err(unsupported()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn proxy_for(server: &str, variables: &[(&str, &str)]) -> Option<String> {
        let variable = |name: &str| variables.iter().find(|(set, _)| *set == name).map(|(_, value)| value.to_string());
        from_environment(&server.parse().unwrap(), variable)
    }

    #[test]
    fn the_variable_follows_the_servers_scheme() {
        let variables = [("HTTPS_PROXY", ""), ("https_proxy", "secure"), ("HTTP_PROXY", "plain"), ("ALL_PROXY", "all")];
        assert_eq!(proxy_for("https://k8s.example", &variables).as_deref(), Some("secure"));
        assert_eq!(proxy_for("http://k8s.example", &variables).as_deref(), Some("plain"));
        assert_eq!(proxy_for("https://k8s.example", &variables[2..]), None);
    }

    #[test]
    fn loopback_and_what_no_proxy_names_are_reached_directly() {
        let cases = [
            ("https://127.0.0.2:6443", "", true),
            ("https://[::1]:6443", "", true),
            ("https://localhost", "", true),
            ("https://api.k8s.example", "", false),
            ("https://api.k8s.example", ",, k8s.example ,not a host", true),
            ("https://api.k8s.example", "*.example", true),
            ("https://api.k8s.example", ".K8S.example", true),
            ("https://api.k8s.example", "8s.example", false),
            ("https://api.k8s.example", "api.k8s.example:443", true),
            ("https://api.k8s.example", "api.k8s.example:6443", false),
            ("https://192.0.2.1:6443", "192.0.2.0/24", true),
            ("https://192.0.2.1:6443", "192.0.2.1:6443", true),
            ("https://192.0.2.1:6443", "x,*", true),
            ("https://192.0.2.1:6443", "192.0.2.2", false),
            ("https://[2001:db8::1]:6443", "[2001:db8::1]:6443", true),
        ];
        for (server, no_proxy, direct) in cases {
            let proxy = proxy_for(server, &[("HTTPS_PROXY", "proxy:3128"), ("NO_PROXY", no_proxy)]);
            assert_eq!(proxy.is_none(), direct, "{server} with {no_proxy:?}");
        }
    }
}
