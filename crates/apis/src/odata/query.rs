//! Reading entities, with no more of the query language than every service has.

use std::collections::{BTreeSet, HashSet};

use bydawn_core::target::{Found, KeyPage};
use bydawn_core::{Cell, Collation, Column, Context, Error, KeyRule, Kind, Result, Row, RowBuf, Rows};
use bydawn_net::http::{Client, Request, Url, odata_next_page, percent_encode};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::schema::{EntitySet, Field, Holds, IS_ACTIVE};
use crate::common::{self, query_body};
use crate::json::{self, Record};
use crate::keys::{KeyIndex, KeyKind, key_of, read_runs, runs};
use crate::lists;
use crate::spelling::count_significant_digits;

/// Servers commonly allow 100 nodes in a filter, and 2,048 bytes in a query.
pub const MOST_COMPARISONS: usize = 20;
const LONGEST_FILTER: usize = 1500;
const LONGEST_SELECT: usize = 300;
const PAGE: usize = 1000;
const SAMPLE: usize = 50;
/// Asks for wide numbers as text, since a service in JavaScript would otherwise pass them through a double.
pub const EXACT_JSON: &str = "application/json;IEEE754Compatible=true";
const OR: &str = "%20or%20";

pub struct Service {
    pub client: Client,
    pub root: Url,
}

#[derive(Deserialize)]
struct Page<'a> {
    #[serde(borrow)]
    value: Vec<Record<'a>>,
    #[serde(rename = "@odata.nextLink", alias = "@nextLink", alias = "odata.nextLink")]
    next_link: Option<String>,
    #[serde(rename = "@odata.context", alias = "@context")]
    context: Option<String>,
}

/// `$select` and `$expand` for these fields. All properties are taken if naming them would be too long.
fn projection<'a>(fields: impl Iterator<Item = &'a Field> + Clone) -> String {
    let names = |fields: &mut dyn Iterator<Item = &Field>| {
        Vec::from_iter(fields.map(|field| percent_encode(&field.name)).collect::<BTreeSet<_>>()).join(",")
    };
    let select = names(&mut fields.clone());
    let expand = names(&mut fields.filter(|field| field.is_navigation()));
    let select = if select.len() > LONGEST_SELECT { String::new() } else { format!("&$select={select}") };
    if expand.is_empty() { select } else { format!("{select}&$expand={expand}") }
}

/// A property's value, or for an association the key of the related entity.
pub fn text(entity: &Record<'_>, field: &Field) -> Option<String> {
    match (&field.association, &field.holds) {
        (Some(related), _) => entity.linked_text(&field.name, &related.key),
        (None, Holds::One) if field.kind != Kind::Json => entity.text(&field.name),
        (None, Holds::One | Holds::List) => entity.json(&field.name).map(str::to_owned),
        (None, Holds::Lines { members, fields, .. }) => {
            let lines = lists::lines(entity.json(&field.name)?);
            Some(lists::from_lines(&lines, members, |line, place, member| value(line, member, &fields[place])))
        }
    }
}

/// As [`text`], with a list's elements spelt as the job's column has them.
fn value(entity: &Record<'_>, column: &Column, field: &Field) -> Option<String> {
    let text = text(entity, field)?;
    let elements = column.list.then(|| serde_json::from_str::<Vec<&RawValue>>(&text).ok()).flatten();
    let Some(elements) = elements else { return Some(text) };
    let unquoted =
        |element: &&RawValue| serde_json::from_str(element.get()).unwrap_or_else(|_| element.get().to_owned());
    let elements: Vec<String> = elements.iter().map(unquoted).collect();
    Some(lists::from_elements(column.kind, elements.iter().map(String::as_str)))
}

/// Fails if the service has cut one of an entity's collections short.
fn require_whole(entity: &Record<'_>, fields: &[Field]) -> Result<()> {
    let has_link = |name: &str, link: &str| entity.json(&format!("{name}{link}")).is_some();
    let is_cut = |field: &&Field| has_link(&field.name, "@odata.nextLink") || has_link(&field.name, "@nextLink");
    match fields.iter().filter(|field| !matches!(field.holds, Holds::One)).find(is_cut) {
        Some(field) => Err(Error::lasting(format!("the service gave only a part of an entity's `{}`", field.name))),
        None => Ok(()),
    }
}

fn values(entity: &Record<'_>, columns: &[Column], fields: &[Field]) -> RowBuf {
    json::row(columns.iter().zip(fields).map(|(column, field)| (column.whole_kind(), value(entity, column, field))))
}

/// The job's key of an entity set.
struct Key {
    fields: Vec<Field>,
    kinds: Vec<KeyKind>,
}

impl Key {
    fn new(set: &EntitySet) -> Self {
        Self { fields: set.fields(&set.write.key), kinds: set.key_kinds() }
    }

    fn of(&self, entity: &Record<'_>) -> RowBuf {
        key_of(&self.kinds, self.fields.iter().map(|field| text(entity, field)))
    }

    /// Whether a key has a number that the service may have rounded on its way out.
    fn may_be_rounded(&self, key: &RowBuf) -> bool {
        let is_long = |value: &str| count_significant_digits(value) > 15 || value.len() > 16;
        let mut parts = self.fields.iter().zip(key.row());
        parts.any(|(field, cell)| {
            matches!(field.kind, Kind::Integer | Kind::Decimal) && cell.value().is_some_and(is_long)
        })
    }

    /// The escaped condition that an entity has this key. `None` if none can have it.
    fn condition(&self, key: Row<'_>) -> Option<String> {
        let test =
            |(field, cell): (&Field, Cell<'_>)| Some(format!("{} eq {}", field.path(), field.literal(cell.value()?)?));
        let tests = self.fields.iter().zip(key).map(test).collect::<Option<Vec<_>>>()?.join(" and ");
        Some(percent_encode(&if self.fields.len() > 1 { format!("({tests})") } else { tests }))
    }
}

/// An escaped filter, narrowed to the drafts or to the entities themselves in a set that has both.
fn narrowed(set: &EntitySet, filter: &str, is_active: bool) -> String {
    if set.has_drafts() { format!("%28{filter}%29%20and%20{IS_ACTIVE}%20eq%20{is_active}") } else { filter.to_owned() }
}

/// What stands between the brackets of an entity's address.
pub fn predicate(entity: &Record<'_>, key: &[Field]) -> Option<String> {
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

impl Service {
    /// Gives each entity of a query, through all of the service's pages.
    pub fn query(
        &self,
        cx: &Context,
        set: &EntitySet,
        options: &str,
        mut each: impl FnMut(&Record<'_>) -> Result<()>,
    ) -> Result<()> {
        let mut url = common::below(&self.root, &format!("{}?{options}", percent_encode(&set.write.to)));
        let mut seen = HashSet::new();
        while seen.insert(url.clone()) {
            let request = Request::get(url.clone()).header("accept", EXACT_JSON).interruptible();
            let body = query_body(self.client.send(cx, &request)?.success_or_reason()?)?;
            let page: Page = json::parse(&body, "an OData v4 collection")?;
            page.value.iter().try_for_each(&mut each)?;
            let Some(link) = page.next_link else { return Ok(()) };
            url = odata_next_page(&link, page.context.as_deref(), &url)
                .ok_or_else(|| Error::passing("the service's link to its next page is not a usable address"))?;
        }
        Err(Error::passing("the service's link to its next page leads to an earlier page"))
    }

    /// The keys of the set's first entities, or with `equal_to` of those that the service finds under that key.
    pub fn sample_keys(&self, cx: &Context, set: &EntitySet, equal_to: Option<Row<'_>>) -> Result<Vec<RowBuf>> {
        let key = Key::new(set);
        let choice = match equal_to.map(|wanted| key.condition(wanted)) {
            None => format!("$top={SAMPLE}"),
            Some(Some(condition)) => format!("$filter={condition}"),
            Some(None) => return Ok(Vec::new()),
        };
        let mut keys = Vec::new();
        self.query(cx, set, &format!("{choice}{}", projection(key.fields.iter())), |entity| {
            keys.push(key.of(entity));
            Ok(())
        })?;
        Ok(keys)
    }

    /// Gives the active entities that have this key, or else the user's own drafts that have it.
    ///
    /// Each comes with all of its properties, and with the associations that are named in `expand`.
    pub fn versions(
        &self,
        cx: &Context,
        set: &EntitySet,
        key: Row<'_>,
        is_active: bool,
        expand: &[&str],
        mut each: impl FnMut(&Record<'_>),
    ) -> Result<()> {
        let Some(condition) = Key::new(set).condition(key) else { return Ok(()) };
        let mut options = format!("$filter={}", narrowed(set, &condition, is_active));
        if !expand.is_empty() {
            let names: Vec<_> = expand.iter().map(|name| percent_encode(name)).collect();
            options += &format!("&$expand={}", names.join(","));
        }
        self.query(cx, set, &options, |entity| {
            // A draft may be about to be deleted, so the filter alone is not trusted.
            if entity.text(IS_ACTIVE) == Some(is_active.to_string()) {
                each(entity);
            }
            Ok(())
        })
    }

    pub fn read(&self, cx: &Context, set: &EntitySet, keys: &Rows, columns: &[Column]) -> Result<Vec<Found>> {
        let key = Key::new(set);
        let entity_key = set.entity_key();
        let wanted = set.fields(columns);
        let projection = projection(key.fields.iter().chain(&entity_key).chain(&wanted));
        let conditions: Vec<Option<String>> = keys.iter().map(|row| key.condition(row)).collect();
        let sizes = conditions.iter().map(|condition| condition.as_ref().map_or(0, |text| text.len() + OR.len()));
        let rule = set.key_rule();
        let loose_rule =
            rule.loosest(&KeyRule::new(key.fields.iter().map(|_| Collation::CASELESS.loosest(Collation::PADDED))));
        read_runs(runs(sizes, MOST_COMPARISONS / key.fields.len().max(1), LONGEST_FILTER), |run, found| {
            let filter = conditions[run.clone()].iter().flatten().map(String::as_str).collect::<Vec<_>>().join(OR);
            if filter.is_empty() {
                return Ok(());
            }
            let index_by =
                |rule: &KeyRule| KeyIndex::new(rule.clone(), run.clone().map(|place| (place, keys.get(place))));
            let index = index_by(&rule);
            let answer = |entity: &Record<'_>| {
                // Taking either kind of entity for a missing one would create it again.
                let handle = predicate(entity, &entity_key).ok_or_else(|| {
                    Error::lasting("an entity came without its key").with_hint("Check that the user may read the key")
                })?;
                require_whole(entity, &wanted)?;
                let own_key = key.of(entity);
                if index.places(&own_key).is_empty() && !index_by(&loose_rule).places(&own_key).is_empty() {
                    return Err(Error::lasting("the service answered with a key in another case or with other spaces")
                        .with_hint("If it ignores case in keys, set `keys_ignore_case = true` on the write"));
                }
                if index.places(&own_key).is_empty() && key.may_be_rounded(&own_key) {
                    return Err(Error::lasting("the service answered with a rounded number for a key").with_hint(
                        "Have it send wide numbers as text: in SAP CAP, set `cds.features.ieee754compatible`",
                    ));
                }
                index.answer(found, &own_key, &handle, &values(entity, columns, &wanted));
                Ok(())
            };
            self.query(cx, set, &format!("$filter={}{projection}", narrowed(set, &filter, true)), answer)
                .map_err(|error| error.context(format_args!("looking up `{}`", set.write.to)))
        })
    }

    /// `after` is how many entities came before, and the first key of the last page.
    pub fn active_keys(&self, cx: &Context, set: &EntitySet, after: Option<&str>) -> Result<KeyPage> {
        let active = common::flag_column(&set.write).zip(set.write.active_flag.as_ref()).and_then(|(column, flag)| {
            let field = set.field(&column);
            Some(percent_encode(&format!("{} eq {}", field.path(), field.literal(&flag.active.value)?)))
        });
        let filter = match active {
            Some(active) => format!("$filter={}&", narrowed(set, &active, true)),
            None if set.write.active_flag.is_some() => {
                return Err(Error::lasting("`deactivate.active` is no value of its property"));
            }
            None if set.has_drafts() => format!("$filter={IS_ACTIVE}%20eq%20true&"),
            None => String::new(),
        };
        let (skip, earlier) = after.and_then(|after| after.split_once(' ')).unwrap_or(("0", ""));
        let skip = skip.parse::<usize>().unwrap_or_default();
        let key = Key::new(set);
        let order = set.entity_key().iter().map(|field| percent_encode(&field.name)).collect::<Vec<_>>().join(",");
        // Mendix wants a `$skip` to be positive.
        let onward = if skip > 0 { format!("&$skip={skip}") } else { String::new() };
        let options = format!("{filter}$orderby={order}&$top={PAGE}{onward}{}", projection(key.fields.iter()));
        let mut keys = Rows::default();
        let mut count = 0;
        self.query(cx, set, &options, |entity| {
            let values = key.of(entity);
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
