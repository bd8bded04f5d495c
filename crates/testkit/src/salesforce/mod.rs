//! A strict Salesforce org: logins that lapse, describe, SOQL, and Bulk API 2.0 jobs in every state.

mod bulk;
mod fields;
mod job;
mod org;
mod soql;

use serde_json::{Value, json};

pub use fields::LINE;
use fields::{DEFAULTED, EXTERNAL_IDS, FIELDS, SET_ONCE, parents_of, type_of};
pub use job::{Ending, Job};
pub use org::Org;
use org::error;

use crate::fake::{Fake, SECRET, Service};
use crate::http::{Reply, Request};

pub type Salesforce = Fake<Org>;

fn describe(&(_, name, kind, size): &(&str, &str, &str, usize)) -> Value {
    let (numeric, writable) = (matches!(kind, "currency" | "double"), !["Id", "ExpectedRevenue"].contains(&name));
    let (is_key, is_lookup) = (EXTERNAL_IDS.contains(&name), kind == "reference");
    let choices = ["Gold", "Silver", "Tin"].map(|value| json!({ "value": value, "active": value != "Tin" }));
    json!({
        "name": name, "type": kind, "createable": writable, "updateable": writable && !SET_ONCE.contains(&name),
        "nillable": name != DEFAULTED && kind != "boolean", "defaultedOnCreate": name == DEFAULTED || kind == "boolean",
        "length": if numeric { 0 } else { size }, "precision": if numeric { 18 } else { 0 },
        "scale": if numeric { size } else { 0 },
        "externalId": is_key, "idLookup": is_key || name == "Id", "unique": is_key, "caseSensitive": name == "Code__c",
        "restrictedPicklist": name == "Tier__c", "picklistValues": if kind == "picklist" { &choices[..] } else { &[] },
        "relationshipName": is_lookup.then(|| name.strip_suffix("Id")), "referenceTo": parents_of(name),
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
        let (token, host) =
            (format!("session-{}{}", self.logins.len() - 1, self.token_padding), request.header("host").unwrap());
        let (instance, id) = (format!("http://{host}"), format!("http://{host}/id/{}/005000000000001AAA", self.id));
        Reply::json(200, &json!({ "access_token": token, "instance_url": instance, "id": id, "token_type": "Bearer" }))
    }
}

impl Service for Org {
    fn answer(&mut self, request: &Request) -> Reply {
        if request.path() == "/services/oauth2/token" {
            return self.log_in(request);
        }
        let login = request
            .header("authorization")
            .and_then(|value| value.strip_prefix("Bearer session-")?.strip_suffix(&self.token_padding)?.parse().ok());
        let header_bytes: usize = request.headers.iter().map(|(name, value)| name.len() + value.len() + 4).sum();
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
                Reply::json(200, &json!({ "name": object, "fields": fields, "deletable": *object != "User" }))
            }
            ("GET", ["query"]) if request.target.len() > 16_384 => Reply::status(414),
            _ if request.target.len() + header_bytes > 16_384 => Reply::status(431),
            ("GET", ["query"]) => match self.select(&request.query("q").unwrap_or_default()) {
                Ok(records) => self.page(records.len(), records),
                Err(message) => error(400, "MALFORMED_QUERY", &message),
            },
            ("GET", ["query", cursor]) => match self.cursors.get(cursor.parse::<usize>().unwrap()).cloned() {
                Some((total, records)) => self.page(total, records),
                None => error(400, "INVALID_QUERY_LOCATOR", "invalid query locator"),
            },
            ("POST", ["jobs", "ingest"]) => self.create_job(&request.json()),
            (method, ["jobs", "ingest", id, rest @ ..]) if self.jobs.iter().any(|job| job.id == *id) => {
                self.job_call(id[3..].parse().unwrap(), method, rest, request)
            }
            _ => error(404, "NOT_FOUND", "The requested resource does not exist"),
        }
    }
}
