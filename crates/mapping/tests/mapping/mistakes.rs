use crate::job::{Job, assert_mistake};

#[test]
fn a_setting_that_cannot_work_is_named() {
    for (settings, key, words) in [
        ("thousands = ','", "thousands", "needs `type"),
        ("type = 'decimal', thousands = ',', decimal_mark = ','", "decimal_mark", "also the thousands"),
        ("type = 'decimal', min = 0.1", "min", "in quotes"),
        ("type = 'decimal', min = 2, max = 1", "max", "no value"),
        ("type = 'decimal', round = 'up'", "round", "`scale`"),
        ("type = 'integer', default = 'many'", "default", "a whole number"),
        ("type = 'integer', on_empty = 'empty'", "on_empty", "only a text"),
        ("type = 'date', formats = ['iso', 'dd/mm/yyyy']", "formats.1", "`mm` is minutes"),
        ("type = 'date', formats = ['YYYY-MM-dd']", "formats.0", "`yyyy`"),
        ("type = 'date', formats = ['dd/MM/yy']", "formats.0", "never guessed"),
        ("type = 'date', formats = ['epoch_second']", "formats.0", "did you mean `epoch_seconds`"),
        ("type = 'datetime', formats = ['yyyyMMdd hh:mm']", "formats.0", "AM or PM"),
        ("type = 'datetime', timezone = 'Berlin'", "timezone", "unknown time zone"),
        ("type = 'boolean', true_values = ['x'], false_values = ['X']", "false_values", "also one of"),
        ("pattern = 'a)(b'", "pattern", "unopened"),
        ("one_of = ['EA'], default = 'ST'", "default", "not one of"),
        ("one_of = ['EA'], map = { ST = 'PC' }", "map.ST", "not one of"),
        ("on_null = 'default'", "on_null", "no `default`"),
        ("required = true, on_invalid = 'null'", "on_invalid", "always has a value"),
        ("from = 'a', value = 'b'", "from", "no effect"),
    ] {
        assert_mistake(&Job::mistakes(&format!("x = {{ {settings} }}")), &format!("fields.x.{key}"), words);
    }
}

#[test]
fn a_key_can_never_be_without_a_value() {
    let settings = "on_missing = 'keep', on_null = 'null', on_empty = 'empty', on_invalid = 'null', required = false";
    let mistakes = Job::mistakes(&format!("id = {{ {settings} }}"));
    assert_eq!(mistakes.iter().filter(|mistake| mistake.contains("a key field always has a value")).count(), 5);
}

#[test]
fn the_default_locale_must_be_allowed() {
    assert_mistake(&Job::mistakes("locale = { one_of = ['fr-CA'] }"), "fields.locale.one_of", "`en-US`");
}
