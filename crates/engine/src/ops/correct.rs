//! Checks a person's values against the job's rules and the source's records, and stores them as corrections.

use std::borrow::Cow;
use std::collections::HashMap;

use bydawn_core::children::{ChildList, Children};
use bydawn_core::mapper::{Mapped, same_locale};
use bydawn_core::settings::suggestion;
use bydawn_core::{Cell, Context, Error, Kind, PlainWords, Problem, Result, counted};
use bydawn_ledger::{
    Correction, Fault, Finding, FindingKind, FindingQuery, KeyRules, KeySelection, Run, SentValue, SourceColumn,
    Spelling, State,
};

use super::find::{FoundRecord, RecordSearch};
use super::spell::spell_key;
use crate::job::{Feed, Intake, Job};
use crate::overrides::{Applied, Overrides, as_raw};
use crate::read::Fits;
use crate::source_values::{LONGEST_VALUE, SourceColumns, ValuePlace, is_about};
use crate::writes::Writes;

const LONGEST_CORRECTION: usize = 10_000;
const MOST_REFUSALS_SHOWN: usize = 10;

/// A value that a person gives for one item.
#[derive(Clone, Debug, Default)]
pub struct CorrectionRequest {
    /// As the queue shows it, or as the source spells it.
    pub key: String,
    /// Needed only if the item's records differ in the field.
    pub locale: Option<String>,
    /// The job's name for it, or the source's.
    pub field: String,
    pub value: String,
    pub spelling: Spelling,
    /// The value that the person saw. The request is refused if the source has sent another since.
    pub was: Option<String>,
    /// Whether the correction is for every record that has this item's value.
    pub everywhere: bool,
}

/// A correction that has been stored.
#[derive(Clone, Debug)]
pub struct Corrected {
    pub correction: Correction,
    /// What the field makes of the value. `None` is null.
    pub delivered_as: Option<String>,
    /// False if it waits for a feed of changes to send the record again.
    pub is_waiting: bool,
    /// How many open errors have the value that it stands in for.
    pub errors: u64,
    /// What else is wrong with the record.
    pub other_problems: Vec<Problem>,
}

/// Makes corrections to one job's records. It needs no run lock: a live run goes on with those that it began with.
pub struct Corrector<'a> {
    intake: &'a Intake,
    state: &'a State,
    latest: Run,
    keys: KeyRules,
    columns: SourceColumns,
    fits: Option<(Writes, Fits)>,
}

/// The value that is to be corrected.
#[derive(Clone, Copy)]
struct Subject<'a> {
    column: &'a SourceColumn,
    place: ValuePlace,
    /// The number of the field, unless it is a child's or only expressions read the value.
    field: Option<usize>,
}

/// One value that the source has sent: a record's own, or a child's.
struct Sent<'a> {
    record: &'a FoundRecord,
    /// `None` if it is missing.
    value: Option<Cow<'a, str>>,
}

impl<'a> Corrector<'a> {
    pub fn new(intake: &'a Intake, state: &'a State) -> Result<Self> {
        let latest = state.latest_run()?;
        let latest = latest.ok_or_else(|| Error::usage("the job has not run yet, so there is nothing to correct"))?;
        let keys =
            state.ledger.destination_by_id(latest.destination)?.key_rules.for_item_columns(intake.item.key.len());
        Ok(Self { intake, state, latest, keys, columns: SourceColumns::of(&*intake.mapper), fits: None })
    }

    /// Also refuses a value that the target would not keep. If the target does not answer at once, the next run will.
    pub fn with_limits_of(self, job: &Job, cx: &Context) -> Self {
        let schema = job.target.inspect(cx).inspect_err(|error| {
            log::warn!("the value is not checked against the target's limits: {}", error.message());
        });
        let fits = schema.ok().map(|schema| {
            let key_rules = schema.writes.iter().map(|facts| facts.key_rule.clone()).collect();
            let writes = Writes::new(&job.item, job.mapper.columns(), &job.routes, key_rules);
            let fits = Fits::new(&writes, schema.writes);
            (writes, fits)
        });
        Self { fits, ..self }
    }

    /// Has `value` stand in wherever the source sends `was` in a field.
    pub fn correct_everywhere(&self, field: &str, was: &str, value: &str, reason: &str, by: &str) -> Result<Corrected> {
        let request = CorrectionRequest { value: value.to_owned(), ..CorrectionRequest::default() };
        let mut corrected = self.draft(self.subject(field)?, &request, Some(was.trim()))?;
        self.store(std::slice::from_mut(&mut corrected), reason, by)?;
        Ok(corrected)
    }

    /// Stores all or none. One request gives several corrections if several of the item's locales have the value.
    pub fn correct(&self, requests: &[CorrectionRequest], reason: &str, by: &str) -> Result<Vec<Corrected>> {
        let subjects = requests.iter().map(|request| self.subject(&request.field)).collect::<Result<Vec<_>>>()?;
        let mut overrides = Overrides::load(&self.intake.mapper, &self.intake.item, &self.keys, &self.state.ledger)?;
        let typed: Vec<_> = requests.iter().map(|request| request.key.clone()).collect();
        let mut records = self.find_records(&overrides, &typed, &subjects)?;
        let respelt: Vec<_> = typed.iter().map(|key| spell_key(self.intake, key)).collect();
        if (0..typed.len()).any(|place| records[place].is_empty() && respelt[place] != typed[place]) {
            let others = self.find_records(&overrides, &respelt, &subjects)?;
            records.iter_mut().zip(others).filter(|(own, _)| own.is_empty()).for_each(|(own, other)| *own = other);
        }
        let faults = self.open_faults(&typed)?;

        let (mut drafts, mut refusals) = (Vec::new(), Vec::new());
        for (place, request) in requests.iter().enumerate() {
            match self.draft_for_item(subjects[place], request, &records[place], &faults[place]) {
                Ok(more) => drafts.extend(more.into_iter().map(|(draft, record)| (request, draft, record))),
                Err(error) => refusals.push((request, error)),
            }
        }
        let mut given = HashMap::new();
        for (request, Corrected { correction, .. }, _) in &drafts {
            let place = (&correction.key_values, &correction.locale, &correction.field, &correction.was.digest);
            let first = *given.entry(place).or_insert(correction);
            refusals.extend((first.value != correction.value).then(|| (*request, contradiction(first, correction))));
        }
        // Rules that compare fields are judged with all of the new values in place.
        drafts.iter().for_each(|(_, draft, _)| overrides.add(&self.columns, &draft.correction));
        for (request, draft, record) in &mut drafts {
            refusals.extend(self.check_record(&overrides, record, draft).err().map(|error| (*request, error)));
        }
        if let Some(error) = refusal_of_all(refusals, requests.len()) {
            return Err(error);
        }
        let mut corrected: Vec<_> = drafts.into_iter().map(|(_, draft, _)| draft).collect();
        self.store(&mut corrected, reason, by)?;
        Ok(corrected)
    }

    fn subject(&self, name: &str) -> Result<Subject<'_>> {
        let mapper = &self.intake.mapper;
        let Some((column, place)) = self.columns.find(name) else {
            let names = self.columns.0.iter().flat_map(|(column, _)| [&*column.field, &column.name]);
            return Err(Error::usage(format!("the job reads no field or column `{name}`{}", suggestion(name, names))));
        };
        let field = mapper.columns().iter().position(|field| field.name == column.field);
        let Some(place) = *place else {
            let inputs = field.map(|field| mapper.needed_inputs(field)).unwrap_or_default();
            let paths: Vec<_> = inputs.iter().map(|&input| mapper.inputs()[input].path.as_str()).collect();
            let advice = if paths.is_empty() { String::new() } else { format!("; correct {}", paths.join(" or ")) };
            return Err(Error::usage(format!("{name} does not come from the source, but from the job{advice}")));
        };
        Ok(Subject { column, place, field })
    }

    fn find_records(
        &self,
        overrides: &Overrides,
        keys: &[String],
        subjects: &[Subject<'_>],
    ) -> Result<Vec<Vec<FoundRecord>>> {
        let selection = KeySelection::new(&self.keys, keys);
        let is_enough = |place: usize, records: &[FoundRecord]| {
            let subject = subjects[place];
            records.iter().any(|it| {
                subject.place.sent(&it.raw).flatten().next().is_some() || problems(it, subject).next().is_some()
            })
        };
        RecordSearch::new(self.intake, overrides, &selection, keys.len()).run(self.state, &self.latest, is_enough)
    }

    /// For each key, the faults of its open errors, each with its locale.
    fn open_faults(&self, keys: &[String]) -> Result<Vec<Vec<(String, Fault)>>> {
        let (selection, mut faults) = (KeySelection::new(&self.keys, keys), vec![Vec::new(); keys.len()]);
        self.each_open_error(|finding| {
            for &place in selection.find_shown(&finding.key) {
                faults[place].extend(finding.faults.iter().map(|fault| (finding.locale.clone(), fault.clone())));
            }
        })?;
        Ok(faults)
    }

    fn each_open_error(&self, mut each: impl FnMut(Finding)) -> Result<()> {
        self.state.ledger.findings(&FindingQuery::open(self.latest.destination, FindingKind::ERRORS), |finding| {
            each(finding);
            Ok(())
        })
    }

    /// A correction for each locale that the request means, with the record that it is for.
    fn draft_for_item<'r>(
        &self,
        subject: Subject<'_>,
        request: &CorrectionRequest,
        records: &'r [FoundRecord],
        faults: &[(String, Fault)],
    ) -> Result<Vec<(Corrected, &'r FoundRecord)>> {
        let sent = self.choose(subject, request, records, faults)?;
        let was = sent[0].value.as_deref();
        let mut chosen: Vec<_> = sent.iter().map(|it| it.record).collect();
        let draft = self.draft(subject, request, was)?;
        if request.everywhere {
            return match was {
                Some(_) => Ok(vec![(draft, chosen[0])]),
                None => {
                    Err(Error::usage(format!("the record has no {}, so there is no value to look for", request.field)))
                }
            };
        }
        // Any other record that lacks the same part of its key would get the value too, and overwrite this one's row.
        let lacks_key = chosen[0].key.row().any(|cell| cell.value().is_none_or(str::is_empty));
        if lacks_key && was.is_none_or(str::is_empty) {
            return Err(Error::usage("a part of the record's key is missing, so it must be mended at the source"));
        }
        chosen.sort_by_key(|record| (&record.locale, !record.is_waiting));
        chosen.dedup_by_key(|record| &record.locale);
        let for_record = |record: &'r FoundRecord| {
            let correction = Correction {
                key: Some(Finding::shown_key(&record.key.row().to_string())),
                key_values: record.key.row().map(|cell| cell.value().map(str::to_owned)).collect(),
                locale: record.locale.clone(),
                ..draft.correction.clone()
            };
            let is_waiting = record.is_waiting || self.intake.item.feed == Feed::Full;
            (Corrected { correction, is_waiting, ..draft.clone() }, record)
        };
        Ok(chosen.into_iter().map(for_record).collect())
    }

    /// The values that a request means. There is at least one, and all are the same.
    fn choose<'r>(
        &self,
        subject: Subject<'_>,
        request: &CorrectionRequest,
        records: &'r [FoundRecord],
        faults: &[(String, Fault)],
    ) -> Result<Vec<Sent<'r>>> {
        let name = &subject.column.name;
        let mut chosen = self.candidates(subject, request, records)?;
        let mut prefer = |test: &dyn Fn(&Sent<'_>) -> bool| {
            let has_any = chosen.iter().any(test);
            chosen.retain(|sent| !has_any || test(sent));
            has_any
        };
        let is_as_seen = request.was.as_ref().is_none_or(|was| prefer(&|sent| shows(sent, subject, was)));
        let is_at_fault = prefer(&|sent| self.is_at_fault(subject, sent, faults));
        if !is_at_fault && self.intake.item.feed == Feed::Changes {
            prefer(&|sent| sent.value.is_some());
            // A file may have several records of an item, as its children. Those of earlier files are outdated.
            let parts: Vec<_> = chosen.iter().map(|it| (&it.record.locale, part_of(it.record))).collect();
            chosen.retain(|it| {
                parts.iter().all(|&(locale, part)| *locale != it.record.locale || part <= part_of(it.record))
            });
        }
        let mut values: Vec<_> = chosen.iter().map(|sent| sent.value.as_deref()).collect();
        values.sort_unstable();
        values.dedup();
        let shown: Vec<_> = values.iter().take(5).map(|value| SentValue::new(*value).to_string()).collect();
        let is_shared = |(place, it): (usize, &Sent<'_>)| {
            let is_sibling = |other: &Sent<'_>| {
                other.record.locale == it.record.locale && part_of(other.record) == part_of(it.record)
            };
            chosen[..place].iter().any(is_sibling)
        };
        let is_childs = self.child_columns(subject).any(|(.., field)| field == subject.column.field);
        match &request.was {
            Some(was) if !is_as_seen => {
                Err(Error::usage(format!("the source now sends {} as {name}, and not {was:?}", shown.join(" and "))))
            }
            _ if values.len() > 1 => {
                let message = format!("the item has several values of {name}: {}", shown.join(", "));
                Err(Error::usage(message).with_hint("Choose one with --was or --locale"))
            }
            _ if is_childs && !is_at_fault && chosen.iter().enumerate().any(is_shared) => Err(Error::usage(format!(
                "several of the item's children have {} as {name}, and a correction would change them all",
                shown[0]
            ))),
            _ => Ok(chosen),
        }
    }

    /// All that the item's records in the request's locale have in the subject's place. There is at least one.
    fn candidates<'r>(
        &self,
        subject: Subject<'_>,
        request: &CorrectionRequest,
        records: &'r [FoundRecord],
    ) -> Result<Vec<Sent<'r>>> {
        let in_locale =
            |it: &&FoundRecord| request.locale.as_ref().is_none_or(|locale| same_locale(locale, &it.locale));
        let mut chosen: Vec<_> = records.iter().filter(in_locale).collect();
        if chosen.is_empty() || request.key.trim_matches('|').is_empty() {
            let locale = request.locale.iter().find(|it| !it.is_empty()).map(|it| format!(" in the locale {it}"));
            let feed = if self.intake.item.feed == Feed::Full { "the latest feed has" } else { "the kept feeds have" };
            return Err(Error::usage(format!("{feed} no record with this key{}", locale.unwrap_or_default())));
        }
        chosen.retain(|record| record.raw.fault.is_none());
        if chosen.is_empty() {
            return Err(Error::usage("the record cannot be read as a whole, so it must be mended at the source"));
        }
        let values = |record: &'r FoundRecord| subject.place.sent(&record.raw).map(move |value| Sent { record, value });
        let mut sent: Vec<_> = chosen.into_iter().flat_map(values).collect();
        // Where rows are children, a later row may leave the item's own fields empty, and then has the first row's.
        let is_blank = |it: &Sent<'_>| subject.field.is_some_and(|field| it.record.mapped.blank.contains(&field));
        if !sent.iter().all(is_blank) {
            sent.retain(|it| !is_blank(it));
        }
        if sent.is_empty() {
            return Err(Error::usage(format!("the item has no child that could have {}", subject.column.name)));
        }
        Ok(sent)
    }

    fn is_at_fault(&self, subject: Subject<'_>, sent: &Sent<'_>, faults: &[(String, Fault)]) -> bool {
        let value = sent.value.as_deref();
        let is_own = |(locale, fault): &&(String, Fault)| {
            fault.column == subject.column.name && same_locale(locale, &sent.record.locale)
        };
        let shows_it = |(_, fault): &(String, Fault)| match (&fault.value, subject.place.is_in_children()) {
            (Some(seen), _) => shows(sent, subject, seen),
            (None, true) => value.is_some_and(|value| self.check_value(subject, value, Spelling::Source).is_err()),
            (None, false) => true,
        };
        problems(sent.record, subject).any(|it| !subject.place.is_in_children() || is_about(it, value))
            || faults.iter().filter(is_own).any(shows_it)
    }

    /// The list, the column and the name of each field of a child that reads the subject.
    fn child_columns(&self, subject: Subject<'_>) -> impl Iterator<Item = (usize, usize, String)> {
        let (mapper, input) = (&self.intake.mapper, subject.place.input);
        let of_list = |(number, list): (usize, &'a ChildList)| {
            list.columns
                .iter()
                .enumerate()
                .map(move |(place, it)| (number, place, format!("{}.{}", list.name, it.name)))
        };
        let all = mapper.children().iter().enumerate().flat_map(of_list);
        all.filter(move |&(list, column, _)| mapper.direct_child_input(list, column) == Some(input))
    }

    /// A correction for every record, once the request's value has passed the field's rules.
    fn draft(&self, subject: Subject<'_>, request: &CorrectionRequest, was: Option<&str>) -> Result<Corrected> {
        let value = &request.value;
        if value.chars().count() > LONGEST_CORRECTION {
            return Err(Error::usage(format!("a value may have {}", counted(LONGEST_CORRECTION as u64, "character"))));
        }
        let mapper = &self.intake.mapper;
        let child_kind =
            self.child_columns(subject).next().map(|(list, at, _)| mapper.children()[list].columns[at].kind);
        let kind = subject.field.map(|field| mapper.columns()[field].kind).or(child_kind);
        let mut spelling = request.spelling;
        let mut checked = self.check_value(subject, value, spelling);
        // An ISO date can mean only one thing, however the source writes its dates.
        if checked.is_err()
            && matches!(kind, Some(Kind::Date | Kind::Datetime))
            && kind.is_some_and(|it| it.is_canonical(value))
        {
            spelling = Spelling::Date;
            checked = self.check_value(subject, value, spelling);
        }
        let correction = Correction {
            field: subject.column.field.clone(),
            column: subject.column.name.clone(),
            was: SentValue::new(was),
            value: value.clone(),
            spelling,
            ..Correction::default()
        };
        let delivered_as = checked.map_err(|problem| refusal(&correction, &problem))?;
        Ok(Corrected { correction, delivered_as, is_waiting: true, errors: 0, other_problems: Vec::new() })
    }

    /// Holds a value against the rules of each field that reads it, and gives what its own field makes of it.
    fn check_value(&self, subject: Subject<'_>, value: &str, spelling: Spelling) -> Result<Option<String>, Problem> {
        let mapper = &self.intake.mapper;
        let mut mapped = Mapped::default();
        mapper.map(&subject.place.alone(mapper.inputs(), as_raw(value, spelling)), self.latest.night, &mut mapped);
        let own = (0..mapper.columns().len()).filter(|&field| mapper.direct_input(field) == Some(subject.place.input));
        let own = own.map(|field| {
            (mapper.columns()[field].name.clone(), mapped.row.row().nth(field), mapped.degraded.contains(&field))
        });
        let of_children = self.child_columns(subject).map(|(list, column, name)| {
            let children = mapped.children.row().nth(list).and_then(Cell::value).unwrap_or_default();
            let made = Children::new(children).next().and_then(|mut child| child.row.nth(column));
            (name, made, mapped.degraded_children.contains(&(list, column)))
        });
        let mut delivered_as = Some(value);
        for (field, made, is_degraded) in own.chain(of_children) {
            // The job's checks may read other fields too, which this record lacks.
            let is_own =
                |it: &&Problem| it.field.as_ref() == Some(&field) && !matches!(&*it.code, "check" | "expression");
            if let Some(problem) = mapped.problems.iter().find(is_own) {
                let message = problem.message.strip_prefix("child 1: ").unwrap_or(&problem.message);
                return Err(Problem::new(problem.code.clone(), message));
            }
            if is_degraded {
                return Err(Problem::new("unreadable", format!("{value:?} breaks its rules, and would become null")));
            }
            if let Some(objection) = made.and_then(|made| self.objection_of_target(&field, made.value()?)) {
                return Err(Problem::new("does_not_fit", objection));
            }
            if let Some(made) = made.filter(|_| field == subject.column.field) {
                delivered_as = made.value();
            }
        }
        Ok(delivered_as.map(str::to_owned))
    }

    fn objection_of_target(&self, field: &str, value: &str) -> Option<String> {
        let (writes, fits) = self.fits.as_ref()?;
        fits.objection(writes.fields.iter().position(|it| it.name == field)?, value)
    }

    /// Refuses a value that a check of the job finds wrong beside the record's others, and notes what else is wrong.
    fn check_record(&self, overrides: &Overrides, record: &FoundRecord, draft: &mut Corrected) -> Result<()> {
        let mut mapped = Mapped::default();
        overrides.map(&record.raw, self.latest.night, &mut mapped, &mut Applied::default());
        // Another child may have had a problem in the same field all along.
        let is_childs = self.intake.mapper.columns().iter().all(|it| it.name != draft.correction.field);
        let is_old = |problem: &Problem| is_childs && record.mapped.problems.contains(problem);
        match mapped.problems.iter().find(|it| it.field.as_ref() == Some(&draft.correction.field) && !is_old(it)) {
            Some(problem) => Err(refusal(&draft.correction, problem)),
            None => {
                let is_blank = |it: &Problem| {
                    mapped
                        .blank
                        .iter()
                        .any(|&field| it.field.as_ref() == Some(&self.intake.mapper.columns()[field].name))
                };
                draft.other_problems = mapped.problems.iter().filter(|it| !is_blank(it)).cloned().collect();
                Ok(())
            }
        }
    }

    fn store(&self, corrected: &mut [Corrected], reason: &str, by: &str) -> Result<()> {
        let mut corrections: Vec<_> = corrected.iter().map(|it| it.correction.clone()).collect();
        self.state.ledger.add_corrections(&mut corrections, reason, by)?;
        corrected.iter_mut().zip(corrections).for_each(|(it, stored)| it.correction = stored);
        let mut everywhere: Vec<_> = corrected.iter_mut().filter(|it| it.correction.key.is_none()).collect();
        if everywhere.is_empty() {
            return Ok(());
        }
        self.each_open_error(|finding| {
            for Corrected { correction, errors, .. } in everywhere.iter_mut().map(|it| &mut **it) {
                let has_value = |it: &Fault| it.column == correction.column && it.value == correction.was.shown;
                *errors += u64::from(finding.faults.iter().any(has_value));
            }
        })
    }
}

fn problems<'a>(record: &'a FoundRecord, subject: Subject<'a>) -> impl Iterator<Item = &'a Problem> {
    record.mapped.problems.iter().filter(move |problem| problem.field.as_ref() == Some(&subject.column.field))
}

fn part_of(record: &FoundRecord) -> (u64, u32) {
    (record.origin.run, record.origin.part)
}

/// Whether an error would show `seen` for this value: as it was sent, or if it was refused, as it was mapped.
fn shows(sent: &Sent<'_>, subject: Subject<'_>, seen: &str) -> bool {
    let mapped = subject.field.and_then(|field| sent.record.mapped_value(field));
    let is_seen = |value: &str| Finding::shown(value, LONGEST_VALUE).trim() == seen.trim();
    is_seen(sent.value.as_deref().unwrap_or_default()) || mapped.is_some_and(is_seen)
}

fn refusal(correction: &Correction, problem: &Problem) -> Error {
    let words = PlainWords::of(&problem.code, &problem.message).about(Some(&correction.value));
    Error::usage(format!("{}: {words}", correction.column))
}

fn contradiction(first: &Correction, second: &Correction) -> Error {
    let [one, other] = [first, second].map(|it| SentValue::new(Some(&it.value)));
    Error::usage(format!("{}: both {one} and {other} are given in place of {}", first.column, first.was))
}

/// Names the key of each refused request, where there were several `requests`.
fn refusal_of_all(mut refusals: Vec<(&CorrectionRequest, Error)>, requests: usize) -> Option<Error> {
    if requests == 1 || refusals.is_empty() {
        return refusals.pop().map(|(_, error)| error);
    }
    let count = refusals.len();
    let mut message = format!("nothing was corrected, because of {}:", counted(count as u64, "value"));
    for (request, error) in refusals.iter().take(MOST_REFUSALS_SHOWN) {
        message += &format!("\n  {}: {}", request.key.escape_debug(), error.message());
    }
    if count > MOST_REFUSALS_SHOWN {
        message += &format!("\n  and {} more", count - MOST_REFUSALS_SHOWN);
    }
    Some(Error::usage(message))
}
