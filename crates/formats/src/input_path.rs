//! What every format needs to know of an input's path.

use bydawn_core::format::Input;

/// How many `../` a path begins with, and the rest of it.
pub(crate) fn split_ups(path: &str) -> (usize, &str) {
    let mut ups = 0;
    let mut rest = path;
    while let Some(after) = rest.trim_start().strip_prefix("..").filter(|it| it.is_empty() || it.starts_with('/')) {
        ups += 1;
        rest = after.strip_prefix('/').filter(|it| !it.is_empty()).unwrap_or(".");
    }
    (ups, rest)
}

/// The keys that lead to the path in the job file, for noting a mistake.
pub(crate) fn setting_of(input: &Input) -> Vec<&str> {
    input.setting.iter().map(String::as_str).collect()
}

#[cfg(test)]
mod tests {
    use super::split_ups;

    #[test]
    fn only_leading_double_dots_lead_up() {
        let found = ["a", "../a/b", "../../@x", "..", "../", "..a", "a/../b"].map(split_ups);
        assert_eq!(found, [(0, "a"), (1, "a/b"), (2, "@x"), (1, "."), (1, "."), (0, "..a"), (0, "a/../b")]);
    }
}
