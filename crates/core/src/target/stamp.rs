//! A column that says when, or by which run, its row was last written.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Column, Context, Kind};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stamp {
    pub column: String,
    pub value: StampValue,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum StampValue {
    /// The moment of the write.
    Time,
    /// The run's number.
    Run,
}

impl Stamp {
    pub fn as_column(&self) -> Column {
        Column::new(&self.column, if self.value == StampValue::Time { Kind::Datetime } else { Kind::Integer })
    }

    /// Its canonical value for a write that is made now. A time has whole seconds, which every target keeps.
    pub fn now(&self, cx: &Context) -> String {
        match self.value {
            StampValue::Time => Timestamp::now().strftime("%Y-%m-%dT%H:%M:%SZ").to_string(),
            StampValue::Run => cx.run.to_string(),
        }
    }
}
