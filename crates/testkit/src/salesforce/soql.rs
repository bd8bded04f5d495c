use serde_json::json;

use super::fields::{parent_column, type_of};
use super::org::Org;
use crate::fake::{object, quoted};
use crate::http::Reply;

/// A SOQL condition as SQL. Text has other escapes there, and booleans and dates are stored as text.
fn translate(from: &str, soql: &str) -> Result<String, String> {
    let (mut sql, mut rest) = (String::new(), soql);
    loop {
        let (bare, after) = rest.split_once('\'').map_or((rest, None), |(bare, after)| (bare, Some(after)));
        let bare = bare.replace("!= null", "IS NOT NULL");
        for piece in bare.split_inclusive([' ', ',', '(', ')']) {
            let word = piece.trim_end_matches([' ', ',', '(', ')']);
            let is_date = word.len() >= 10 && word.as_bytes()[4] == b'-';
            let is_stored_as_text = is_date || word == "true" || word == "false";
            if let Some((reference, parent, field)) = parent_column(word) {
                let of_parent =
                    format!("(SELECT p.{field} FROM {parent} p WHERE p.Id = {from}.{reference}) COLLATE NOCASE");
                sql += &piece.replace(word, &of_parent);
                continue;
            }
            sql += &if is_stored_as_text { piece.replace(word, &quoted(word)) } else { piece.to_owned() };
        }
        let Some(mut chars) = after.map(str::chars) else { return Ok(sql) };
        let mut text = String::new();
        loop {
            text.push(match chars.next().ok_or("unclosed text")? {
                '\'' => break,
                '\n' | '\r' => return Err("a line break in text".into()),
                '\\' => match chars.next() {
                    Some('n') => '\n',
                    Some('r') => '\r',
                    Some('t') => '\t',
                    Some(itself @ ('\\' | '\'' | '"')) => itself,
                    _ => return Err("an illegal escape".into()),
                },
                other => other,
            });
        }
        sql += &quoted(&text);
        rest = chars.as_str();
    }
}

/// SQL for the JSON of a parent, from `What WHEN Account THEN Ext__c … END` with one field for each type.
fn polymorphic_parent(from: &str, cases: &str) -> Option<String> {
    let mut cases = cases.strip_suffix(" END")?.split(" WHEN ");
    let relationship = cases.next()?;
    let select = |case: &str| {
        let (parent, field) = case.split_once(" THEN ")?;
        let json = format!("json_object('attributes', json_object('type', '{parent}'), '{field}', p.{field})");
        Some(format!("(SELECT {json} FROM {parent} p WHERE p.Id = {from}.{relationship}Id)"))
    };
    Some(format!("COALESCE({}, NULL)", cases.map(select).collect::<Option<Vec<_>>>()?.join(", ")))
}

impl Org {
    /// The records of a query, each as JSON.
    pub(super) fn select(&self, soql: &str) -> Result<Vec<String>, String> {
        let (fields, rest) =
            soql.strip_prefix("SELECT ").and_then(|rest| rest.split_once(" FROM ")).ok_or("no SELECT")?;
        let (from, condition) = rest.split_once(' ').unwrap_or((rest, ""));
        let fields: Vec<&str> = fields.split(',').map(str::trim).collect();
        let mut terms = Vec::new();
        for (n, field) in fields.iter().enumerate() {
            if fields[..n].iter().any(|earlier| earlier.eq_ignore_ascii_case(field)) {
                return Err(format!("duplicate field selected: {field}"));
            }
            let term = match (field.strip_prefix("TYPEOF "), parent_column(field)) {
                (Some(_), _) if fields[..n].iter().any(|earlier| earlier.starts_with("TYPEOF ")) => {
                    return Err("a relationship may have only one TYPEOF".into());
                }
                (Some(cases), _) => polymorphic_parent(from, cases).ok_or("a malformed TYPEOF")?,
                (_, Some((reference, parent, name))) => {
                    format!("(SELECT p.{name} FROM {parent} p WHERE p.Id = {from}.{reference})")
                }
                _ => (*field).to_owned(),
            };
            terms.push(format!("{term} AS c{n}"));
        }
        let rows =
            self.tables.select(&format!("SELECT {} FROM {from} {}", terms.join(","), translate(from, condition)?))?;
        let member = |field: &str, value: Option<&String>| match (field.split_once('.'), type_of(from, field), value) {
            _ if field.starts_with("TYPEOF ") => {
                (field.split(' ').nth(1).unwrap().into(), value.map_or("null".into(), String::clone))
            }
            (Some((link, name)), _, _) => (link.into(), json!(value.map(|value| json!({ name: value }))).to_string()),
            (_, Some("boolean"), Some(value)) => (field.into(), value.clone()),
            // Exponents are how Salesforce spells large numbers; here all have one.
            (_, Some("currency" | "double"), Some(value)) => (field.into(), format!("{value}E0")),
            (_, Some("datetime"), Some(value)) => (field.into(), json!(value.replace('Z', ".000+0000")).to_string()),
            _ => (field.to_owned(), json!(value).to_string()),
        };
        let record = |row: &crate::fake::Fields| {
            object(fields.iter().enumerate().map(|(n, field)| member(field, row.get(&format!("c{n}")))))
        };
        Ok(rows.iter().map(record).collect())
    }

    pub(super) fn page(&mut self, total: usize, mut records: Vec<String>) -> Reply {
        let rest = records.split_off(records.len().min(self.query_page));
        let mut members =
            vec![("done".into(), rest.is_empty().to_string()), ("records".into(), format!("[{}]", records.join(",")))];
        members.push(("totalSize".into(), total.to_string()));
        if !rest.is_empty() {
            members.push(("nextRecordsUrl".into(), format!("\"/services/data/v66.0/query/{}\"", self.cursors.len())));
            self.cursors.push((total, rest));
        }
        Reply::new(200, "application/json", object(members))
    }
}
