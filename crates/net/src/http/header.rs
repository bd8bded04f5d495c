use ureq::http::{HeaderName, HeaderValue};

pub(crate) type Header = (HeaderName, HeaderValue);

/// A header whose value is marked as sensitive. No message quotes the value.
pub(crate) fn secret_header(name: &str, value: &str) -> Result<Header, String> {
    let name =
        HeaderName::try_from(name).map_err(|_| format!("`{}` cannot be a header's name", name.escape_debug()))?;
    let mut value = HeaderValue::try_from(value.trim())
        .map_err(|_| format!("the value of the header `{name}` holds a line break or another control character"))?;
    value.set_sensitive(true);
    Ok((name, value))
}
