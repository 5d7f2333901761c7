//! Image references. oci-spec's parser compiles a regular expression that takes a tenth of a second and many
//! megabytes at every start, so it serves only to check this one in the tests.

use std::net::Ipv6Addr;

use oci_spec::distribution::Reference;
use windlass_core::text::cut;

use crate::{artifact::digest_hex, error::Error};

const DOCKER_HUB: &str = "docker.io";
const REPOSITORY_BYTES: usize = 255;
const TAG_BYTES: usize = 128;

/// Whether the text starts with a registry's host, rather than leaving Docker Hub implied.
pub fn names_registry(image: &str) -> bool {
    let host = image.split_once('/').map_or("", |(host, _)| host);
    host == "localhost" || (host.contains(['.', ':']) && !host.starts_with('.'))
}

pub fn is_reference(image: &str) -> bool {
    parse(image).is_ok()
}

fn is_host(host: &str) -> bool {
    let (name, port) = match host.rsplit_once(':') {
        Some(parts) if !host.ends_with(']') => parts,
        _ => (host, "0"),
    };
    let bracketed = name.strip_prefix('[').and_then(|rest| rest.strip_suffix(']'));
    let is_ipv6 = bracketed.is_some_and(|address| address.parse::<Ipv6Addr>().is_ok());
    let is_label = |label: &str| {
        !label.is_empty()
            && label.trim_matches('-') == label
            && label.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
    };
    (is_ipv6 || name.split('.').all(is_label)) && !port.is_empty() && port.bytes().all(|byte| byte.is_ascii_digit())
}

fn is_path_segment(segment: &str) -> bool {
    let plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    let is_separator = |run: &str| matches!(run, "." | "_" | "__") || run.bytes().all(|byte| byte == b'-');
    segment.starts_with(plain) && segment.ends_with(plain) && segment.split(plain).all(is_separator)
}

fn is_tag(tag: &str) -> bool {
    let word = |c: char| c.is_ascii_alphanumeric() || c == '_';
    tag.len() <= TAG_BYTES && tag.starts_with(word) && tag.chars().all(|c| word(c) || c == '.' || c == '-')
}

pub(crate) fn parse(image: &str) -> Result<Reference, Error> {
    let plain = image.strip_prefix("oci://").unwrap_or(image);
    if plain.contains("://") || plain.split('/').next().is_some_and(|host| host.contains('@') && plain.contains('/')) {
        // A URL may hold a password.
        let image = format!("...{}", cut(plain.rsplit(['@', '/']).next().unwrap_or_default(), 400));
        return Err(Error::Reference { image, cause: "it must have no scheme and no user".into() });
    }
    let (named, digest) = plain.split_once('@').map_or((plain, None), |(named, digest)| (named, Some(digest)));
    let (host, path) = match named.split_once('/') {
        Some(parts) if names_registry(named) => parts,
        _ => (DOCKER_HUB, named),
    };
    let (path, tag) = path.split_once(':').map_or((path, None), |(path, tag)| (path, Some(tag)));
    let registry = if host == "index.docker.io" { DOCKER_HUB } else { host }.to_owned();
    let repository =
        if registry == DOCKER_HUB && !path.contains('/') { format!("library/{path}") } else { path.into() };
    let demands = [
        (is_host(host), "its registry must be a host's name or IP address, with or without a port"),
        (
            repository.len() <= REPOSITORY_BYTES && path.split('/').all(is_path_segment),
            "its repository must be up to 255 lower-case letters and digits, joined by / . _ or -",
        ),
        (tag.is_none_or(is_tag), "its tag must be up to 128 letters, digits and _ . -, and start with neither . nor -"),
        (digest.is_none_or(|digest| digest_hex(digest).is_some()), "its digest must be sha256, in lower case"),
    ];
    if let Some((_, cause)) = demands.into_iter().find(|(met, _)| !met) {
        return Err(Error::Reference { image: cut(image, 400), cause: cause.into() });
    }
    Ok(match (tag, digest) {
        (Some(tag), Some(digest)) => Reference::with_tag_and_digest(registry, repository, tag.into(), digest.into()),
        (None, Some(digest)) => Reference::with_digest(registry, repository, digest.into()),
        (tag, None) => Reference::with_tag(registry, repository, tag.unwrap_or("latest").into()),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_ipv6_address_is_written_in_brackets() {
        assert_eq!(parse("[::1]:5000/a:1").unwrap().registry(), "[::1]:5000");
        assert_eq!(["[fd00::1]/a", "::1/a", "[::1/a", "[x]/a"].map(is_reference), [true, false, false, false]);
    }

    #[test]
    fn it_agrees_with_the_library() {
        let hosts =
            ["", "localhost/", "A.b-c.d:5000/", "docker.io/", "index.docker.io/", "a-.b/", "a:x/", "a..b/", ".a/"];
        let longest = "a".repeat(255);
        let too_long = "a".repeat(256);
        let paths = ["", "a", "a/b", "a//b", "a/B", "a.b_c__d--e", "a___b", "a._b", "-a", "a-", &longest, &too_long];
        let tags = ["", ":", ":_A.b-c", ":.a", ":a/b", ":a:b"].map(String::from);
        let tags = [&tags[..], &[128, 129].map(|length| format!(":{}", "t".repeat(length)))].concat();
        let digests = [String::new(), "@".into(), "@sha256:ab".into(), format!("@sha256:{}", "a".repeat(64))];
        for name in hosts.iter().flat_map(|host| paths.map(|path| format!("{host}{path}"))) {
            for image in tags
                .iter()
                .flat_map(|tag| digests.iter().map(|digest| format!("{name}{tag}{digest}")).collect::<Vec<_>>())
            {
                assert_eq!(parse(&image).ok(), image.parse::<Reference>().ok(), "{image}");
            }
        }
    }
}
