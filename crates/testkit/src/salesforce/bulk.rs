use serde_json::Value;

use super::fields::{DEFAULTED, EXTERNAL_IDS, LINE, SET_ONCE, parent_column, stored, type_of};
use super::job::{Ending, Job};
use super::org::{Org, error};
use crate::fake::{Fields, quoted};
use crate::http::{Reply, Request};

impl Org {
    pub(super) fn create_job(&mut self, asked: &Value) -> Reply {
        let text = |key: &str| asked[key].as_str().unwrap_or_default().to_owned();
        let identifier = match (&*text("operation"), text("externalIdFieldName")) {
            ("update" | "delete", none) if none.is_empty() => "Id".into(),
            ("upsert", field) if field == "Id" || EXTERNAL_IDS.contains(&&*field) => field,
            _ => return error(400, "INVALIDJOB", "InvalidJob : wrong operation or external id"),
        };
        let (id, object, operation) = (format!("750{:015}", self.jobs.len() + 1), text("object"), text("operation"));
        self.jobs.push(Job { id, state: "Open", object, operation, identifier, ..Job::default() });
        self.jobs[self.jobs.len() - 1].info()
    }

    pub(super) fn job_call(&mut self, number: usize, method: &str, rest: &[&str], request: &Request) -> Reply {
        let job = &mut self.jobs[number - 1];
        let (ended, ran) = (matches!(job.state, "JobComplete" | "Failed" | "Aborted"), !job.columns.is_empty());
        let wanted = (method == "PATCH").then(|| request.json()["state"].as_str().unwrap().to_owned());
        match (method, rest, job.state, wanted.as_deref()) {
            ("PUT", ["batches"], "Open", _)
                if job.upload.is_none() && request.header("content-type") == Some("text/csv") =>
            {
                job.upload = Some(request.text().to_owned());
                return Reply::status(201);
            }
            ("PATCH", [], "Open", Some("UploadComplete")) if job.upload.is_some() => job.state = "UploadComplete",
            ("PATCH", [], _, Some("Aborted")) if !ended => job.state = "Aborted",
            ("GET", [], "UploadComplete", _) => {
                let queued = job.info();
                job.state = "InProgress";
                return queued;
            }
            ("GET", [], "InProgress", _) => {
                let working = job.info();
                self.process(number);
                return working;
            }
            ("GET", [], ..) => {}
            ("GET", ["successfulResults"], ..) if ran => return job.file(0, &["sf__Id", "sf__Created"]),
            ("GET", ["failedResults"], ..) if ran => return job.file(1, &["sf__Id", "sf__Error"]),
            ("GET", ["unprocessedrecords"], ..) if ran => return job.file(2, &[]),
            _ => return error(400, "INVALIDJOBSTATE", &format!("not allowed in state {}", job.state)),
        }
        job.info()
    }

    fn process(&mut self, number: usize) {
        let mut job = self.jobs[number - 1].clone();
        let upload = job.upload.clone().unwrap();
        let mut reader = csv::Reader::from_reader(upload.as_bytes());
        job.columns = reader.headers().unwrap().iter().map(String::from).collect();
        let fields =
            |record: csv::StringRecord| job.columns.iter().cloned().zip(record.iter().map(String::from)).collect();
        let mut rows: Vec<Fields> = reader.records().map(|record| fields(record.unwrap())).collect();
        let unknown =
            job.columns.iter().find(|name| parent_column(name).is_none() && type_of(&job.object, name).is_none());
        let done;
        (job.state, job.message, done) = match (unknown, self.endings.get(&number)) {
            (Some(name), _) => ("Failed", Some(format!("null:InvalidBatch : Field name not found : {name}")), 0),
            (_, Some(&Ending::Failed(message, done))) => ("Failed", Some(message.into()), done),
            (_, Some(&Ending::Aborted(done))) => ("Aborted", None, done),
            (_, Some(&Ending::Silent(done))) => ("JobComplete", None, done),
            (None, None) => ("JobComplete", None, rows.len()),
        };
        let unprocessed = rows.split_off(done.min(rows.len()));
        job.results[2] = if job.state == "JobComplete" { Vec::new() } else { unprocessed };
        self.rows_processed += rows.len();
        let rows_before = self.tables.find(&job.object, "1").into_iter().max().unwrap_or(0);
        for mut row in rows {
            let (file, id, name, detail) = match self.save(&job, &row, rows_before) {
                Ok((n, created)) => (0, format!("006{n:012}AAA"), "sf__Created", created.to_string()),
                Err(message) => (1, String::new(), "sf__Error", message),
            };
            row.extend([("sf__Id".into(), id), (name.into(), detail)]);
            job.results[file].push(row);
        }
        self.jobs[number - 1] = job;
    }

    /// The rows of the job's object that are numbered above `rows_before` are its own, and cannot be parents in it.
    fn save(&mut self, job: &Job, row: &Fields, rows_before: i64) -> Result<(i64, bool), String> {
        let key = &row[&job.identifier];
        if let Some(errors) = self.row_errors.get_mut(key).filter(|errors| !errors.is_empty()) {
            return Err(errors.remove(0));
        }
        let existing = match self.tables.find(&job.object, &format!("{} = {}", job.identifier, quoted(key)))[..] {
            [] if job.operation == "delete" => return Err("ENTITY_IS_DELETED:entity is deleted:--".into()),
            [] if job.operation == "update" || (job.identifier == "Id" && !key.is_empty()) => {
                return Err("INVALID_CROSS_REFERENCE_KEY:invalid cross reference id:--".into());
            }
            [] => None,
            [n] => Some(n),
            _ => return Err(format!("DUPLICATE_EXTERNAL_ID:more than one record found:{} --", job.identifier)),
        };
        if let Some(n) = existing.filter(|_| job.operation == "delete") {
            assert_eq!(job.columns, ["Id"], "a delete takes nothing but ids");
            self.tables.execute(&format!("DELETE FROM {} WHERE n = {n}", job.object));
            self.tables.execute(&format!("DELETE FROM {LINE} WHERE OpportunityId NOT IN (SELECT Id FROM Opportunity)"));
            return Ok((n, false));
        }
        let mut values = Vec::new();
        for (name, value) in row.iter().filter(|(name, value)| *name != "Id" && !value.is_empty()) {
            let (name, value) = match parent_column(name) {
                Some((reference, parent, field)) => {
                    let newest = if parent == job.object { rows_before } else { i64::MAX };
                    let query = format!("SELECT Id FROM {parent} WHERE {field} = {} AND n <= {newest}", quoted(value));
                    let Some(found) = self.tables.select(&query)?.pop() else {
                        return Err(format!("INVALID_FIELD:Foreign key external ID: {value} not found:--"));
                    };
                    (reference, Some(found["Id"].clone()))
                }
                None => (name.clone(), stored(type_of(&job.object, name).unwrap(), value)),
            };
            if values.iter().any(|(other, _)| *other == name) {
                return Err(format!("INVALID_FIELD:Cannot specify both an external ID reference and an id, {name}:--"));
            } else if SET_ONCE.contains(&&*name) && existing.is_some() {
                return Err(format!("INVALID_FIELD_FOR_INSERT_UPDATE:Unable to update fields: {name}:{name} --"));
            } else if name == DEFAULTED && value.is_none() {
                return Err(format!("INVALID_CROSS_REFERENCE_KEY:owner cannot be blank:{name} --"));
            }
            values.push((name, value));
        }
        if existing.is_none() && job.object == "Opportunity" && values.iter().all(|(name, _)| name != DEFAULTED) {
            values.push((DEFAULTED.into(), Some("005000000000001AAA".into())));
        }
        Ok((self.tables.put(&job.object, existing, &values), existing.is_none()))
    }
}
