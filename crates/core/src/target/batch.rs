use crate::{Row, Rows};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    /// Writes the values. An existing row's active flag is left as it is.
    Write,
    /// Writes the values and sets the active flag: the row was absent at the look-up, or we deactivated it.
    WriteAndActivate,
    /// Sets the active flag to inactive, and touches nothing else. There are no values. Never creates a row.
    Deactivate,
    /// Removes the row. There are no values. A row that is already missing counts as landed.
    Delete,
}

impl Action {
    /// Whether a change with this action has values, and may create its row.
    pub fn writes_values(self) -> bool {
        matches!(self, Action::Write | Action::WriteAndActivate)
    }
}

/// What a look-up said about a change's row. It may be out of date after a lost reply.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Presence<'a> {
    Unknown,
    Absent,
    /// With the handle that `read` gave.
    Present(&'a str),
}

/// One row to write.
#[derive(Clone, Debug)]
pub struct Change<'a> {
    /// The same for all changes of one item.
    pub item: u32,
    pub write: usize,
    pub action: Action,
    pub presence: Presence<'a>,
    /// One value, never null, per key column. No key comes twice for one write in a batch.
    pub key: Row<'a>,
    /// One cell per value column.
    pub values: Row<'a>,
}

#[derive(Clone, Copy, Debug)]
struct Head {
    item: u32,
    write: u16,
    action: Action,
    present: Option<bool>,
}

/// Changes that are staged together.
#[derive(Clone, Debug, Default)]
pub struct Batch {
    heads: Vec<Head>,
    keys: Rows,
    values: Rows,
    handles: Rows,
}

impl Batch {
    #[inline]
    pub fn push(&mut self, change: &Change<'_>) {
        let (present, handle) = match change.presence {
            Presence::Unknown => (None, ""),
            Presence::Absent => (Some(false), ""),
            Presence::Present(handle) => (Some(true), handle),
        };
        self.heads.push(Head { item: change.item, write: change.write as u16, action: change.action, present });
        self.keys.push(&change.key);
        self.values.push(&change.values);
        self.handles.push(&Row::from_packed(handle));
    }

    #[inline]
    pub fn get(&self, index: usize) -> Change<'_> {
        let Head { item, write, action, present } = self.heads[index];
        let presence = match present {
            None => Presence::Unknown,
            Some(false) => Presence::Absent,
            Some(true) => Presence::Present(self.handles.get(index).packed()),
        };
        Change {
            item,
            write: write.into(),
            action,
            presence,
            key: self.keys.get(index),
            values: self.values.get(index),
        }
    }

    /// The item of the change at `index`, which is cheaper to get than the whole change.
    #[inline]
    pub fn item(&self, index: usize) -> u32 {
        self.heads[index].item
    }

    /// The write of the change at `index`.
    #[inline]
    pub fn write(&self, index: usize) -> usize {
        self.heads[index].write.into()
    }

    /// Whether a look-up has said anything about the row of the change at `index`.
    #[inline]
    pub fn has_presence(&self, index: usize) -> bool {
        self.heads[index].present.is_some()
    }

    /// The action of the change at `index`.
    #[inline]
    pub fn action(&self, index: usize) -> Action {
        self.heads[index].action
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = Change<'_>> + DoubleEndedIterator + Clone {
        (0..self.len()).map(|index| self.get(index))
    }

    pub fn len(&self) -> usize {
        self.heads.len()
    }

    pub fn is_empty(&self) -> bool {
        self.heads.is_empty()
    }

    /// The size of the keys and values.
    pub fn bytes(&self) -> usize {
        self.keys.bytes() + self.values.bytes()
    }
}

impl<'a> FromIterator<Change<'a>> for Batch {
    fn from_iter<I: IntoIterator<Item = Change<'a>>>(changes: I) -> Self {
        let mut batch = Self::default();
        changes.into_iter().for_each(|change| batch.push(&change));
        batch
    }
}
