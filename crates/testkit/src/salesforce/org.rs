//! The org's state.

use std::collections::HashMap;

use serde_json::json;

use super::fields::{FIELDS, LINE};
use super::job::{Ending, Job};
use crate::fake::Tables;
use crate::http::Reply;

pub struct Org {
    pub id: String,
    /// `Account`, `User`, `Product2`, `Opportunity` and [`LINE`]. Text compares without case, as in SOQL.
    pub tables: Tables,
    pub jobs: Vec<Job>,
    /// How jobs end, by their number from 1. The others complete.
    pub endings: HashMap<usize, Ending>,
    /// The errors that a row gets at its next tries, by its identifier.
    pub row_errors: HashMap<String, Vec<String>>,
    pub rows_processed: usize,
    pub calls_per_login: usize,
    /// The API calls that are left for the day.
    pub quota: usize,
    pub query_page: usize,
    /// What makes its tokens longer, as those in the form of a JWT are.
    pub token_padding: String,
    /// The calls that each login has left.
    pub(super) logins: Vec<usize>,
    /// For each open cursor, the size of its whole result and the records that are left.
    pub(super) cursors: Vec<(usize, Vec<String>)>,
}

impl Default for Org {
    fn default() -> Self {
        let table = |object: &str| {
            let fields = FIELDS.iter().filter(|field| field.0 == object && field.1 != "Id");
            let columns: String = fields.map(|field| format!(", {} TEXT COLLATE NOCASE", field.1)).collect();
            let prefix = if object == "User" { "005" } else { "006" };
            format!(
                "CREATE TABLE {object} (n INTEGER PRIMARY KEY AUTOINCREMENT, Id TEXT AS (printf('{prefix}%012dAAA', n)){columns});"
            )
        };
        let indexes = "CREATE INDEX key ON Opportunity (External_Id__c); CREATE INDEX id ON Opportunity (Id);";
        Self {
            id: "00D000000000001EAA".into(),
            tables: Tables::new(&(["Account", "User", "Product2", "Opportunity", LINE].map(table).concat() + indexes)),
            jobs: Vec::new(),
            endings: HashMap::new(),
            row_errors: HashMap::new(),
            rows_processed: 0,
            calls_per_login: 25,
            quota: usize::MAX,
            query_page: 2000,
            token_padding: String::new(),
            logins: Vec::new(),
            cursors: Vec::new(),
        }
    }
}

pub(super) fn error(status: u16, code: &str, message: &str) -> Reply {
    Reply::json(status, &json!([{ "errorCode": code, "message": message }]))
}
