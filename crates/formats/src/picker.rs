//! Reads all of a job's inputs from XML or JSON: the record's own values, its children's and its ancestors'.
//!
//! An input is read at a *level*: 0 is the record, 1 the element or object around it, and so on. A child's input is
//! read at a *height* above the child in the same way, until that reaches the record.

use bydawn_core::format::{Input, Raw, RawRecord, Shape, inputs_within};
use bydawn_core::settings::Mistakes;

use crate::input_path::{setting_of, split_ups};
use crate::pattern::NamePattern;

/// What XML and JSON each bring to a [`Picker`]. A node is an element or a value, by its index in the parsed document.
pub(crate) trait Nesting: Sized {
    type Path: Clone + Default + Send;
    type Extractor: Send;
    type View<'a>: Copy;

    /// Whether a list that is not there differs from an empty one.
    const TELLS_MISSING_LISTS: bool;

    fn path(text: &str) -> Result<Self::Path, String>;

    /// How many `../` lead from the end of a list's path back to its start.
    fn depth(path: &Self::Path) -> usize;

    /// The path that reads a child itself, in a list with this path.
    fn itself(list: &Self::Path) -> Self::Path;

    /// The names that a path goes by, also in its conditions.
    fn names(path: &Self::Path) -> Vec<String>;

    fn extractor(wanted: Vec<Wanted<Self>>) -> Self::Extractor;

    /// Sets the extractor's inputs, which must be missing, from a node. The record must have the view's text.
    fn extract(extractor: &mut Self::Extractor, view: Self::View<'_>, node: usize, record: &mut RawRecord);

    /// Calls `each` with the nodes from the document's outermost one down to each child: one more than the path's depth.
    fn children(view: Self::View<'_>, path: &Self::Path, each: &mut dyn FnMut(&[usize])) -> Listed;

    /// Calls `each` with the name and node of each member of the outermost node, and with whether it is empty.
    fn members(view: Self::View<'_>, each: &mut dyn FnMut(&str, usize, bool));
}

/// Whether a document has a list. An error says why the list cannot be taken as whole.
pub(crate) type Listed = Result<bool, &'static str>;

/// An input, with its path from the node at which it is read.
pub(crate) struct Wanted<N: Nesting> {
    pub input: usize,
    pub path: N::Path,
    pub settings: Input,
}

enum Selector<N: Nesting> {
    Path(N::Path),
    /// With the input that each placeholder's part of a name goes to, and that placeholder's number.
    Pattern(NamePattern, Vec<(usize, usize)>),
}

/// The inputs that are read at one height above a child.
struct Height<N: Nesting> {
    height: usize,
    inputs: Vec<usize>,
    extractor: N::Extractor,
    /// The node that the inputs were last read from. Siblings share their parent, which is so read once.
    node: Option<usize>,
}

struct List<N: Nesting> {
    input: usize,
    most: usize,
    selector: Selector<N>,
    within: Vec<usize>,
    heights: Vec<Height<N>>,
}

struct Level<N: Nesting> {
    extractor: N::Extractor,
    lists: Vec<List<N>>,
    /// The inputs that are read here, without those within its lists.
    inputs: Vec<usize>,
}

pub(crate) struct Picker<N: Nesting> {
    levels: Vec<Level<N>>,
    inputs: usize,
    /// What the paths that lead out of the record go by.
    outer_names: Vec<String>,
    /// Those of the names at which a path ends that wants all that is there.
    whole_names: Vec<String>,
}

impl<N: Nesting> Picker<N> {
    /// The result must not be used if a mistake was noted.
    pub fn new(inputs: &[Input], mistakes: &mut Mistakes) -> Self {
        let mut plan = Plan { inputs, mistakes, values: Vec::new(), outer_names: Vec::new(), whole_names: Vec::new() };
        let mut lists = Vec::new();
        for (input, settings) in inputs.iter().enumerate().filter(|(_, input)| input.within.is_none()) {
            match settings.shape.most_children() {
                Some(most) => lists.extend(plan.list(input, most)),
                None => plan.value(input, split_ups(&settings.path).0),
            }
        }
        let highest = plan.values.iter().map(|it| it.0).chain(lists.iter().map(|it| it.0)).max().unwrap_or(0);
        let mut level = |level: usize| {
            let values: Vec<_> = plan.values.extract_if(.., |it| it.0 == level).map(|it| it.1).collect();
            let lists: Vec<_> = lists.extract_if(.., |it| it.0 == level).map(|it| it.1).collect();
            let inputs = values.iter().map(|it| it.input).chain(lists.iter().map(|it| it.input)).collect();
            Level { extractor: N::extractor(values), lists, inputs }
        };
        let levels = (0..=highest).map(&mut level).collect();
        Self { levels, inputs: inputs.len(), outer_names: plan.outer_names, whole_names: plan.whole_names }
    }

    pub fn inputs(&self) -> usize {
        self.inputs
    }

    /// Each level above the record at which something is read, with those inputs.
    pub fn outer_levels(&self) -> Vec<(usize, Vec<usize>)> {
        let outer = self.levels.iter().map(|level| level.inputs.clone()).enumerate().skip(1);
        outer.filter(|(_, inputs)| !inputs.is_empty()).collect()
    }

    /// What reads the record's own values.
    pub fn record_extractor(&self) -> &N::Extractor {
        &self.levels[0].extractor
    }

    pub fn outer_names(&self) -> &[String] {
        &self.outer_names
    }

    pub fn whole_names(&self) -> &[String] {
        &self.whole_names
    }

    /// Reads one level's inputs from its document, whose text the record must have.
    ///
    /// Higher levels must be read first, since children get copies of the values above them.
    #[inline]
    pub fn read(&mut self, level: usize, view: N::View<'_>, record: &mut RawRecord) {
        self.read_values(level, view, record);
        self.read_lists(level, view, record);
    }

    #[inline]
    pub fn read_values(&mut self, level: usize, view: N::View<'_>, record: &mut RawRecord) {
        if let Some(level) = self.levels.get_mut(level) {
            N::extract(&mut level.extractor, view, 0, record);
        }
    }

    #[inline]
    pub fn read_lists(&mut self, level: usize, view: N::View<'_>, record: &mut RawRecord) {
        for list in self.levels.get_mut(level).into_iter().flat_map(|level| &mut level.lists) {
            list.read(view, record);
        }
    }
}

impl<N: Nesting> List<N> {
    fn read(&mut self, view: N::View<'_>, record: &mut RawRecord) {
        let Self { input, most, selector, within, heights } = self;
        heights.iter_mut().for_each(|height| height.node = None);
        record.begin_list(*input, within.len());
        let mut count = 0;
        let mut add = |trail: &[usize], record: &mut RawRecord| {
            if count > *most {
                return;
            }
            for Height { height, inputs, extractor, node: last } in heights.iter_mut() {
                let node = trail[trail.len().saturating_sub(*height + 1)];
                if last.replace(node) != Some(node) {
                    inputs.iter().for_each(|&input| record.set(input, Raw::Missing));
                    N::extract(extractor, view, node, record);
                }
            }
            count = record.push_child(within);
        };
        let listed = match selector {
            Selector::Path(path) => N::children(view, path, &mut |trail| add(trail, record)),
            Selector::Pattern(pattern, parts) => {
                let mut is_listed = false;
                N::members(view, &mut |name, node, is_empty| {
                    let Some(found) = pattern.parts_of(name) else { return };
                    is_listed = true;
                    if !is_empty {
                        parts.iter().for_each(|&(input, part)| record.set(input, Raw::Text(found[part])));
                        add(&[0, node], record);
                    }
                });
                Ok(is_listed)
            }
        };
        match listed {
            Ok(true) => record.end_list(within, Raw::Text("")),
            Ok(false) if N::TELLS_MISSING_LISTS => record.drop_list(),
            Ok(false) => record.end_list(within, Raw::Missing),
            Err(why) => record.end_list(within, Raw::Unreadable(why)),
        }
    }
}

/// Sorts the inputs by where they are read.
struct Plan<'a, N: Nesting> {
    inputs: &'a [Input],
    mistakes: &'a mut Mistakes,
    /// Each with its level.
    values: Vec<(usize, Wanted<N>)>,
    outer_names: Vec<String>,
    whole_names: Vec<String>,
}

impl<N: Nesting> Plan<'_, N> {
    /// Parses an input's path past its `../`. `level` is that of the document in which it is read.
    fn wanted(&mut self, input: usize, level: usize) -> Option<Wanted<N>> {
        let settings = &self.inputs[input];
        let path = self.mistakes.take(&setting_of(settings), N::path(split_ups(&settings.path).1))?;
        if level > 0 {
            let names = N::names(&path);
            if settings.markup.is_some() || settings.shape.most_children().is_some() {
                self.whole_names.extend(names.iter().cloned());
            }
            self.outer_names.extend(names);
        }
        Some(Wanted { input, path, settings: settings.clone() })
    }

    fn value(&mut self, input: usize, level: usize) {
        let settings = &self.inputs[input];
        if level > 0 && split_ups(&settings.path).1 == "." {
            self.mistakes.note(&setting_of(settings), "this holds the records themselves; add the name of a value");
        }
        if let Some(wanted) = self.wanted(input, level) {
            self.values.push((level, wanted));
        }
    }

    /// The list, with its level.
    fn list(&mut self, input: usize, most: usize) -> Option<(usize, List<N>)> {
        let inputs = self.inputs;
        let within = inputs_within(inputs, input);
        let (level, selector, depth) = if let Shape::Columns { .. } = inputs[input].shape {
            let (pattern, parts) = NamePattern::of_list(inputs, input, self.mistakes)?;
            (0, Selector::<N>::Pattern(pattern, parts), 1)
        } else {
            let level = split_ups(&inputs[input].path).0;
            let path = self.wanted(input, level)?.path;
            let depth = N::depth(&path);
            (level, Selector::Path(path), depth)
        };
        let mut inner = Vec::new();
        for &member in &within {
            let (height, rest) = split_ups(&inputs[member].path);
            match &selector {
                Selector::Pattern(_, parts) if parts.iter().any(|part| part.0 == member) => {}
                _ if height > 0 && height >= depth => self.value(member, level + height - depth),
                Selector::Path(list) if height == 0 && rest.trim() == "." => {
                    inner.push((0, Wanted { input: member, path: N::itself(list), settings: inputs[member].clone() }));
                }
                _ => inner.extend(self.wanted(member, level).map(|wanted| (height, wanted))),
            }
        }
        let mut heights = Vec::new();
        while let Some(&(height, _)) = inner.first() {
            let wanted: Vec<_> = inner.extract_if(.., |it| it.0 == height).map(|it| it.1).collect();
            let inputs = wanted.iter().map(|it| it.input).collect();
            heights.push(Height { height, inputs, extractor: N::extractor(wanted), node: None });
        }
        Some((level, List { input, most, selector, within, heights }))
    }
}
