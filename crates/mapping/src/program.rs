//! A job's expressions: its computed fields in an order that works, its filter and its checks.

use bydawn_core::settings::{Mistakes, suggestion};
use bydawn_core::{Column, Problem};

use crate::expr::{Expression, Record, Scope, Type, compile};
use crate::settings::RuleSettings;

pub(crate) struct Program {
    /// The computed fields by column, each after the computed fields that it reads.
    pub computed: Vec<(usize, Expression)>,
    filter: Option<Expression>,
    /// Each check, with the problem that is reported when the check is false.
    checks: Vec<(Expression, Problem)>,
}

impl Program {
    /// `None` if the job has no expressions. `computed` pairs each computed column with its expression.
    pub fn load(
        computed: Vec<(usize, Expression)>,
        rules: &RuleSettings,
        scope: &mut Scope<'_>,
        mistakes: &mut Mistakes,
    ) -> Option<Self> {
        let columns = scope.columns;
        let computed = in_order(computed, columns, mistakes);
        let mut test = |source: &str, setting: &[&str], mistakes: &mut Mistakes| {
            mistakes.take(setting, compile(source, Type::BOOLEAN, setting, scope))
        };
        let filter = rules.filter.as_ref().and_then(|filter| test(filter, &["rules", "filter"], mistakes));
        let mut checks = Vec::new();
        for (place, check) in rules.check.iter().enumerate() {
            let place = place.to_string();
            let names = columns.iter().map(|column| column.name.as_str());
            if let Some(field) = check.field.as_ref().filter(|field| !names.clone().any(|name| name == *field)) {
                let message = format!("there is no field `{field}`{}", suggestion(field, names));
                mistakes.note(&["rules", "check", &place, "field"], message);
            }
            let problem = Problem { field: check.field.clone(), ..Problem::new("check", &check.message) };
            checks.extend(test(&check.that, &["rules", "check", &place, "that"], mistakes).map(|that| (that, problem)));
        }
        (!computed.is_empty() || filter.is_some() || !checks.is_empty()).then_some(Self { computed, filter, checks })
    }

    /// Gives each computed column the inputs that it needs, itself or through other columns, and returns the filter's.
    pub fn trace_inputs(&self, needed_by_column: &mut [Vec<usize>]) -> Vec<usize> {
        let needed_by = |expression: &Expression, needed_by_column: &[Vec<usize>]| {
            let through_columns = expression.columns.iter().flat_map(|&column| &needed_by_column[column]);
            let mut inputs: Vec<_> = expression.needed_inputs.iter().chain(through_columns).copied().collect();
            inputs.sort_unstable();
            inputs.dedup();
            inputs
        };
        for (column, expression) in &self.computed {
            needed_by_column[*column] = needed_by(expression, needed_by_column);
        }
        self.filter.as_ref().map(|filter| needed_by(filter, needed_by_column)).unwrap_or_default()
    }

    /// Adds the problems of the filter and the checks, and says whether the filter leaves the record out.
    pub fn judge(&self, record: Record<'_>, problems: &mut Vec<Problem>) -> bool {
        let holds = |test: &Expression| test.evaluate(record)?.boolean();
        match self.filter.as_ref().map_or(Ok(true), holds).map_err(|failure| failure.message()) {
            Ok(false) => return true,
            Ok(true) | Err(None) => {}
            Err(Some(why)) => problems.push(Problem::new("expression", format!("the filter failed: {why}"))),
        }
        for (check, problem) in &self.checks {
            match holds(check).map_err(|failure| failure.message()) {
                Ok(false) => problems.push(problem.clone()),
                Ok(true) | Err(None) => {}
                Err(Some(why)) => {
                    let message = format!("the check \"{}\" could not be made: {why}", problem.message);
                    problems.push(Problem { field: problem.field.clone(), ..Problem::new("expression", message) });
                }
            }
        }
        false
    }
}

fn in_order(
    mut waiting: Vec<(usize, Expression)>,
    columns: &[Column],
    mistakes: &mut Mistakes,
) -> Vec<(usize, Expression)> {
    // The place in `waiting` of a field that the one at `place` reads.
    let awaited = |waiting: &[(usize, Expression)], place: usize| {
        waiting.iter().position(|(column, _)| waiting[place].1.columns.contains(column))
    };
    let mut ordered = Vec::new();
    while !waiting.is_empty() {
        let mut trail = vec![0];
        let mut last = 0;
        while let Some(next) = awaited(&waiting, last) {
            if let Some(start) = trail.iter().position(|&place| place == next) {
                let names: Vec<_> =
                    trail[start..].iter().map(|&place| columns[waiting[place].0].name.as_str()).collect();
                let first = names[0];
                let circle = names.join(" → ");
                let message =
                    format!("it reads itself ({circle} → {first}); the source's own value is `source.{first}`");
                mistakes.note(&["fields", first, "expr"], message);
                break;
            }
            trail.push(next);
            last = next;
        }
        ordered.push(waiting.remove(last));
    }
    ordered
}
