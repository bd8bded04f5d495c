//! The tables that are downloaded, each as CSV or as a workbook.

use bydawn_engine::Export;
use bydawn_report::{Excerpts, change_columns, write_change, write_findings};
use bydawn_tables::{TableFormat, TableOptions, TableWriter};

use crate::context::RequestContext;
use crate::http::{HttpResult, download};
use crate::job::Job;
use crate::queue::Filter;

/// The address ends in the format's extension.
fn format_of(cx: &RequestContext) -> TableFormat {
    TableFormat::of_file(&cx.path).unwrap_or(TableFormat::Csv)
}

fn file_name(job: &Job, content: &str, format: TableFormat) -> String {
    format!("{}-{content}.{}", job.name(), format.extension())
}

pub fn errors(cx: &RequestContext, job: &Job) -> HttpResult {
    let format = format_of(cx);
    let filter = Filter::of(job, &cx.params)?;
    let ledger = job.state.ledger.clone();
    Ok(download(&file_name(job, filter.list.name, format), format.media_type(), move |out| {
        write_findings(format, &ledger, &filter.query(), filter.escalation_night, Excerpts::All, out)
    }))
}

pub fn changes(cx: &RequestContext, job: &Job) -> HttpResult {
    let format = format_of(cx);
    let run = job.run(cx.capture("run"))?;
    let intake = cx.console.intake(job)?;
    let state = job.state.clone();
    Ok(download(&file_name(job, &format!("changes-{}", run.id), format), format.media_type(), move |out| {
        let mut table = TableWriter::new(format, out, &change_columns(format), TableOptions::default())?;
        bydawn_engine::changes(&intake, &state, &run, |change| write_change(&mut table, &change))?;
        table.finish().map(drop)
    }))
}

pub fn delivered_rows(cx: &RequestContext, job: &Job) -> HttpResult {
    let format = format_of(cx);
    let intake = cx.console.intake(job)?;
    let state = job.state.clone();
    // A refusal can be shown only before the download has begun.
    Export::new(&intake, &state, None)?;
    Ok(download(&file_name(job, "rows", format), format.media_type(), move |out| {
        let export = Export::new(&intake, &state, None)?;
        let mut table = TableWriter::new(format, out, export.columns(), TableOptions::default())?;
        export.rows(|values| table.row(values.iter().copied()))?;
        table.finish().map(drop)
    }))
}
