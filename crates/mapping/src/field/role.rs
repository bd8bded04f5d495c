/// A field's part in identifying a record.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Role {
    pub key: bool,
    pub locale: bool,
    pub effective_from: bool,
}

impl Role {
    pub(super) fn name(self) -> Option<&'static str> {
        let names =
            [(self.key, "a key field"), (self.locale, "the locale"), (self.effective_from, "the effective date")];
        names.into_iter().find_map(|(has, name)| has.then_some(name))
    }
}
