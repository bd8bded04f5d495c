//! A strict Salesforce org: logins that lapse, describe, SOQL, and Bulk API 2.0 jobs in every state.

mod bulk;
mod soql;

use std::collections::HashMap;

use serde_json::{Value, json};

pub use bulk::{Ending, Job};

use crate::fake::{Fake, SECRET, Service, Tables};
use crate::http::{Reply, Request};

pub type Salesforce = Fake<Org>;

/// Object, field, type, and length or scale.
const FIELDS: [(&str, &str, &str, usize); 18] = [
    ("Account", "Id", "id", 18),
    ("Account", "Ext__c", "string", 40),
    ("Account", "Name", "string", 120),
    ("Opportunity", "Id", "id", 18),
    ("Opportunity", "External_Id__c", "string", 40),
    ("Opportunity", "Number__c", "double", 0),
    ("Opportunity", "Name", "string", 120),
    ("Opportunity", "StageName", "picklist", 40),
    ("Opportunity", "Tier__c", "picklist", 40),
    ("Opportunity", "Amount", "currency", 2),
    ("Opportunity", "ExpectedRevenue", "currency", 2),
    ("Opportunity", "CloseDate", "date", 0),
    ("Opportunity", "Seen__c", "datetime", 0),
    ("Opportunity", "Description", "textarea", 32000),
    ("Opportunity", "IsClosed", "boolean", 0),
    ("Opportunity", "IsPrivate", "boolean", 0),
    ("Opportunity", "Active__c", "boolean", 0),
    ("Opportunity", "AccountId", "reference", 18),
];
const EXTERNAL_IDS: [&str; 3] = ["Ext__c", "External_Id__c", "Number__c"];

pub struct Org {
    /// `Account` and `Opportunity`. Text compares without case, as in SOQL.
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
    /// The calls that each login has left.
    logins: Vec<usize>,
    cursors: Vec<Vec<String>>,
}

impl Default for Org {
    fn default() -> Self {
        let table = |object: &str| {
            let fields = FIELDS.iter().filter(|field| field.0 == object && field.1 != "Id");
            let columns: String = fields.map(|field| format!(", {} TEXT COLLATE NOCASE", field.1)).collect();
            format!("CREATE TABLE {object} (n INTEGER PRIMARY KEY, Id TEXT AS (printf('006%012dAAA', n)){columns});")
        };
        let indexes = "CREATE INDEX key ON Opportunity (External_Id__c); CREATE INDEX id ON Opportunity (Id);";
        Self {
            tables: Tables::new(&format!("{}{}{indexes}", table("Account"), table("Opportunity"))),
            jobs: Vec::new(),
            endings: HashMap::new(),
            row_errors: HashMap::new(),
            rows_processed: 0,
            calls_per_login: 25,
            quota: usize::MAX,
            query_page: 2000,
            logins: Vec::new(),
            cursors: Vec::new(),
        }
    }
}

fn error(status: u16, code: &str, message: &str) -> Reply {
    Reply::json(status, &json!([{ "errorCode": code, "message": message }]))
}

fn type_of(object: &str, name: &str) -> Option<&'static str> {
    FIELDS.iter().find(|field| field.0 == object && field.1.eq_ignore_ascii_case(name)).map(|field| field.2)
}

fn describe(&(_, name, kind, size): &(&str, &str, &str, usize)) -> Value {
    let (numeric, writable) = (matches!(kind, "currency" | "double"), !["Id", "ExpectedRevenue"].contains(&name));
    let (is_key, is_lookup) = (EXTERNAL_IDS.contains(&name), kind == "reference");
    let choices = ["Gold", "Silver", "Tin"].map(|value| json!({ "value": value, "active": value != "Tin" }));
    json!({
        "name": name, "type": kind, "createable": writable, "updateable": writable, "nillable": true,
        "length": if numeric { 0 } else { size }, "precision": if numeric { 18 } else { 0 },
        "scale": if numeric { size } else { 0 },
        "externalId": is_key, "idLookup": is_key || name == "Id", "unique": is_key, "caseSensitive": false,
        "restrictedPicklist": name == "Tier__c", "picklistValues": if kind == "picklist" { &choices[..] } else { &[] },
        "relationshipName": is_lookup.then_some("Account"), "referenceTo": Vec::from_iter(is_lookup.then_some("Account")),
    })
}

impl Org {
    fn log_in(&mut self, request: &Request) -> Reply {
        let given = ["grant_type", "client_id", "client_secret"].map(|name| request.form(name).unwrap_or_default());
        if given != ["client_credentials", "sync", SECRET] {
            return Reply::json(
                400,
                &json!({ "error": "invalid_client", "error_description": "invalid client credentials" }),
            );
        }
        self.logins.push(self.calls_per_login);
        let (token, host) = (format!("session-{}", self.logins.len() - 1), request.header("host").unwrap());
        Reply::json(
            200,
            &json!({ "access_token": token, "instance_url": format!("http://{host}"), "token_type": "Bearer" }),
        )
    }
}

impl Service for Org {
    fn answer(&mut self, request: &Request) -> Reply {
        if request.path() == "/services/oauth2/token" {
            return self.log_in(request);
        }
        let login =
            request.header("authorization").and_then(|value| value.strip_prefix("Bearer session-")?.parse().ok());
        match login.and_then(|login: usize| self.logins.get_mut(login)) {
            Some(left @ 1..) => *left -= 1,
            _ => return error(401, "INVALID_SESSION_ID", "Session expired or invalid"),
        }
        match self.quota.checked_sub(1) {
            Some(left) => self.quota = left,
            None => return error(403, "REQUEST_LIMIT_EXCEEDED", "TotalRequests Limit exceeded."),
        }
        let path = request.path().strip_prefix("/services/data/v66.0/").unwrap_or_default();
        match (&*request.method, &path.trim_end_matches('/').split('/').collect::<Vec<_>>()[..]) {
            ("GET", ["sobjects", object, "describe"]) if type_of(object, "Id").is_some() => {
                let fields: Vec<_> = FIELDS.iter().filter(|field| field.0 == *object).map(describe).collect();
                Reply::json(200, &json!({ "name": object, "fields": fields }))
            }
            ("GET", ["query"]) if request.target.len() > 16_384 => Reply::status(414),
            ("GET", ["query"]) => match self.select(&request.query("q").unwrap_or_default()) {
                Ok(records) => self.page(records),
                Err(message) => error(400, "MALFORMED_QUERY", &message),
            },
            ("GET", ["query", cursor]) => self.page(self.cursors[cursor.parse::<usize>().unwrap()].clone()),
            ("POST", ["jobs", "ingest"]) => self.create_job(&request.json()),
            (method, ["jobs", "ingest", id, rest @ ..]) if self.jobs.iter().any(|job| job.id == *id) => {
                self.job_call(id[3..].parse().unwrap(), method, rest, request)
            }
            _ => error(404, "NOT_FOUND", "The requested resource does not exist"),
        }
    }
}
