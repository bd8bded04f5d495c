//! Reading entities, with no more of the query language than every service has.

use std::collections::{BTreeSet, HashSet};

use bydawn_core::target::{Found, KeyPage};
use bydawn_core::{Column, Context, Error, Result, Row, RowBuf, Rows};
use bydawn_net::http::{Request, percent_encode};
use serde::Deserialize;

use super::schema::Field;
use super::{EntitySet, OData};
use crate::common::{self, LARGEST_REPLY};
use crate::json::{self, Record};
use crate::keys::{KeyIndex, runs};

/// Servers commonly allow 100 nodes in a filter, and 2,048 bytes in a query.
pub const MOST_COMPARISONS: usize = 20;
const LONGEST_FILTER: usize = 1500;
const LONGEST_SELECT: usize = 300;
const PAGE: usize = 1000;

#[derive(Deserialize)]
struct Page<'a> {
    #[serde(borrow)]
    value: Vec<Record<'a>>,
    #[serde(rename = "@odata.nextLink", alias = "@nextLink")]
    next_link: Option<String>,
}

/// `$select` and `$expand` for these fields. All properties are taken if naming them would be too long.
fn projection<'a>(fields: impl Iterator<Item = &'a Field> + Clone) -> String {
    let names = |fields: &mut dyn Iterator<Item = &Field>| {
        Vec::from_iter(fields.map(|field| percent_encode(&field.name)).collect::<BTreeSet<_>>()).join(",")
    };
    let (select, expand) = (names(&mut fields.clone()), names(&mut fields.filter(|field| field.association.is_some())));
    let select = if select.len() > LONGEST_SELECT { String::new() } else { format!("&$select={select}") };
    if expand.is_empty() { select } else { format!("{select}&$expand={expand}") }
}

fn values(entity: &Record<'_>, columns: &[Column], fields: &[Field]) -> RowBuf {
    json::row(columns.iter().zip(fields).map(|(column, field)| match &field.association {
        Some(related) => (column.kind, entity.linked_text(&field.name, &related.key)),
        None => (column.kind, entity.text(&field.name)),
    }))
}

/// What stands between the brackets of an entity's address.
fn predicate(entity: &Record<'_>, key: &[Field]) -> Option<String> {
    let part = |field: &Field| {
        let literal = escape_literal(&field.literal(&entity.text(&field.name)?)?);
        Some(if key.len() == 1 { literal } else { format!("{}={literal}", percent_encode(&field.name)) })
    };
    Some(key.iter().map(part).collect::<Option<Vec<_>>>()?.join(","))
}

/// Escapes a literal for a path. Its quotes stay, since not every server takes them escaped.
pub fn escape_literal(literal: &str) -> String {
    percent_encode(literal).replace("%27", "'")
}

impl OData {
    /// Gives each entity of a query, through all of the service's pages.
    pub(super) fn query(
        &self,
        cx: &Context,
        set: &EntitySet,
        options: &str,
        mut each: impl FnMut(&Record<'_>) -> Result<()>,
    ) -> Result<()> {
        let mut url = common::below(&self.root, &format!("{}?{options}", percent_encode(&set.write.to)));
        let mut seen = HashSet::new();
        while seen.insert(url.clone()) {
            let request = Request::get(url.clone()).header("accept", "application/json").interruptible();
            let body = self.client.send(cx, &request)?.success()?.bytes(LARGEST_REPLY)?;
            let page: Page = json::parse(&body, "an OData v4 collection")?;
            page.value.iter().try_for_each(&mut each)?;
            let Some(link) = page.next_link else { return Ok(()) };
            url = url.join(&link).ok().filter(|next| next.origin() == url.origin()).ok_or_else(|| {
                Error::lasting("the service's link to its next page leads to another origin")
                    .with_hint("Set the app's public root address to that of `url`")
            })?;
        }
        Err(Error::passing("the service's link to its next page leads to an earlier page"))
    }

    pub(super) fn look_up(&self, cx: &Context, set: &EntitySet, keys: &Rows, columns: &[Column]) -> Result<Vec<Found>> {
        let (key, entity_key, wanted) = (set.fields(&set.write.key), set.entity_key(), set.fields(columns));
        let test = |row: Row<'_>| {
            let tests = key
                .iter()
                .zip(row)
                .map(|(field, cell)| Some(format!("{} eq {}", field.path(), field.literal(cell.value()?)?)));
            let tests = tests.collect::<Option<Vec<_>>>()?.join(" and ");
            Some(percent_encode(&if key.len() > 1 { format!("({tests})") } else { tests }))
        };
        let tests: Vec<(usize, String)> =
            keys.iter().enumerate().filter_map(|(n, row)| Some((n, test(row)?))).collect();
        let projection = projection(key.iter().chain(&entity_key).chain(&wanted));
        let mut found = vec![Found::Nothing; keys.len()];
        for run in
            runs(tests.iter().map(|(_, test)| test.len() + 8), MOST_COMPARISONS / key.len().max(1), LONGEST_FILTER)
        {
            let filter = tests[run.clone()].iter().map(|(_, test)| &**test).collect::<Vec<_>>().join("%20or%20");
            let places = tests[run].iter().map(|&(place, _)| (place, keys.get(place)));
            let index = KeyIndex::new(key.iter().map(|field| field.kind).collect(), false, places);
            let file = |entity: &Record<'_>| {
                // Taking such an entity for a missing one would create it again.
                let handle = predicate(entity, &entity_key).ok_or_else(|| {
                    Error::lasting("an entity came without its key").with_hint("Check that the user may read the key")
                })?;
                index.file(
                    &mut found,
                    &values(entity, &set.write.key, &key),
                    &handle,
                    &values(entity, columns, &wanted),
                );
                Ok(())
            };
            self.query(cx, set, &format!("$filter={filter}{projection}"), file)
                .map_err(|error| error.context(format_args!("looking up `{}`", set.write.to)))?;
        }
        Ok(found)
    }

    /// `after` is how many entities came before, and the first key of the last page.
    pub(super) fn list_active(&self, cx: &Context, set: &EntitySet, after: Option<&str>) -> Result<KeyPage> {
        let active = common::flag_column(&set.write).zip(set.write.active_flag.as_ref()).and_then(|(column, flag)| {
            let field = set.field(&column);
            Some(percent_encode(&format!("{} eq {}", field.path(), field.literal(&flag.active.value)?)))
        });
        let active = active.ok_or_else(|| Error::lasting("`deactivate.active` is no value of its property"))?;
        let (skip, earlier) = after.and_then(|after| after.split_once(' ')).unwrap_or(("0", ""));
        let (key, skip) = (set.fields(&set.write.key), skip.parse::<usize>().unwrap_or_default());
        let order = set.entity_key().iter().map(|field| percent_encode(&field.name)).collect::<Vec<_>>().join(",");
        // Mendix wants a `$skip` to be positive.
        let onward = if skip > 0 { format!("&$skip={skip}") } else { String::new() };
        let options = format!("$filter={active}&$orderby={order}&$top={PAGE}{onward}{}", projection(key.iter()));
        let (mut keys, mut count) = (Rows::default(), 0);
        self.query(cx, set, &options, |entity| {
            let values = values(entity, &set.write.key, &key);
            if values.row().all(|cell| cell.value().is_some()) {
                keys.push(&values.row());
            }
            count += 1;
            Ok(())
        })?;
        let first = keys.iter().next().unwrap_or_default().packed();
        if !first.is_empty() && first == earlier {
            return Err(Error::lasting(format!(
                "`{}` ignores `$skip`, so its active rows cannot be listed",
                set.write.to
            )));
        }
        // A short page is no sign of the end, since a service may cap `$top`.
        Ok(KeyPage { next: (count > 0).then(|| format!("{} {first}", skip + count)), keys })
    }
}
