use bydawn_core::settings::redact;
use bydawn_core::{Error, shorten};

pub(super) fn failure(error: object_store::Error) -> Error {
    classify(&error).with_source(error)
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
    let code =
        after("<Code>").and_then(|rest| rest.split_once('<')).map(|(code, _)| format!(" ({})", shorten(code, 60)));
    let message = format!("the storage answered {status}{}", code.unwrap_or_default());
    match status {
        408 | 429 | 500.. => Error::passing(message),
        401 | 403 => Error::lasting(message).with_hint("Check the keys, and that they may list and use the bucket"),
        _ => Error::lasting(message).with_hint("Check the bucket's name, the region and the endpoint"),
    }
}
