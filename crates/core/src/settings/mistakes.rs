/// Something wrong in a job file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mistake {
    /// The keys and array indexes that lead to the mistake. It is reported at the deepest key that the file has.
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

    /// Returns the value of an `Ok`. An `Err` is noted as a mistake at `path`.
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

/// `; did you mean `x`?` for the [`nearest`] known name, or else nothing.
pub fn suggestion<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    nearest(name, known).map_or_else(String::new, |candidate| format!("; did you mean `{candidate}`?"))
}

/// The known name that `name` is likely a misspelling of.
pub fn nearest<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let name = name.to_lowercase();
    let length = name.chars().count();
    let if_close = |candidate: &'a str| {
        let candidates_length = candidate.chars().count();
        let most = length.max(candidates_length).div_ceil(3);
        let is_start = length > 2 && candidate.starts_with(&name);
        // The lengths are compared first, since an unclosed quote can make a name of the rest of the file.
        let may_be_close = is_start || length.abs_diff(candidates_length) <= most;
        let distance = may_be_close.then(|| strsim::damerau_levenshtein(&name, &candidate.to_lowercase()))?;
        (is_start || distance <= most).then_some((distance, candidate))
    };
    let closest = known.into_iter().filter_map(if_close).min_by_key(|&(distance, _)| distance);
    closest.map(|(_, candidate)| candidate)
}

#[cfg(test)]
mod tests {
    use super::suggestion;

    #[test]
    fn only_a_close_name_is_suggested() {
        let known = ["key", "locale", "effective_from"];
        assert_eq!(suggestion("Lcoale", known), "; did you mean `locale`?");
        assert_eq!(suggestion("eff", known), "; did you mean `effective_from`?");
        assert_eq!(suggestion("品番号", known), "");
    }
}
