use bydawn_core::Kind;

/// A type is proposed though one value in this many does not fit it.
const TOLERANCE: u64 = 20;

/// The settings under which a field reads its sample.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Proposal {
    pub kind: Kind,
    /// The keys to write besides `type`, each with its value in TOML: `("formats", r#"["iso", "dd/MM/yyyy"]"#)`.
    pub settings: Vec<(&'static str, String)>,
    /// Whether every record had a value, so that `required = true` would refuse no more of them.
    pub always_present: bool,
    /// What the sample does not settle, as a sentence for the user.
    pub doubt: Option<String>,
    /// How many of the sample's values would be invalid.
    pub invalid: u64,
}

pub(super) fn tolerable(bad: u64, all: u64) -> bool {
    all > 0 && bad * TOLERANCE <= all
}

pub(super) fn toml_list<'a>(texts: impl Iterator<Item = &'a str>) -> String {
    format!("{:?}", texts.collect::<Vec<_>>())
}
