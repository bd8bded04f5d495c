/// What a sample does not settle about one of the keys of `[format]`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Doubt {
    pub setting: &'static str,
    /// A sentence for the user.
    pub text: String,
}

impl Doubt {
    pub(crate) fn new(setting: &'static str, text: impl Into<String>) -> Self {
        Self { setting, text: text.into() }
    }
}
