//! The host names that `psql` and `curl` take from a certificate, besides those that rustls takes.

use rustls::CertificateError;
use rustls::pki_types::ServerName;
use x509_cert::Certificate;
use x509_cert::der::oid::db::rfc4519::COMMON_NAME;
use x509_cert::ext::pkix::SubjectAltName;
use x509_cert::ext::pkix::name::GeneralName;

use super::chain::extension;

/// Whose rules apply where the two programs differ.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Convention {
    /// The first common name counts unless there is an alternative name of the host's kind, and an address may be
    /// spelt as a DNS name.
    Psql,
    /// The last common name counts unless there is any alternative name or address. A server's own certificate can be
    /// trusted without its issuer.
    Curl,
}

/// The names with which the host is compared as text.
pub fn textual_names(
    certificate: &Certificate,
    host: &ServerName<'_>,
    convention: Convention,
) -> Result<Vec<String>, CertificateError> {
    let alternatives = extension::<SubjectAltName>(certificate)?.map(|names| names.0).unwrap_or_default();
    let has_address = alternatives.iter().any(|name| matches!(name, GeneralName::IpAddress(_)));
    let dns_name =
        |name: &GeneralName| if let GeneralName::DnsName(name) = name { Some(name.to_string()) } else { None };
    let mut names: Vec<String> = alternatives.iter().filter_map(dns_name).collect();
    let attributes = certificate.tbs_certificate.subject.0.iter().flat_map(|part| part.0.iter());
    let mut common_names = attributes
        .filter(|attribute| attribute.oid == COMMON_NAME)
        .map(|attribute| String::from_utf8_lossy(attribute.value.value()).into_owned());
    match (convention, host) {
        (Convention::Psql, ServerName::IpAddress(_)) => names.extend(common_names.next().filter(|_| !has_address)),
        (Convention::Psql, _) if names.is_empty() => names.extend(common_names.next()),
        (Convention::Curl, _) if names.is_empty() && !has_address => names.extend(common_names.next_back()),
        _ => names.clear(),
    }
    Ok(names)
}

/// A `*` stands for the whole first label of a host's name, within a domain of at least two labels.
pub fn matches(name: &str, host: &ServerName<'_>) -> bool {
    let text = host.to_str();
    let text = text.trim_end_matches('.');
    match name.strip_prefix("*.") {
        Some(domain) if matches!(host, ServerName::DnsName(_)) && domain.contains('.') => {
            text.split_once('.').is_some_and(|(_, rest)| rest.eq_ignore_ascii_case(domain))
        }
        _ => name.eq_ignore_ascii_case(text),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wildcard_stands_for_one_label_of_a_name() {
        let fits = |name, host: &str| matches(name, &ServerName::try_from(host).unwrap());
        assert!(fits("*.Example.com", "db.example.com") && fits("10.0.0.1", "10.0.0.1"));
        assert!(!fits("*.example.com", "a.db.example.com") && !fits("*.example.com", "example.com"));
        assert!(!fits("*.com", "example.com") && !fits("*.0.0.1", "10.0.0.1") && !fits("db\0.x", "db"));
    }
}
