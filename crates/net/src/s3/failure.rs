use bydawn_core::settings::redact;
use bydawn_core::{Error, shorten};

pub(super) fn failure(error: object_store::Error) -> Error {
    classify(&error).with_source(error)
}

/// Whether S3 knew the caller, and refused. To a caller who may not list the bucket, it says so of a missing key too.
pub fn is_access_denied(error: &Error) -> bool {
    let is_refusal = |cause: &&object_store::Error| matches!(cause, object_store::Error::PermissionDenied { .. });
    error.source_as().filter(is_refusal).and_then(code).as_deref() == Some("AccessDenied")
}

/// The code in the reply's body, which `object_store` gives only within its text.
fn code(error: &object_store::Error) -> Option<String> {
    let text = error.to_string();
    let (code, _) = text.split_once("<Code>")?.1.split_once('<')?;
    Some(shorten(code, 60).into_owned())
}

/// `object_store` keeps the type that holds a reply's status private, so the status is read from the error's text.
fn classify(error: &object_store::Error) -> Error {
    let causes = std::iter::successors(Some(error as &dyn std::error::Error), |error| error.source());
    let root = causes.last().map(ToString::to_string).unwrap_or_default();
    let whole = error.to_string();
    let after = |mark: &str| whole.split_once(mark).map(|(_, rest)| rest);
    let Some(status) = after("status code: ").and_then(|rest| rest.get(..3)?.parse::<u16>().ok()) else {
        return Error::passing(shorten(&redact(&root), 300));
    };
    let code = code(error).map(|code| format!(" ({code})"));
    let message = format!("the storage answered {status}{}", code.unwrap_or_default());
    match status {
        408 | 429 | 500.. => Error::passing(message),
        401 | 403 => Error::lasting(message).with_hint("Check the keys, and that they may list and use the bucket"),
        _ => Error::lasting(message).with_hint("Check the bucket's name, the region and the endpoint"),
    }
}
