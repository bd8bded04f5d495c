//! What a database says about a table.

#[derive(Clone, Debug, Default)]
pub struct Table {
    /// Qualified and quoted.
    pub sql: String,
    pub columns: Vec<TableColumn>,
    /// Those that cover every row and can be read in order.
    pub indexes: Vec<Index>,
    /// The foreign keys that point at this table.
    pub referrers: Vec<Referrer>,
    /// The database's quickest statement would mishandle it: rules, row security or `ON CONFLICT` clauses.
    pub peculiar: bool,
    pub empty: bool,
    /// No trigger, foreign key or second unique index can make one row's fate depend on another's.
    pub rows_stand_alone: bool,
}

#[derive(Clone, Debug)]
pub struct TableColumn {
    pub name: String,
    /// The type as its owner declared it.
    pub declared: String,
    /// The type under any domain and without a length. A cast to the declared type would cut text silently.
    pub base: String,
    pub holds: Holds,
    pub generated: bool,
    pub ignores_case: bool,
}

/// What a column keeps of a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Holds {
    /// Anything, as it is: SQLite's `TEXT` and untyped columns.
    Anything,
    /// SQLite's numeric affinities, which turn whatever looks like a number into one. `REAL` has no integers.
    Affinity {
        integers: bool,
    },
    Text {
        length: Option<usize>,
        padded: bool,
    },
    Integer {
        bits: u32,
    },
    /// With its precision and scale, if limited.
    Numeric(Option<(i32, i32)>),
    Float {
        single: bool,
    },
    Boolean,
    Date,
    Timestamp {
        places: usize,
        zoned: bool,
    },
    /// A time of day, or an interval.
    Time {
        places: usize,
    },
    Bytes,
    Uuid,
    /// A type that parses text in its own way, and refuses what it cannot.
    Other,
}

#[derive(Clone, Debug)]
pub struct Index {
    /// Whether it refuses a duplicate at once.
    pub unique: bool,
    /// Each column's name (empty for an expression), and the collation that a search must name to use the index.
    pub columns: Vec<(String, Option<String>)>,
}

#[derive(Clone, Debug)]
pub struct Referrer {
    /// Quoted, as are the columns.
    pub table: String,
    /// Its column, and ours.
    pub pairs: Vec<(String, String)>,
}
