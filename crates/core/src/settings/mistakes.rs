/// Something wrong in a job file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mistake {
    /// The keys and array indexes that lead to it. It is shown at the deepest of them that the file has.
    pub path: Vec<String>,
    pub message: String,
}

/// Collects all of a job file's mistakes, so that one pass reports them.
#[derive(Debug, Default)]
pub struct Mistakes {
    scope: Vec<String>,
    found: Vec<Mistake>,
}

impl Mistakes {
    /// Notes a mistake at `path`, which is relative to the current scope.
    pub fn note(&mut self, path: &[&str], message: impl Into<String>) {
        let path = self.scope.iter().cloned().chain(path.iter().map(ToString::to_string)).collect();
        self.found.push(Mistake { path, message: message.into() });
    }

    /// Notes the error, if it is one.
    pub fn take<T>(&mut self, path: &[&str], outcome: Result<T, impl ToString>) -> Option<T> {
        outcome.map_err(|error| self.note(path, error.to_string())).ok()
    }

    /// Runs `check` with paths relative to `path`.
    pub fn within<T>(&mut self, path: &[&str], check: impl FnOnce(&mut Self) -> T) -> T {
        let depth = self.scope.len();
        self.scope.extend(path.iter().map(ToString::to_string));
        let outcome = check(self);
        self.scope.truncate(depth);
        outcome
    }

    pub fn found(&self) -> &[Mistake] {
        &self.found
    }
}

/// `; did you mean `x`?` for the known name that `name` is likely a misspelling of, or else nothing.
pub fn suggestion<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let name = name.to_lowercase();
    known
        .into_iter()
        .map(|candidate| (strsim::damerau_levenshtein(&name, &candidate.to_lowercase()), candidate))
        .filter(|&(distance, candidate)| {
            distance <= name.len().max(candidate.len()).div_ceil(3) || (name.len() > 2 && candidate.starts_with(&name))
        })
        .min_by_key(|&(distance, _)| distance)
        .map_or_else(String::new, |(_, candidate)| format!("; did you mean `{candidate}`?"))
}
