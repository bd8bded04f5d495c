use std::io::Write;
use std::path::PathBuf;

use bydawn_core::{Error, OrFail, Result, shorten};
use bydawn_job::JobInfo;
use bydawn_ledger::{Finding, FindingKind, FindingQuery, Ledger};
use bydawn_report::{Excerpts, counted, group_title, grouped, one_line, write_findings_csv};
use bydawn_service::GlobalOptions;

use super::summary::no_runs_in_words;
use crate::terminal::stdout;

const EXAMPLES: u64 = 5;
const MOST_GROUPS: usize = 30;

/// Show the records that are waiting to be mended
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  bydawn errors products.toml
  bydawn errors products.toml --format csv > errors.csv
  bydawn errors products.toml --run 12 --held")]
pub struct ErrorsCommand {
    /// The job file
    job: PathBuf,
    /// Text groups them by type; CSV and JSON list every one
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
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Csv,
    Json,
}

impl ErrorsCommand {
    pub fn execute(self, global: &GlobalOptions) -> Result<u8> {
        let (job, state) = global.open_ledger(&self.job)?;
        let run = match self.run {
            Some(id) => Some(state.ledger.run(id)?.ok_or_else(|| Error::usage(format!("there is no run {id}")))?),
            None => state.latest_run()?,
        };
        let (kinds, noun, flag): (&[_], _, _) = match self {
            Self { held: true, .. } => (FindingKind::HELD, "held record", " --held"),
            Self { pending: true, .. } => (&[FindingKind::Pending], "pending record", " --pending"),
            Self { blocked: true, .. } => (&[FindingKind::Absent], "blocked deactivation", " --blocked"),
            Self { run: Some(_), .. } => (FindingKind::ERRORS, "error", ""),
            _ => (FindingKind::ERRORS, "open error", ""),
        };
        let has_run = run.is_some();
        let query = FindingQuery { run: self.run, ..FindingQuery::open(run.map_or(0, |run| run.destination), kinds) };
        let mut out = stdout();
        match if self.json { Format::Json } else { self.format } {
            Format::Csv => {
                write_findings_csv(&state.ledger, &query, job.alerts.escalation_night(), Excerpts::All, &mut out)?
            }
            Format::Json => write_json(&mut out, &state.ledger, &query, &job)?,
            // "0 open errors" would reassure someone who has only named the wrong --state.
            Format::Text if !has_run => writeln!(out, "{}", no_runs_in_words(&job, &state)?)?,
            Format::Text => {
                if write_groups(&mut out, &state.ledger, &query, &job, noun)? > 0 {
                    let run = self.run.map(|run| format!(" --run {run}")).unwrap_or_default();
                    let command = global.command_line(&format!("errors JOB{flag}{run} --format csv"), &job);
                    writeln!(out, "\nAll of them, with excerpts: {command}")?;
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
    }
    let mut separator = "";
    write!(out, "[")?;
    ledger.findings(query, |finding| {
        write!(out, "{}", std::mem::replace(&mut separator, ",\n"))?;
        let escalated = finding.is_escalated(job.alerts.escalation_night());
        serde_json::to_writer(&mut *out, &Entry { finding, escalated }).or_fail("printing")
    })?;
    Ok(writeln!(out, "]")?)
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
    let total = groups.iter().map(|group| group.count).sum();
    let in_run = query.run.map(|run| format!(" in run {run}")).unwrap_or_default();
    writeln!(out, "{} has {}{in_run}.", job.name, counted(total, noun))?;
    for group in groups.iter().take(MOST_GROUPS) {
        writeln!(out, "\n{} × {}", grouped(group.count), one_line(&group_title(group)))?;
        let group_of = Some((group.code.as_str(), group.field.as_str()));
        let examples =
            FindingQuery { kinds: &[group.kind], group: group_of, page: Some((EXAMPLES, 0)), ..query.clone() };
        ledger.findings(&examples, |it| {
            let key = if it.key.is_empty() { "(no key)" } else { &it.key };
            let nights = if it.kind.is_error() && it.nights > 1 {
                format!("{} nights running", it.nights)
            } else {
                String::new()
            };
            let facts: Vec<_> =
                [&it.locale, &it.position, &nights].into_iter().filter(|fact| !fact.is_empty()).cloned().collect();
            let facts = if facts.is_empty() { String::new() } else { format!(" ({})", facts.join("; ")) };
            Ok(writeln!(out, "  {}", one_line(&format!("{key}{facts}: {}", shorten(&it.message, 300))))?)
        })?;
        if group.count > EXAMPLES {
            writeln!(out, "  and {} more", grouped(group.count - EXAMPLES))?;
        }
    }
    if groups.len() > MOST_GROUPS {
        writeln!(out, "\nand {}", counted((groups.len() - MOST_GROUPS) as u64, "more kind"))?;
    }
    Ok(total)
}
