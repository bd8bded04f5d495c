//! Proposes a key and names for each list of children in a sample.

use std::collections::HashSet;

use bydawn_core::Kind;
use bydawn_core::children::POSITION;

use super::key::{Key, combine, is_called, is_locale, is_named_as_key};
use super::sample::{BLANK, ChildSample, Field, Sample, plain_name};

/// Besides the words for an item's key, those that tell the children of one item apart.
const CHILD_WORDS: [&str; 11] =
    ["line", "pos", "position", "posnr", "posex", "werks", "lgort", "meinh", "type", "currency", "qualf"];

/// How many of a list's fields are tried as its key.
const MOST_TRIED: usize = 12;

/// A `[children.NAME]` section.
pub struct ChildDraft<'a> {
    pub name: String,
    pub path: &'a str,
    /// Each with its name in the draft, and whether it is part of the key. Without any such, the position is the key.
    pub fields: Vec<(String, &'a Field, bool)>,
    pub doubts: Vec<&'static str>,
}

pub fn draft<'a>(sample: &'a Sample, item_key: &Key) -> Vec<ChildDraft<'a>> {
    let mut list_names: HashSet<_> = sample.fields.iter().map(|field| field.name.clone()).collect();
    let mut keys: Vec<Vec<usize>> = Vec::new();
    let mut drafts: Vec<ChildDraft<'_>> = Vec::new();
    for list in &sample.lists {
        // Of its parent's values, a grandchild keeps those that say whose child it is.
        let inherited: Vec<_> = list.parent.iter().flat_map(|&it| &keys[it]).copied().collect();
        let key = find_key(list, &inherited);
        let mut doubts = Vec::new();
        match key.as_deref() {
            None => doubts.push("no field tells these children apart, so their position is the key"),
            Some(key) if key[inherited.len()..].iter().any(|&part| !is_named(&list.fields[part])) => {
                doubts.push("no field is called like a key, and this one may tell the children apart only by chance");
            }
            Some(_) => {}
        }
        if list.parent.is_some() && inherited.is_empty() {
            doubts.push("nothing says which parent each of these lies in; a field can read that with `../`");
        }
        let key = key.unwrap_or_default();
        let last_step = list.path.rsplit(['/', '.']).next().unwrap_or_default();
        let name = unused(plain_name(last_step), |name| format!("{name}_list"), &mut list_names);

        // A child's row has the item's key too.
        let mut names: HashSet<_> = item_key.fields.iter().map(|&field| sample.fields[field].name.clone()).collect();
        names.extend(key.is_empty().then(|| POSITION.to_owned()));
        let places = inherited.iter().copied().chain(list.inherited..list.fields.len());
        let field = |place: usize| {
            let field = &list.fields[place];
            let owner = list.parent.filter(|_| place < list.inherited).map_or(&name, |parent| &drafts[parent].name);
            (unused(field.name.clone(), |own| format!("{owner}_{own}"), &mut names), field, key.contains(&place))
        };
        let fields = places.map(field).collect();
        drafts.push(ChildDraft { fields, name, path: &list.path, doubts });
        keys.push(key);
    }
    drafts
}

fn unused(mut name: String, lengthen: impl Fn(&str) -> String, taken: &mut HashSet<String>) -> String {
    while !taken.insert(name.clone()) {
        name = lengthen(&name);
    }
    name
}

fn is_named(field: &Field) -> bool {
    is_named_as_key(field) || is_locale(field) || is_called(field, &CHILD_WORDS)
}

/// `inherited` and the one or two own fields with which it tells the children of each record apart.
fn find_key(list: &ChildSample, inherited: &[usize]) -> Option<Vec<usize>> {
    let fields = &list.fields;
    let own = (list.inherited..fields.len()).filter(|&field| !fields[field].hashes.contains(&BLANK));
    let (mut tried, unnamed): (Vec<_>, Vec<_>) = own.partition(|&field| is_named(&fields[field]));
    tried.truncate(MOST_TRIED);
    let mut choices: Vec<_> = tried.iter().map(|&field| vec![field]).collect();
    for (place, &first) in tried.iter().enumerate() {
        choices.extend(tried[place + 1..].iter().map(|&second| vec![first, second]));
    }
    // Amounts and the later texts, such as descriptions, are too often different by chance.
    let is_text = |field: &usize| fields[*field].proposal.kind == Kind::Text && fields[*field].leaf.path != ".";
    choices.extend(unnamed.into_iter().take(3).filter(is_text).map(|field| vec![field]));
    let is_unique = |key: &Vec<usize>| {
        let mut seen = HashSet::new();
        let of_child = |child: usize| combine(key.iter().map(|&field| fields[field].hashes[child]));
        list.records.iter().enumerate().all(|(child, record)| seen.insert((record, of_child(child))))
    };
    choices.into_iter().map(|own| [inherited, &own].concat()).find(is_unique)
}
