//! Lists, children and subtrees in JSON.

use bydawn_core::format::{Raw, RawListBuf, RawRecord, Shape};
use bydawn_core::json::push_string;

use super::extractor::{A_PLAIN_VALUE, BROKEN_ESCAPE, CUT_LIST, Extractor, NOT_A_NUMBER, TWICE};
use super::path::{self, MEMBER_KEY, Path, Step, after_key};
use super::tape::{Kind, unescape};
use super::view::View;
use crate::picker::{Listed, Nesting, Wanted};

const DEFERRED: &str = "the service has left this out (`__deferred`); ask for it with `expand` under [source]";
const NOT_PLAIN: &str = "an object or an array is here, not a value; add the key you mean to `from`";

/// The step that takes every member of an object.
const EVERY_MEMBER: &str = "*";

pub(crate) struct Json;

/// Reads plain values in one walk, and then each list of values and each subtree by itself.
pub(crate) struct Values {
    plain: Extractor,
    others: Vec<Wanted<Json>>,
    /// The inputs that read the key under which the node stands.
    keys: Vec<usize>,
    elements: RawListBuf,
    scratch: String,
}

impl Values {
    pub(super) fn key_inputs(&self) -> &[usize] {
        &self.keys
    }
}

fn is_key(step: &Step, wanted: &str) -> bool {
    matches!(step, Step::Key(key) if key == wanted)
}

/// Whether a step names a member, and does not only choose among the items of a list.
fn is_name(step: &Step) -> bool {
    matches!(step, Step::Key(key) if key != EVERY_MEMBER && key.parse::<usize>().is_err())
}

impl Nesting for Json {
    type Path = Path;
    type Extractor = Values;
    type View<'a> = View<'a>;

    const TELLS_MISSING_LISTS: bool = true;

    fn path(text: &str) -> Result<Path, String> {
        path::parse(text)
    }

    fn depth(path: &Path) -> usize {
        path.iter().filter(|step| is_name(step)).count().max(1)
    }

    fn itself(_: &Path) -> Path {
        Path::new()
    }

    fn names(path: &Path) -> Vec<String> {
        let name = |step: &Step| if let Step::Key(key) = step { Some(key.clone()) } else { None };
        path.iter().filter_map(name).collect()
    }

    fn extractor(wanted: Vec<Wanted<Self>>) -> Values {
        let reads_key = |it: &&Wanted<Self>| matches!(&it.path[..], [step] if is_key(step, MEMBER_KEY));
        let keys = wanted.iter().filter(reads_key).map(|it| it.input).collect();
        let (plain, others): (Vec<_>, Vec<_>) = wanted.into_iter().partition(|it| it.settings.shape == Shape::Value);
        let reads_itself = others.iter().any(|it| it.path.is_empty());
        let plain = Extractor::new(plain.into_iter().map(|it| (it.input, it.path)), reads_itself);
        Values { plain, others, keys, elements: RawListBuf::default(), scratch: String::new() }
    }

    #[inline]
    fn extract(values: &mut Values, view: View<'_>, node: usize, record: &mut RawRecord) {
        values.plain.fill(view, node, record);
        if node > 0 {
            let key = || view.tape.values[node].key(view.text);
            for &input in values.keys.iter().filter(|_| !key().is_empty()) {
                record.set(input, Raw::Text(&key()));
            }
        }
        for Wanted { input, path, settings } in &values.others {
            let value = match settings.shape {
                Shape::Json => subtree(view, node, path, &mut values.scratch),
                _ => list(view, node, path, &mut values.elements, &mut values.scratch),
            };
            record.set(*input, value.unwrap_or_else(Raw::Unreadable));
        }
    }

    fn children(view: View<'_>, path: &Path, each: &mut dyn FnMut(&[usize])) -> Listed {
        let trail = if path.iter().any(is_name) { Vec::new() } else { vec![0] };
        Walk { view, trail, goal: Goal::Children, met_null: false, each }.follow(0, path)
    }

    fn members(view: View<'_>, each: &mut dyn FnMut(&str, usize, bool)) {
        for member in view.tape.children(0).filter(|_| view.tape.values[0].kind == Kind::Object) {
            let is_empty = view.tape.values[member].kind == Kind::Null || is_blank_text(view, member);
            each(&view.tape.values[member].key(view.text), member, is_empty);
        }
    }
}

fn is_blank_text(view: View<'_>, value: usize) -> bool {
    let value = &view.tape.values[value];
    value.kind == Kind::Text && view.text[value.span()].trim().is_empty()
}

fn member(view: View<'_>, object: usize, key: &str) -> Option<usize> {
    let mut members = view.tape.children(object).filter(|_| view.tape.values[object].kind == Kind::Object);
    members.find(|&member| view.tape.values[member].key(view.text) == key)
}

/// The keys with which services say that the list in an object goes on elsewhere: OData 2, Salesforce and NetSuite.
fn says_list_goes_on(view: View<'_>, object: usize) -> bool {
    let has_list = |key: &str| member(view, object, key).is_some_and(|it| view.tape.values[it].kind == Kind::Array);
    view.tape.children(object).map(|member| &view.tape.values[member]).any(|member| match &*member.key(view.text) {
        "__next" => member.kind != Kind::Null && has_list("results"),
        "nextRecordsUrl" => member.kind != Kind::Null && has_list("records"),
        "hasMore" => member.kind == Kind::Boolean(true) && has_list("items"),
        _ => false,
    })
}

/// The key of the list that OData 4 says with this member to go on elsewhere.
fn list_with_next_link(view: View<'_>, member: usize) -> Option<String> {
    let value = &view.tape.values[member];
    let key = value.key(view.text);
    let list = key.strip_suffix("@odata.nextLink").or_else(|| key.strip_suffix("@nextLink"))?;
    (value.kind != Kind::Null).then(|| list.to_owned())
}

/// What is wanted at the end of a path.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Goal {
    /// An array's items. An empty text has none.
    Children,
    /// An array's items, or a plain value even if it is empty.
    Elements,
    /// The value as it is.
    Subtree,
}

/// Follows a path through every item of the arrays on its way.
struct Walk<'a, 'b> {
    view: View<'a>,
    /// For each name of the path so far, the object in which it was looked up.
    trail: Vec<usize>,
    goal: Goal,
    met_null: bool,
    each: &'b mut dyn FnMut(&[usize]),
}

impl Walk<'_, '_> {
    fn follow(&mut self, value: usize, path: &[Step]) -> Listed {
        let view = self.view;
        let kind = view.tape.values[value].kind;
        if kind == Kind::Null {
            self.met_null = true;
            return Ok(true);
        }
        if kind == Kind::Object && member(view, value, "__deferred").is_some() {
            return Err(DEFERRED);
        }
        if kind == Kind::Object && says_list_goes_on(view, value) {
            return Err(CUT_LIST);
        }
        let Some((step, further)) = path.split_first() else { return self.arrive(value) };
        match (kind, step) {
            (Kind::Object | Kind::Array, _)
                if is_key(step, EVERY_MEMBER) && further.is_empty() && self.goal != Goal::Subtree =>
            {
                view.tape.children(value).for_each(|member| self.report(member));
                Ok(true)
            }
            (Kind::Object | Kind::Array, _) if is_key(step, EVERY_MEMBER) => self.all(value, further, |_, _| true),
            (Kind::Object, Step::Where(condition, wanted)) if !view.meets(value, condition, wanted) => Ok(true),
            (Kind::Object, Step::Where(..)) => self.follow(value, further),
            // Feeds converted from XML give a list of one as the item alone.
            (Kind::Object, _) if is_key(step, "0") && member(view, value, "0").is_none() => self.follow(value, further),
            (Kind::Object, _) => self.look_up(value, path),
            (Kind::Array, Step::Where(condition, wanted)) => {
                self.all(value, further, |_, item| view.meets(item, condition, wanted))
            }
            (Kind::Array, Step::Key(key)) => match key.parse::<usize>() {
                Ok(wanted) => self.all(value, further, |position, _| position == wanted),
                Err(_) => self.all(value, path, |_, _| true),
            },
            _ if is_blank_text(view, value) => Ok(true),
            _ => Err(A_PLAIN_VALUE),
        }
    }

    /// Follows a path from the chosen items of a list. If none is chosen, what lies below is empty and not missing.
    fn all(&mut self, list: usize, path: &[Step], is_chosen: impl Fn(usize, usize) -> bool) -> Listed {
        let mut listed = None;
        let view = self.view;
        for (_, item) in view.tape.children(list).enumerate().filter(|&(position, item)| is_chosen(position, item)) {
            listed = Some(self.follow(item, path)? || listed == Some(true));
        }
        Ok(listed.unwrap_or(true))
    }

    fn look_up(&mut self, object: usize, path: &[Step]) -> Listed {
        let view = self.view;
        let mut listed = false;
        // What was left of the path after the last member that it led into.
        let mut last_rest = None;
        for member in view.tape.children(object) {
            if list_with_next_link(view, member).is_some_and(|list| after_key(path, &list).is_some()) {
                return Err(CUT_LIST);
            }
            let Some(rest) = after_key(path, &view.tape.values[member].key(view.text)) else { continue };
            if last_rest.replace(rest.len()) == Some(rest.len()) {
                return Err(TWICE);
            }
            let before = self.trail.len();
            self.trail.extend(path[..path.len() - rest.len()].iter().filter(|step| is_name(step)).map(|_| object));
            listed |= self.follow(member, rest)?;
            self.trail.truncate(before);
        }
        Ok(listed)
    }

    fn arrive(&mut self, value: usize) -> Listed {
        let view = self.view;
        match view.tape.values[value].kind {
            _ if self.goal == Goal::Subtree => self.report(value),
            Kind::Array => view.tape.children(value).for_each(|item| self.report(item)),
            Kind::Object => match wrapped_list(view, value) {
                Some(list) => return self.arrive(list),
                // PHP and converters from XML write an empty list so.
                None if view.tape.children(value).next().is_none() => {}
                None => self.report(value),
            },
            _ if self.goal == Goal::Children && is_blank_text(view, value) => {}
            _ => self.report(value),
        }
        Ok(true)
    }

    fn report(&mut self, value: usize) {
        self.trail.push(value);
        (self.each)(&self.trail);
        self.trail.pop();
    }
}

/// The array in an object such as `{"results": […]}`, in which OData 2 wraps every list.
fn wrapped_list(view: View<'_>, object: usize) -> Option<usize> {
    let list = member(view, object, "results").filter(|&list| view.tape.values[list].kind == Kind::Array)?;
    let is_wrapping = |member: usize| member == list || view.tape.values[member].key(view.text).starts_with("__");
    view.tape.children(object).all(is_wrapping).then_some(list)
}

fn list<'a>(
    view: View<'_>,
    node: usize,
    path: &[Step],
    elements: &'a mut RawListBuf,
    scratch: &mut String,
) -> Result<Raw<'a>, &'static str> {
    elements.clear();
    let each = &mut |trail: &[usize]| elements.push(plain(view, trail[trail.len() - 1], scratch));
    let mut walk = Walk { view, trail: Vec::new(), goal: Goal::Elements, met_null: false, each };
    let is_listed = walk.follow(node, path)?;
    let met_null = walk.met_null;
    Ok(match elements.list() {
        _ if !is_listed => Raw::Missing,
        list if met_null && list.elements().next().is_none() => Raw::Null,
        list => Raw::List(list),
    })
}

fn plain<'a>(view: View<'a>, value: usize, scratch: &'a mut String) -> Raw<'a> {
    let value = &view.tape.values[value];
    let written = &view.text[value.span()];
    scratch.clear();
    match value.kind {
        Kind::Null => Raw::Null,
        Kind::Boolean(truth) => Raw::Boolean(truth),
        Kind::Number => Raw::Number(written),
        Kind::NotANumber => Raw::Unreadable(NOT_A_NUMBER),
        Kind::Text => Raw::Text(written),
        Kind::EscapedText if unescape(written, scratch).is_some() => Raw::Text(scratch),
        Kind::EscapedText => Raw::Unreadable(BROKEN_ESCAPE),
        Kind::Object | Kind::Array => Raw::Unreadable(NOT_PLAIN),
    }
}

/// The JSON text of the one value that a path leads to.
fn subtree<'a>(view: View<'_>, node: usize, path: &[Step], out: &'a mut String) -> Result<Raw<'a>, &'static str> {
    let (mut count, mut found) = (0, None);
    let each = &mut |trail: &[usize]| {
        count += 1;
        found = trail.last().copied();
    };
    let mut walk = Walk { view, trail: Vec::new(), goal: Goal::Subtree, met_null: false, each };
    walk.follow(node, path)?;
    let met_null = walk.met_null;
    match found {
        None if met_null => Ok(Raw::Null),
        None => Ok(Raw::Missing),
        Some(_) if count > 1 => Err(TWICE),
        Some(value) => {
            out.clear();
            write(view, value, out)?;
            Ok(Raw::Text(out))
        }
    }
}

fn write(view: View<'_>, value: usize, out: &mut String) -> Result<(), &'static str> {
    let parsed = &view.tape.values[value];
    let is_object = parsed.kind == Kind::Object;
    match parsed.kind {
        Kind::NotANumber => return Err(NOT_A_NUMBER),
        Kind::Object if says_list_goes_on(view, value) => return Err(CUT_LIST),
        Kind::Null | Kind::Boolean(_) | Kind::Number => out.push_str(&view.text[parsed.span()]),
        Kind::Text | Kind::EscapedText => out.extend(["\"", &view.text[parsed.span()], "\""]),
        Kind::Object | Kind::Array => {
            out.push(if is_object { '{' } else { '[' });
            for (position, member) in view.tape.children(value).enumerate() {
                out.push_str(if position == 0 { "" } else { "," });
                if list_with_next_link(view, member).is_some() {
                    return Err(CUT_LIST);
                }
                if is_object {
                    push_string(out, &view.tape.values[member].key(view.text));
                    out.push(':');
                }
                write(view, member, out)?;
            }
            out.push(if is_object { '}' } else { ']' });
        }
    }
    Ok(())
}
