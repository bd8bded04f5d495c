use std::io::{IsTerminal, Write};
use std::path::PathBuf;

use bydawn_core::{Error, OrFail, Result, shorten};
use bydawn_job::JobInfo;
use bydawn_ledger::{Finding, FindingKind, FindingQuery, KeyMatch, Ledger, Standing};
use bydawn_report::{
    Excerpts, advice, counted, fault_in_words, group_title, grouped, key_and_label, one_line, problem_in_words,
    write_findings,
};
use bydawn_service::GlobalOptions;
use bydawn_tables::TableFormat;

use super::summary::no_runs_in_words;
use crate::terminal::stdout;

const EXAMPLES: u64 = 5;
const MOST_GROUPS: usize = 30;
const MOST_MATCHES: usize = 50;

/// Show the records that are waiting to be mended
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  bydawn errors products.toml
  bydawn errors products.toml --format csv > errors.csv
  bydawn errors products.toml --format xlsx > errors.xlsx
  bydawn errors products.toml --run 12 --held")]
pub struct ErrorsCommand {
    /// The job file
    job: PathBuf,
    /// Text groups them by type; the others list every one. CSV and xlsx can be filled in, and handed to `correct`
    #[arg(long, default_value = "text")]
    format: Format,
    /// Short for --format json
    #[arg(long, conflicts_with = "format")]
    json: bool,
    /// List what this run found, in place of what is open now
    #[arg(long)]
    run: Option<u64>,
    /// List the records that are held back by their item
    #[arg(long, group = "list")]
    held: bool,
    /// List the records that are dated for a later night
    #[arg(long, group = "list")]
    pending: bool,
    /// List the rows whose deactivation waits for approval
    #[arg(long, group = "list")]
    blocked: bool,
    /// List the errors that were dismissed
    #[arg(long, group = "list")]
    dismissed: bool,
    /// Only the records whose key or label holds this
    #[arg(long, value_name = "TEXT")]
    search: Option<String>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Csv,
    Xlsx,
    Json,
}

impl ErrorsCommand {
    pub fn execute(self, global: &GlobalOptions) -> Result<u8> {
        let (job, state) = global.open_ledger(&self.job)?;
        let run = match self.run {
            Some(id) => Some(state.ledger.run(id)?.ok_or_else(|| Error::usage(format!("there is no run {id}")))?),
            None => state.latest_run()?,
        };
        let blocked = format!("blocked {}", run.as_ref().map(|run| run.notes.removal).unwrap_or_default().noun());
        let (kinds, noun, flag): (&[_], _, _) = match self {
            Self { held: true, .. } => (FindingKind::HELD, "held record", " --held"),
            Self { pending: true, .. } => (&[FindingKind::Pending], "pending record", " --pending"),
            Self { blocked: true, .. } => (&[FindingKind::Absent], blocked.as_str(), " --blocked"),
            Self { dismissed: true, .. } => (FindingKind::ERRORS, "dismissed error", " --dismissed"),
            Self { run: Some(_), .. } => (FindingKind::ERRORS, "error", ""),
            _ => (FindingKind::ERRORS, "open error", ""),
        };
        let has_run = run.is_some();
        let query = FindingQuery {
            run: self.run,
            dismissed: self.dismissed,
            key_holds: self.search.as_deref(),
            ..FindingQuery::open(run.map_or(0, |run| run.destination), kinds)
        };
        let mut out = stdout();
        let mut export = |format| {
            write_findings(format, &state.ledger, &query, job.alerts.escalation_night(), Excerpts::All, &mut out)
        };
        match if self.json { Format::Json } else { self.format } {
            Format::Csv => export(TableFormat::Csv)?,
            Format::Xlsx if std::io::stdout().is_terminal() => {
                return Err(Error::usage("a workbook cannot be shown on a terminal").with_hint("Add `> errors.xlsx`"));
            }
            Format::Xlsx => export(TableFormat::Xlsx)?,
            Format::Json => write_json(&mut out, &state.ledger, &query, &job)?,
            // "0 open errors" would reassure someone who has only named the wrong --state.
            Format::Text if !has_run => writeln!(out, "{}", no_runs_in_words(&job, &state)?)?,
            Format::Text => {
                if write_groups(&mut out, &state.ledger, &query, &job, noun)? > 0 {
                    let run = self.run.map(|run| format!(" --run {run}")).unwrap_or_default();
                    let command = global.command_line(&format!("errors JOB{flag}{run} --format csv"), &job);
                    writeln!(out, "\nAll of them, with their records: {command}")?;
                }
                if let Some(text) = &self.search {
                    write_other_matches(&mut out, &state.ledger, &query, text)?;
                }
            }
        }
        out.flush()?;
        Ok(0)
    }
}

fn write_json(out: &mut impl Write, ledger: &Ledger, query: &FindingQuery<'_>, job: &JobInfo) -> Result<()> {
    #[derive(serde::Serialize)]
    struct Entry {
        #[serde(flatten)]
        finding: Finding,
        escalated: bool,
        problem: String,
    }
    let mut separator = "";
    write!(out, "[")?;
    ledger.findings(query, |finding| {
        write!(out, "{}", std::mem::replace(&mut separator, ",\n"))?;
        let escalated = finding.is_escalated(job.alerts.escalation_night());
        serde_json::to_writer(&mut *out, &Entry { problem: problem_in_words(&finding), finding, escalated })
            .or_fail("printing")
    })?;
    Ok(writeln!(out, "]")?)
}

/// The keys that hold the text, and are on another list than the query's or on none any more.
fn write_other_matches(out: &mut impl Write, ledger: &Ledger, query: &FindingQuery<'_>, text: &str) -> Result<()> {
    let mut heading = "\nAlso found:\n";
    for KeyMatch { key, label, standing } in ledger.search_keys(query.destination, text, MOST_MATCHES)? {
        let words = match standing {
            Standing::Open(kind) if query.kinds.contains(&kind) && !query.dismissed => continue,
            Standing::Dismissed if query.dismissed => continue,
            Standing::Open(FindingKind::Absent) => "deactivation blocked",
            Standing::Open(kind) => kind.name(),
            Standing::Dismissed => "dismissed",
            Standing::Mended => "mended",
        };
        writeln!(out, "{}  {}: {words}", std::mem::take(&mut heading), one_line(format!("{key} {label}").trim_end()))?;
    }
    Ok(())
}

/// Returns how many findings there are.
pub fn write_groups(
    out: &mut impl Write,
    ledger: &Ledger,
    query: &FindingQuery<'_>,
    job: &JobInfo,
    noun: &str,
) -> Result<u64> {
    let groups = ledger.finding_groups(query)?;
    let total = ledger.count_findings(query)?;
    let in_run = query.run.map(|run| format!(" in run {run}")).unwrap_or_default();
    writeln!(out, "{} has {}{in_run}.", job.name, counted(total, noun))?;
    for group in groups.iter().take(MOST_GROUPS) {
        writeln!(out, "\n{} × {}", grouped(group.count), one_line(&group_title(group)))?;
        let group_of = Some((group.code.as_str(), group.field.as_str()));
        let examples =
            FindingQuery { kinds: &[group.kind], group: group_of, page: Some((EXAMPLES, 0)), ..query.clone() };
        let mut first_advice = None;
        ledger.findings(&examples, |it| {
            let key = key_and_label(&it);
            let fault = it.faults.iter().find(|fault| fault.code == group.code && fault.field == group.field);
            first_advice = first_advice.take().or_else(|| advice(fault?));
            let words = fault.map_or_else(|| problem_in_words(&it), fault_in_words);
            let nights = if it.kind.is_error() && it.nights > 1 {
                format!("{} nights running", it.nights)
            } else {
                String::new()
            };
            let facts: Vec<_> =
                [&it.locale, &it.position, &nights].into_iter().filter(|fact| !fact.is_empty()).cloned().collect();
            let facts = if facts.is_empty() { String::new() } else { format!(" ({})", facts.join("; ")) };
            Ok(writeln!(out, "  {}", one_line(&format!("{key}{facts}: {}", shorten(&words, 300))))?)
        })?;
        if group.count > EXAMPLES {
            writeln!(out, "  and {} more", grouped(group.count - EXAMPLES))?;
        }
        if let Some(advice) = first_advice {
            writeln!(out, "  For the job file: {}", one_line(&shorten(&advice, 300)))?;
        }
    }
    if groups.len() > MOST_GROUPS {
        writeln!(out, "\nand {}", counted((groups.len() - MOST_GROUPS) as u64, "more kind"))?;
    }
    Ok(total)
}
