//! The token of a console that has no users file.

use std::path::Path;

use bydawn_core::settings::Secret;
use bydawn_core::{Error, Result};

use crate::options::GlobalOptions;

const VARIABLE: &str = "BYDAWN_TOKEN";
const SHORTEST: usize = 16;

/// The token of the environment, or else the one that the state of the served `folder` keeps.
pub(crate) fn console_token(global: &GlobalOptions, folder: &Path) -> Result<Secret> {
    if let Some(given) = global.environment()?.variables().get(VARIABLE) {
        let given = given.trim();
        if given.len() < SHORTEST || !given.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(Error::usage(format!("{VARIABLE} needs at least {SHORTEST} ASCII characters, and no space"))
                .with_hint("Make one with `openssl rand -hex 32`, or leave it unset"));
        }
        return Ok(given.into());
    }
    let fresh = bydawn_console::new_token()?;
    // A state that is out of reach must not keep the scheduler from starting, since that reports the missed nights.
    let token = global.store()?.console_token(folder, &fresh).unwrap_or_else(|error| {
        log::warn!("the console's token holds only until a restart, unless {VARIABLE} is set: {error}");
        fresh
    });
    Ok(token.into())
}
