use std::path::Path;

use bydawn_core::settings::Mistakes;
use bydawn_core::target::{
    Action, Batch, Change, Connection, Presence, Target, TargetSettings, Verdict, Write, WriteFacts,
};
use bydawn_core::{Error, Problem, Result};
use bydawn_testkit::replay::{Edit, context, row};
use serde_json::Value;

pub const CREATED: Verdict = Verdict::Landed { created: Some(true) };
pub const UPDATED: Verdict = Verdict::Landed { created: Some(false) };

/// A target with one write, or its mistakes as `path: message`.
pub fn load<S: TargetSettings>(
    settings: Value,
    write: &Write,
    own: Value,
    folder: &Path,
) -> Result<Box<dyn Target>, Vec<String>> {
    let (settings, mut mistakes): (S, _) = (serde_json::from_value(settings).unwrap(), Mistakes::default());
    let target = settings.load(vec![(write.clone(), serde_json::from_value(own).unwrap())], folder, &mut mistakes);
    target.ok_or_else(|| {
        mistakes.found().iter().map(|found| format!("{}: {}", found.path.join("."), found.message)).collect()
    })
}

/// Where the mistakes are.
pub fn places(loaded: Result<Box<dyn Target>, Vec<String>>) -> Vec<String> {
    loaded.err().unwrap().iter().map(|mistake| mistake.split_once(": ").unwrap().0.to_owned()).collect()
}

pub fn edit(key: &str, values: &[&str]) -> Edit {
    (key.into(), Action::Write, row(values))
}

/// Writes of one value to the keys `K0`, `K1`…
pub fn edits(count: usize) -> Vec<Edit> {
    (0..count).map(|n| edit(&format!("K{n}"), &[&format!("name {n}")])).collect()
}

/// The parts of a composite key are separated by `|`.
pub fn batch(edits: &[Edit], presence: Presence<'_>) -> Batch {
    let mut batch = Batch::default();
    for (item, (key, action, values)) in (0..).zip(edits) {
        let key = row(&key.split('|').collect::<Vec<_>>());
        batch.push(&Change { item, write: 0, action: *action, presence, key: key.row(), values: values.row() });
    }
    batch
}

pub fn connect(target: &dyn Target) -> Box<dyn Connection> {
    target.connect(&context()).unwrap()
}

/// One `stage` and one `commit`, with no retry.
pub fn try_once(target: &dyn Target, batch: &Batch) -> (Result<()>, Vec<Verdict>) {
    let cx = context();
    let mut verdicts = vec![Verdict::Open; batch.len()];
    let outcome = connect(target).stage(&cx, batch).and_then(|mut staged| staged.commit(&cx, &mut verdicts));
    (outcome, verdicts)
}

pub fn inspection_error(target: &dyn Target) -> Error {
    target.inspect(&context()).err().expect("an error")
}

pub fn problem(verdict: &Verdict) -> &Problem {
    match verdict {
        Verdict::Refused(problem) => problem,
        other => panic!("{other:?} is no refusal"),
    }
}

/// Each case is a column, a value that fits it and one that does not.
pub fn assert_fits(facts: &WriteFacts, cases: &[(&str, &str, &str)]) {
    for (column, good, bad) in cases {
        let (_, fit) = facts.fits.iter().find(|(name, _)| name == column).unwrap();
        assert_eq!(fit.objection(good), None, "{column}");
        assert!(fit.objection(bad).is_some(), "{column} should not take {bad}");
    }
}

#[track_caller]
pub fn assert_says(text: impl ToString, parts: &[&str]) {
    let text = text.to_string();
    assert!(parts.iter().all(|part| text.contains(part)), "{text}");
}
