//! The spellings of the control information in an OData 4 reply.

/// The path to the context, from which a relative link starts.
pub(super) const CONTEXT: &str = "@odata.context";

/// `path`, and the other names under which a service may give the same. OData 4.01 leaves out `odata.`, and some
/// services leave out the `@`.
pub(super) fn spellings(path: &str) -> Vec<String> {
    match path.strip_prefix("@odata.") {
        Some(name) => vec![path.to_owned(), format!("@{name}"), format!("odata.{name}")],
        None => vec![path.to_owned()],
    }
}
