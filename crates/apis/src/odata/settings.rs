use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::path::Path;

use bydawn_core::settings::{Mistakes, suggestion};
use bydawn_core::target::{Target, TargetSettings, Write};
use bydawn_net::http::{Auth, HttpSettings};
use schemars::JsonSchema;
use serde::Deserialize;

use super::OData;
use crate::common::{self, Destination, is_identifier};

/// An OData v4 service, such as one that a Mendix app publishes.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct ODataSettings {
    /// The service's root, such as `https://shop.example.com/odata/products/v1`.
    url: String,
    /// How to log in. Default: no login.
    auth: Option<Auth>,
    /// The most calls in flight. Default: 4.
    concurrency: Option<NonZeroUsize>,
    /// How an association is written. Default: `"id"`.
    #[serde(default)]
    association_style: AssociationStyle,
    #[serde(flatten)]
    http: HttpSettings,
}

/// How an association is written.
#[derive(Clone, Copy, Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum AssociationStyle {
    /// `"Unit": {"@id": "Units('EA')"}`, as Mendix and OData 4.01 have it.
    #[default]
    Id,
    /// `"Unit@odata.bind": "Units('EA')"`, as OData 4.0 has it.
    Bind,
}

/// What only a write to an OData service has.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ODataWrite {
    /// The fields that are associations, by the service's names. Their values are keys of the related entities. Default:
    /// those that `$metadata` shows.
    pub(super) associations: BTreeMap<String, Association>,
}

/// Where an association leads.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct Association {
    /// The related entity set.
    pub(super) to: String,
    /// The property that is its key.
    pub(super) key: String,
}

fn check(write: &Write, settings: &ODataWrite, mistakes: &mut Mistakes) {
    common::check_names(write, "OData", is_identifier, mistakes);
    let columns = common::all_columns(write);
    let names = || columns.iter().map(|column| column.name.as_str());
    for (name, association) in &settings.associations {
        if !names().any(|known| known == name) {
            mistakes
                .note(&["associations", name], format!("the write has no field `{name}`{}", suggestion(name, names())));
        }
        if !is_identifier(&association.to) || !is_identifier(&association.key) {
            mistakes.note(&["associations", name], "expected the names of an entity set and of its key property");
        }
    }
}

impl TargetSettings for ODataSettings {
    type WriteSettings = ODataWrite;

    fn load(self, writes: Vec<(Write, ODataWrite)>, folder: &Path, mistakes: &mut Mistakes) -> Option<Box<dyn Target>> {
        let before = mistakes.found().len();
        let root = common::base_url(&self.url, mistakes);
        let concurrency = common::concurrency(self.concurrency, 4, mistakes);
        let sets = Destination::load(writes, mistakes, check);
        let client = self.http.load(root.as_ref(), self.auth, folder, mistakes)?;
        let style = self.association_style;
        let target = OData { client, root: root?, sets, concurrency, style, calls: Default::default() };
        (mistakes.found().len() == before).then(|| Box::new(target) as _)
    }
}
