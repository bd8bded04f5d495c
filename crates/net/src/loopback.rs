//! Tells this machine's own addresses by their spelling. No name is looked up, since the answer could change.

use std::net::IpAddr;

/// Whether a host is `localhost` or a loopback address. An IPv6 address may be in brackets.
pub(crate) fn is_loopback(host: &str) -> bool {
    let address = host.trim_matches(['[', ']']).parse::<IpAddr>();
    host.eq_ignore_ascii_case("localhost") || address.is_ok_and(|address| address.to_canonical().is_loopback())
}

/// Whether what is sent to this address would cross a network unencrypted.
pub(crate) fn is_exposed(url: &url::Url) -> bool {
    url.scheme() == "http" && !url.host_str().is_some_and(is_loopback)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_spelling_counts() {
        for host in ["localhost", "LOCALHOST", "127.0.0.1", "127.8.0.1", "::1", "[::1]", "::ffff:127.0.0.1"] {
            assert!(is_loopback(host), "{host}");
        }
        for host in ["", "localhost.example.com", "127.0.0.1.example.com", "10.0.0.1", "0.0.0.0", "db"] {
            assert!(!is_loopback(host), "{host}");
        }
    }
}
