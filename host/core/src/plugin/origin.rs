//! Which origins a plugin may call, and which addresses may be dialled for them.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use url::{Host, Url};

pub const TCP: &str = "tcp";

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct AllowList(Vec<Origin>);

#[derive(Clone, Debug, PartialEq, Eq)]
struct Origin {
    scheme: String,
    host: HostPattern,
    /// None for any.
    port: Option<u16>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum HostPattern {
    Any,
    /// Names that end in this, which starts with a dot.
    Below(String),
    Name(String),
    Address(IpAddr),
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "{0:?} is not an origin; write it like https://api.example.com, https://*.example.com:8443 or tcp://db.example.com:5432, \
     with no path"
)]
pub struct BadOrigin(String);

/// Instance metadata services that lie outside the link-local ranges.
const METADATA_SERVICES: [IpAddr; 2] =
    [IpAddr::V4(Ipv4Addr::new(100, 100, 100, 200)), IpAddr::V6(Ipv6Addr::new(0xfd00, 0xec2, 0, 0, 0, 0, 0, 0x254))];

/// Addresses that reach the host's own machine, which no wildcard or name allows.
fn is_local(address: IpAddr) -> bool {
    METADATA_SERVICES.contains(&address)
        || match address {
            IpAddr::V4(v4) => v4.is_loopback() || v4.is_link_local() || v4.octets()[0] == 0,
            IpAddr::V6(v6) => v6.is_loopback() || v6.is_unicast_link_local() || v6.is_unspecified(),
        }
}

fn host_of(url: &Url) -> Option<HostPattern> {
    Some(pattern_of(&url.host()?))
}

fn pattern_of(host: &Host<impl AsRef<str>>) -> HostPattern {
    match host {
        Host::Domain(name) => HostPattern::Name(name.as_ref().trim_end_matches('.').to_owned()),
        Host::Ipv4(address) => HostPattern::Address((*address).into()),
        Host::Ipv6(address) => HostPattern::Address(address.to_canonical()),
    }
}

impl Origin {
    fn parse(text: &str) -> Option<Self> {
        if let Some(authority) = text.strip_prefix("tcp://") {
            // The rules for hosts are those of HTTP, but there is no default port.
            let port = authority.trim_end_matches('/').rsplit_once(':')?.1;
            let like_http = Self::parse(&format!("http://{authority}"));
            let has_port = port == "*" || port.parse::<u16>().is_ok();
            return like_http.filter(|_| has_port).map(|origin| Self { scheme: TCP.into(), ..origin });
        }
        let text = text.strip_suffix('/').unwrap_or(text);
        let (fixed, any_port) = text.strip_suffix(":*").map_or((text, false), |fixed| (fixed, true));
        let url = Url::parse(fixed).ok().filter(|url| matches!(url.scheme(), "http" | "https"))?;
        let authority = fixed.split_once(':')?.1.strip_prefix("//")?;
        if authority.contains(['/', '\\', '?', '#', '@']) || (any_port && url.port().is_some()) {
            return None;
        }
        let host = match host_of(&url)? {
            HostPattern::Name(name) if name == "*" => HostPattern::Any,
            HostPattern::Name(name) if name.rfind('*') == Some(0) && name.starts_with("*.") => {
                HostPattern::Below(name[1..].to_owned())
            }
            HostPattern::Name(name) if name.contains('*') => return None,
            host => host,
        };
        let port = if any_port { None } else { url.port_or_known_default() };
        Some(Self { scheme: url.scheme().into(), host, port })
    }
}

impl AllowList {
    pub fn parse(origins: &[String]) -> Result<Self, BadOrigin> {
        let parse = |text: &String| Origin::parse(text).ok_or_else(|| BadOrigin(text.clone()));
        origins.iter().map(parse).collect::<Result<_, _>>().map(Self)
    }

    fn hosts<'a>(&'a self, scheme: &'a str, port: u16) -> impl Iterator<Item = &'a HostPattern> {
        let fits = move |origin: &&Origin| {
            (origin.scheme == scheme || scheme == TCP) && origin.port.is_none_or(|allowed| allowed == port)
        };
        self.0.iter().filter(fits).map(|origin| &origin.host)
    }

    /// If the URL has a name, `may_dial` must also be asked about each address that the name resolves to.
    pub fn allows(&self, url: &Url) -> bool {
        let (Some(host), Some(port)) = (host_of(url), url.port_or_known_default()) else { return false };
        self.allows_host(url.scheme(), &host, port)
    }

    /// As `allows`, for a resident plugin, whose protocol the host does not see. So an origin of any scheme will do.
    pub fn allows_tcp(&self, host: &Host, port: u16) -> bool {
        self.allows_host(TCP, &pattern_of(host), port)
    }

    /// Whether a connection to some port of it is allowed. Even a lookup carries the name outside.
    pub fn allows_lookup(&self, host: &Host) -> bool {
        self.0.iter().any(|origin| self.allows_tcp(host, origin.port.unwrap_or(1)))
    }

    fn allows_host(&self, scheme: &str, host: &HostPattern, port: u16) -> bool {
        self.hosts(scheme, port).any(|allowed| match (allowed, host) {
            (HostPattern::Any, HostPattern::Address(address)) => !is_local(*address),
            (HostPattern::Any, _) => true,
            (HostPattern::Below(suffix), HostPattern::Name(name)) => name.ends_with(suffix),
            (HostPattern::Below(_), _) => false,
            (exact, _) => exact == host,
        })
    }

    pub fn may_dial(&self, scheme: &str, name: &str, port: u16, address: IpAddr) -> bool {
        let address = address.to_canonical();
        !is_local(address)
            || self.hosts(scheme, port).any(|allowed| match allowed {
                HostPattern::Address(literal) => *literal == address,
                HostPattern::Name(literal) => literal == "localhost" && name == literal && address.is_loopback(),
                HostPattern::Any | HostPattern::Below(_) => false,
            })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn list(origin: &str) -> AllowList {
        AllowList::parse(&[origin.into()]).unwrap()
    }

    fn allows(origin: &str, url: &str) -> bool {
        list(origin).allows(&url.parse().unwrap())
    }

    #[test]
    fn scheme_host_and_port_must_all_match() {
        assert!(allows("https://API.example.com", "https://api.example.com.:443/x"));
        assert!(allows("https://*.example.com:*", "https://a.b.example.com:9/"));
        for url in
            ["http://a.example.com", "https://a.example.com:8443", "https://example.com", "https://badexample.com"]
        {
            assert!(!allows("https://*.example.com", url), "{url}");
        }
        assert!(!allows("https://a.example.com", "https://a.example.com@other.example"));
    }

    #[test]
    fn a_local_address_needs_a_literal_entry_however_it_is_spelled() {
        for host in ["127.0.0.1", "2130706433", "0x7f.1", "[::1]", "[::ffff:127.0.0.1]", "0.0.0.0", "169.254.169.254"] {
            assert!(!allows("http://*", &format!("http://{host}/")), "{host}");
        }
        assert!(allows("http://*", "http://192.0.2.1/"));
        assert!(allows("http://127.0.0.1:81", "http://127.0.0.1:81/"));
    }

    #[test]
    fn a_name_does_not_lead_to_a_local_address() {
        let dial = |origin, name, address: &str| list(origin).may_dial("http", name, 80, address.parse().unwrap());
        assert!(dial("http://a.example", "a.example", "192.0.2.1"));
        assert!(!dial("http://a.example", "a.example", "127.0.0.1"));
        assert!(!dial("http://*", "localhost", "::1"));
        assert!(!dial("http://*", "a.example", "fe80::1"));
        assert!(!dial("http://127.0.0.1:81", "a.example", "127.0.0.1"));
        assert!(dial("http://localhost", "localhost", "127.0.0.1"));
    }

    #[test]
    fn a_connection_needs_an_origin_with_its_host_and_port() {
        let connects = |origin, host, port| list(origin).allows_tcp(&Host::parse(host).unwrap(), port);
        assert!(
            connects("tcp://DB.example:5432", "db.example", 5432) && connects("tcp://db.example:80", "db.example", 80)
        );
        assert!(connects("https://*.example", "a.example", 443) && !connects("https://*.example", "a.example", 80));
        assert!(connects("tcp://*:*", "192.0.2.1", 1) && !connects("tcp://*:*", "127.0.0.1", 1));
        let looks_up = |name| list("tcp://db.example:5432").allows_lookup(&Host::parse(name).unwrap());
        assert!(looks_up("db.example") && !looks_up("data.db.example"));
        assert!(!allows("tcp://a.example:80", "http://a.example"));
        assert!(["tcp://db.example", "tcp://[::1]"].iter().all(|text| AllowList::parse(&[text.to_string()]).is_err()));
    }

    #[test]
    fn anything_but_an_origin_is_refused() {
        for text in ["example.com", "ftp://a", "https://a/path", "https://u@a", "https://a*.b", "https://a:1:*", ""] {
            assert!(AllowList::parse(&[text.into()]).is_err(), "{text}");
        }
    }
}
