use std::io::Read;

use bydawn_core::format::{Format, Input, Reader, Survey};
use bydawn_core::settings::Mistakes;
use bydawn_core::{Error, Result};

use crate::FormatSettings;

pub(crate) struct Loaded;

impl Loaded {
    pub fn new(_: FormatSettings, _: &[Input], _: &mut Mistakes) -> Option<Self> {
        Some(Self)
    }
}

impl Format for Loaded {
    fn open(&self, _: &str, _: Box<dyn Read + Send>) -> Result<Box<dyn Reader>> {
        Err(Error::lasting("no reader is built yet"))
    }

    fn survey(&self, _: &str, _: &mut dyn Read, _: &[String]) -> Result<Survey> {
        Err(Error::lasting("no reader is built yet"))
    }
}
