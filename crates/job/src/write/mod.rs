//! From the keys that every `[[target.write]]` takes to the engine's routes.

mod columns;
mod parents;
mod route;
mod settings;

use bydawn_core::settings::Mistakes;
use bydawn_engine::job::Route;

pub(crate) use route::Outline;
pub(crate) use settings::WriteSettings;

/// The routes of all writes, with those for children last. The scope of `mistakes` is `[target]`.
pub(crate) fn routes<'a>(
    writes: impl IntoIterator<Item = &'a WriteSettings>,
    outline: &Outline,
    mistakes: &mut Mistakes,
) -> Vec<Route> {
    let mut routes = Vec::new();
    for (position, write) in writes.into_iter().enumerate() {
        routes.extend(mistakes.within(&["write", &position.to_string()], |it| write.routes(position, outline, it)));
    }
    routes.sort_by_key(|route| route.each.is_some());
    parents::link(&mut routes, outline.item.key.len());
    routes
}
