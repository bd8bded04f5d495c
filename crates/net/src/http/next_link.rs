//! Where the link to a list's next page leads.

use url::Url;

/// The address of the page that an OData `link` names, given the address of the `page` that has it, and that page's
/// `context`. `None` if it is no web address.
///
/// The result is always at the page's own origin, since a service behind a proxy writes its inner address into links.
pub fn odata_next_page(link: &str, context: Option<&str>, page: &Url) -> Option<Url> {
    // A relative link starts at the context, unless it is only a query: the context's own path is that of `$metadata`.
    let context = context.filter(|_| !link.starts_with('?')).and_then(|context| page.join(context).ok());
    let linked = context.as_ref().unwrap_or(page).join(link).ok()?;
    if !matches!(linked.scheme(), "http" | "https") {
        return None;
    }
    let mut next = page.clone();
    next.set_query(linked.query());
    // A proxy may also publish the service under another path.
    let is_same_list = linked.origin() != page.origin() && last_segment(&linked) == last_segment(page);
    if !is_same_list {
        next.set_path(linked.path());
    }
    Some(next)
}

fn last_segment(url: &Url) -> Option<&str> {
    url.path_segments()?.rfind(|segment| !segment.is_empty())
}

/// The address of the page that any other `link` names. `None` if it is no address.
///
/// A link from HTTPS to plain HTTP on the same host comes from behind a proxy that ends TLS, so it stays on HTTPS.
pub fn next_page(link: &str, page: &Url) -> Option<Url> {
    let linked = page.join(link).ok()?;
    if (page.scheme(), linked.scheme()) != ("https", "http") || linked.host() != page.host() {
        return Some(linked);
    }
    let mut next = page.clone();
    next.set_path(linked.path());
    next.set_query(linked.query());
    Some(next)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_odata_link_starts_at_the_context_and_stays_at_the_pages_origin() {
        let page = Url::parse("https://shop.example.com/api/Groups(1)/Items?$count=true").unwrap();
        for (link, context, path) in [
            ("Items?t=2", None, "/api/Groups(1)/Items?t=2"),
            ("Groups(1)/Items?t=2", Some("../$metadata#Items"), "/api/Groups(1)/Items?t=2"),
            ("Groups(1)/Items?t=2", Some("http://inner:8080/v4/$metadata#Items"), "/api/Groups(1)/Items?t=2"),
            ("?t=2", Some("../$metadata#Items"), "/api/Groups(1)/Items?t=2"),
            ("http://inner:8080/api/pages/2", None, "/api/pages/2"),
            ("https://shop.example.com/other/Items?t=2", None, "/other/Items?t=2"),
        ] {
            let next = odata_next_page(link, context, &page).unwrap();
            assert_eq!(next.as_str(), format!("https://shop.example.com{path}"), "{link}");
        }
        assert_eq!(odata_next_page("file:///Items", None, &page), None);
    }

    #[test]
    fn a_link_does_not_drop_tls_on_the_same_host() {
        let page = Url::parse("https://shop.example.com/items").unwrap();
        let next = |link| next_page(link, &page).unwrap().to_string();
        assert_eq!(next("http://shop.example.com:8000/items?page=2"), "https://shop.example.com/items?page=2");
        assert_eq!(next("http://files.example.com/2"), "http://files.example.com/2");
    }
}
