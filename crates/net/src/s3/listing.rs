//! Carries any key through `object_store`'s listing.
//!
//! That library fails a whole listing for one key that it would not write, such as `in//a.csv` or one with a control
//! character. So each key in a reply is percent-encoded before the library reads it, and decoded afterwards.

use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

/// The reply, with the text of each `Key` and `Prefix` encoded.
pub fn encode_keys(reply: &str) -> String {
    let mut encoded = String::with_capacity(reply.len() * 2);
    let mut pieces = reply.split('<');
    encoded.extend(pieces.next());
    for piece in pieces {
        encoded.push('<');
        match piece.split_once('>') {
            Some((tag @ ("Key" | "Prefix"), text)) => {
                encoded.extend([tag, ">"]);
                encoded.extend(utf8_percent_encode(text, NON_ALPHANUMERIC));
            }
            _ => encoded.push_str(piece),
        }
    }
    encoded
}

/// The name within `folder` of a key from [`encode_keys`]. `None` if that is empty, as for the folder's own object.
pub fn name(encoded: &str, folder: &str) -> Option<String> {
    let xml = percent_decode_str(encoded).decode_utf8_lossy();
    let key = quick_xml::escape::unescape(&xml).unwrap_or_else(|_| xml.clone());
    let inside = if folder.is_empty() { &key } else { key.strip_prefix(folder)?.strip_prefix('/')? };
    Some(inside.trim_end_matches('/').to_owned()).filter(|name| !name.is_empty())
}
