use std::io::Write;
use std::path::PathBuf;

use bydawn_core::Result;
use bydawn_engine::{ItemHistory, RunHistory};
use bydawn_job::JobFile;
use bydawn_ledger::FindingKind;
use bydawn_report::{correction_in_words, counted, one_line, problem_in_words};
use bydawn_service::GlobalOptions;

use crate::terminal::{field_change, print_json, quoted, stdout};

/// Tell one item's story: what was delivered, where it came from, and what each night changed
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  bydawn explain products.toml 100042\n  bydawn explain prices.toml 'DE01|100042' --json"
)]
pub struct ExplainCommand {
    /// The job file
    job: PathBuf,
    /// The item's key. Join a composite key's values with |
    #[arg(allow_hyphen_values = true)]
    key: String,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

impl ExplainCommand {
    pub fn execute(self, global: &GlobalOptions) -> Result<u8> {
        let (info, intake) = global.load(&self.job, JobFile::intake)?;
        let history = bydawn_engine::explain(&intake, &global.read_state(&info)?, &self.key)?;
        let key: Vec<_> = intake.item.key.iter().map(|&field| intake.mapper.columns()[field].name.as_str()).collect();
        if self.json { print_json(&history) } else { print(&history, &key.join("|")) }.map(|()| 0)
    }
}

fn is_quiet(run: &RunHistory) -> bool {
    run.writes.is_empty() && run.findings.is_empty() && !run.undone
}

fn print(history: &ItemHistory, key_fields: &str) -> Result<()> {
    let mut out = stdout();
    if history.is_empty() {
        writeln!(
            out,
            "Nothing is known of {}. The key is {key_fields}, spelt as the target has it.",
            quoted(Some(&history.key))
        )?;
        return Ok(out.flush()?);
    }
    if history.forgotten {
        writeln!(out, "{} is forgotten: its values were erased, and runs skip it.\n", one_line(&history.key))?;
    }
    for correction in &history.corrections {
        writeln!(out, "Correction of {}\n", one_line(&correction_in_words(correction)))?;
    }
    for row in &history.rows {
        let since = if row.deactivated { ", and deactivated since" } else { "" };
        writeln!(out, "{} {}, as run {} delivered it{since}:", row.to, one_line(&row.key), row.run)?;
        row.values.iter().try_for_each(|(field, value)| writeln!(out, "  {field}: {}", quoted(value.as_str())))?;
        writeln!(out)?;
    }
    for record in &history.records {
        let place = if record.position.starts_with(&record.part) {
            record.position.clone()
        } else {
            format!("{}, {}", record.part, record.position)
        };
        writeln!(out, "In the feed of run {} (night of {}), at {}:", record.run, record.as_of, one_line(&place))?;
        record.text.lines().try_for_each(|line| writeln!(out, "  {}", one_line(line)))?;
        if record.corrected {
            writeln!(out, "A correction stands in for a value of this record.")?;
        }
        record.skipped.iter().try_for_each(|why| writeln!(out, "Skipped: {why}."))?;
        writeln!(out)?;
    }
    writeln!(out, "Night by night:")?;
    for runs in history.runs.chunk_by(|a, b| is_quiet(a) && is_quiet(b)) {
        let run = &runs[0];
        let oldest = &runs[runs.len() - 1];
        if runs.len() > 1 {
            let from = if oldest.as_of == run.as_of { String::new() } else { format!("{} to ", oldest.as_of) };
            writeln!(out, "  {from}{}, {}: nothing sent", run.as_of, counted(runs.len() as u64, "run"))?;
            continue;
        }
        let when = format!("  {}, run {}", run.as_of, run.run);
        if run.undone || is_quiet(run) {
            writeln!(out, "{when}: {}", if run.undone { "undone" } else { "nothing sent" })?;
        }
        for write in &run.writes {
            writeln!(out, "{when}: {} in {} {}", write.outcome.replace('_', " "), write.to, one_line(&write.key))?;
            for field in write.fields.iter().filter(|_| write.outcome != "created") {
                writeln!(out, "      {}", field_change(field))?;
            }
        }
        for it in &run.findings {
            let kind = if it.kind == FindingKind::Absent { "deactivation blocked" } else { it.kind.name() };
            let parts = [kind, &it.label, &it.locale, &it.position].into_iter().filter(|part| !part.is_empty());
            writeln!(
                out,
                "{when}: {}",
                one_line(&format!("{}: {}", parts.collect::<Vec<_>>().join(", "), problem_in_words(it)))
            )?;
            if let Some(dismissal) = &it.dismissal {
                writeln!(out, "      dismissed by {}", one_line(&format!("{}: {}", dismissal.by, dismissal.reason)))?;
            }
        }
    }
    Ok(out.flush()?)
}
