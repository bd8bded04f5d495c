//! The list of what the format must read.

use bydawn_core::format::{Input, Markup};

#[derive(Default)]
pub(crate) struct Inputs(pub Vec<Input>);

impl Inputs {
    /// Returns the path's place in a raw record. A path is optional only if every use of the path is optional.
    pub fn add(&mut self, path: &str, markup: Option<Markup>, optional: bool, setting: &[&str]) -> usize {
        let known = self.0.iter().position(|input| input.path == path && input.markup == markup);
        let place = known.unwrap_or(self.0.len());
        if known.is_none() {
            self.0.push(Input {
                path: path.into(),
                markup,
                optional,
                setting: setting.iter().map(ToString::to_string).collect(),
            });
        }
        self.0[place].optional &= optional;
        place
    }
}
