use std::io::Write;
use std::path::{Path, PathBuf};

use bydawn_core::settings::redact;
use bydawn_core::{Context, Error, ErrorKind, Result};
use bydawn_job::run_examples;
use bydawn_report::{counted, one_line};
use bydawn_service::{GlobalOptions, find_jobs};
use jiff::civil::Date;

use super::job_order::{in_order, only_file, worst};
use super::night::date;
use crate::terminal::{exit_code, stdout};

/// Check a job file, its examples and its connections, and change nothing
#[derive(clap::Args)]
#[command(after_help = "\
Example records are read from JOB.examples.toml, beside the job file.

Examples:
  bydawn check products.toml
  bydawn check jobs
  bydawn check products.toml --offline")]
pub struct CheckCommand {
    /// The job file; or several, or a folder of them
    #[arg(required = true, value_name = "JOB")]
    jobs: Vec<PathBuf>,
    /// The night whose feed is looked for, as 2027-01-10 [default: today in the job's time zone]
    #[arg(long, value_name = "DATE", value_parser = date)]
    as_of: Option<Date>,
    /// Reach neither source nor target, and need none of their secrets
    #[arg(long)]
    offline: bool,
}

/// Prints one check's outcome at once, and returns whether it passed.
fn print_check(subject: &str, outcome: Result<String>) -> Result<bool> {
    let mark = if outcome.is_ok() { "ok" } else { "FAILED" };
    let words = redact(&outcome.as_ref().map_or_else(Error::to_string, String::clone));
    let mut out = stdout();
    writeln!(out, "{mark:7}{subject}: {}", words.lines().map(one_line).collect::<Vec<_>>().join("\n"))?;
    out.flush()?;
    Ok(outcome.is_ok())
}

fn print_warnings(warnings: &[String]) -> Result<()> {
    let mut out = stdout();
    for warning in warnings {
        writeln!(out, "{:7}{}", "note", one_line(warning))?;
    }
    Ok(out.flush()?)
}

impl CheckCommand {
    pub fn execute(self, global: &GlobalOptions) -> Result<u8> {
        if let Some(path) = only_file(&self.jobs) {
            return self.check(global, path);
        }
        let mut codes = Vec::new();
        for job in in_order(find_jobs(global, &self.jobs)?)? {
            writeln!(stdout(), "{}", one_line(&job.path.display().to_string()))?;
            codes.push(match self.check(global, &job.path) {
                Ok(code) => code,
                Err(error) => print_check("job file", Err(error.clone())).map(|_| exit_code(&error))?,
            });
            writeln!(stdout())?;
        }
        let all = counted(codes.len() as u64, "job");
        match codes.iter().filter(|code| **code != 0).count() {
            0 => writeln!(stdout(), "All {all} passed.")?,
            failed => writeln!(stdout(), "{failed} of {all} failed.")?,
        }
        Ok(worst(codes))
    }

    fn check(&self, global: &GlobalOptions, path: &Path) -> Result<u8> {
        let (info, (intake, source, job, warnings)) = global.load(path, |file| {
            let source = (!self.offline || file.is_filled("source")).then(|| file.source()).flatten();
            let job = (!self.offline || file.is_filled("target")).then(|| file.job()).flatten();
            if !self.offline || file.is_filled("notify") {
                file.notifier();
            }
            Some((file.intake()?, source, job, file.warnings()))
        })?;
        let mut words = counted(intake.mapper.columns().len() as u64, "field");
        for (section, _) in [("source", source.is_none()), ("target", job.is_none())].iter().filter(|it| it.1) {
            words += &format!("; of [{section}] only the keys were checked, since its variables are not set");
        }
        print_check("job file", Ok(words))?;
        print_warnings(&warnings)?;
        let night = self.as_of.unwrap_or_else(|| info.today());
        let examples = path.with_extension("examples.toml");
        let examples_hold = !examples.exists() || {
            let passed = run_examples(&examples, &*intake.mapper, night);
            print_check("examples", passed.map(|count| format!("{count} as expected")))?
        };
        let mut reached = true;
        if let Some((mut source, job)) = source.zip(job.as_ref()).filter(|_| !self.offline) {
            let cx = Context { night, ..info.context() };
            reached &= print_check(&format!("source {}", source.describe()), source.check(&cx))?;
            let inspected = job.target.inspect(&cx).map(|_| "no write conflicts with it".to_owned());
            let is_inspected = inspected.is_ok();
            reached &= print_check(&format!("target {}", job.target.identity()), inspected)?;
            print_warnings(&job.target.warnings())?;
            for (to, target) in job.log.targets().filter(|_| is_inspected) {
                reached &= print_check(&format!("log {to}"), target.inspect(&cx).map(|_| "can take its rows".into()))?;
                print_warnings(&target.warnings())?;
            }
            if let Some(parts) = global.store()?.check(&info.name).transpose() {
                let subject = format!("state {}", global.store()?.name(&info.folder));
                reached &= print_check(&subject, parts.map(|parts| format!("with the parts in {parts}")))?;
            }
        }
        let may_open_state = reached && !(self.offline && global.store().is_ok_and(|store| store.is_shared()));
        let mut name_holds = true;
        if may_open_state && let Err(error) = global.check_name(&info, job.as_ref()) {
            name_holds = error.kind() != ErrorKind::Usage;
            reached = print_check(&format!("state {}", global.store()?.name(&info.folder)), Err(error))?;
        }
        Ok(if examples_hold && name_holds { u8::from(!reached) } else { 2 })
    }
}
