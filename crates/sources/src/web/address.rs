//! Next links, and what an address says about a reply's format.

use bydawn_core::{Error, Result};
use bydawn_net::http::{Response, Url, parse_url};
use url::Position;

/// The target of `rel="next"` in the `Link` headers.
pub(super) fn link_header(response: &Response) -> Option<String> {
    let mut links =
        response.headers("link").flat_map(|header| header.split('<').filter_map(|link| link.split_once('>')));
    let is_next = |parameter: &str| {
        let (name, value) = parameter.split_once('=').unwrap_or_default();
        let mut relations = value.split(['"', ' ']);
        name.trim().eq_ignore_ascii_case("rel") && relations.any(|relation| relation.eq_ignore_ascii_case("next"))
    };
    links.find(|(_, parameters)| parameters.split([';', ',']).any(is_next)).map(|(link, _)| link.to_owned())
}

/// An address without its query, and then each pair of the query.
fn pieces(url: &Url) -> Vec<&str> {
    [&url[..Position::AfterPath]]
        .into_iter()
        .chain(url.query().into_iter().flat_map(|query| query.split('&')))
        .collect()
}

/// A link in a form that may be stored. What it repeats of the job's address, which may hold a key, is replaced by a
/// reference to it. `link` is `None` if what the service gave is no address.
pub(super) fn conceal(link: Option<Url>, first: &Url) -> Result<String> {
    let link = link.and_then(|link| parse_url(link.as_str()).ok()).ok_or_else(unusable)?;
    let known = pieces(first);
    let refer = |piece: &str| known.iter().position(|other| *other == piece).map_or(piece.into(), |n| format!("#{n}"));
    Ok(pieces(&link).into_iter().map(refer).collect::<Vec<_>>().join(" "))
}

pub(super) fn reveal(concealed: &str, first: &Url) -> Result<Url> {
    let known = pieces(first);
    let referred = |piece: &str| known.get(piece.strip_prefix('#')?.parse::<usize>().ok()?).copied();
    let mut pieces = concealed.split(' ').map(|piece| referred(piece).unwrap_or(piece));
    let mut link = pieces.next().and_then(|start| Url::parse(start).ok()).ok_or_else(unusable)?;
    link.set_query(Some(pieces.collect::<Vec<_>>().join("&")).filter(|query| !query.is_empty()).as_deref());
    Ok(link)
}

fn unusable() -> Error {
    Error::passing("its next link is not a usable address")
}

/// A name whose extension tells the format and packing of a reply that starts with `head`.
pub(super) fn file_name(response: &Response, head: &[u8]) -> String {
    const BY_EXTENSION: [&str; 7] = ["csv", "tsv", "json", "jsonl", "ndjson", "xml", "xlsx"];
    const BY_TYPE: [(&str, &str); 7] = [
        ("spreadsheetml", "xlsx"),
        ("ndjson", "jsonl"),
        ("jsonl", "jsonl"),
        ("json", "json"),
        ("xml", "xml"),
        ("csv", "csv"),
        ("tab-separated", "tsv"),
    ];
    let path = response.url().path().to_ascii_lowercase();
    let media_type = response.header("content-type").unwrap_or_default().to_ascii_lowercase();
    if path.ends_with(".zip") || media_type.starts_with("application/zip") {
        return "reply.zip".into();
    }
    let extension = path.trim_end_matches(".gz").rsplit('.').next().filter(|last| BY_EXTENSION.contains(last));
    let extension = extension.or_else(|| BY_TYPE.iter().find(|(word, _)| media_type.contains(word)).map(|(_, to)| *to));
    // A `.gz` that was sent with `Content-Encoding: gzip` has been unpacked already, so its name does not tell.
    let packing = if head.starts_with(&[0x1f, 0x8b]) { ".gz" } else { "" };
    format!("reply{}{packing}", extension.map(|extension| format!(".{extension}")).unwrap_or_default())
}
