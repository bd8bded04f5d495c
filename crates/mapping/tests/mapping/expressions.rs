use bydawn_core::format::Raw;

use crate::job::{Job, assert_mistake, outcome};

const FIELDS: &str = "price = { type = 'decimal' }\nname = {}\nnothing = {}\ndue = { type = 'date' }\n\
                      at = { type = 'datetime' }\n'Account.Id' = { value = 'A1' }";

fn file(expression: &str) -> String {
    format!("{FIELDS}\nx = {{ expr = '''{expression} ''', on_empty = 'empty' }}")
}

#[track_caller]
fn gives(cases: &[(&str, &str)]) {
    let values = [("price", "19.90"), ("name", " Größe écrou "), ("due", "2026-01-31"), ("at", "2026-03-01T23:30Z")];
    for (expression, expected) in cases {
        let mapped = Job::new(&file(expression)).map(&values.map(|(path, text)| (path, Raw::Text(text))));
        assert_eq!(outcome(&mapped), *expected, "{expression}: {:?}", mapped.problems);
    }
}

#[test]
fn arithmetic_is_exact() {
    gives(&[
        ("0.1 + 0.2 == 0.3", "true"),
        ("3 * price", "59.70"),
        ("3 == decimal('3.00') && 3.0 == 3u", "true"),
        ("1.000000000000000000001 - 1", "0.000000000000000000001"),
        ("-1.5e-3 + -price", "-19.9015"),
        ("7 / 2", "3.5"),
        ("price / 3 * 3 == price", "true"),
        ("-7.5 % 2", "-1.5"),
        ("round(price / 3, 2)", "6.63"),
        ("round(2.5) + round(2.5, 0, 'half_even')", "5"),
        ("[floor(-price), ceil(price), abs(-2), max(price, 3)].map(n, string(n)).join(' ')", "-20 20 2 19.90"),
        ("decimal('1.234,5', '.') + int('2')", "1236.5"),
    ]);
}

#[test]
fn a_number_is_never_rounded_or_cut_unasked() {
    let overflow = "-18446744073709551616.0 * 9223372036854775808.0";
    gives(&["price / 3", "int(price)", "price / 0", "1e30 * 1e30", overflow].map(|text| (text, "!expression")));
    let job = Job::field("type = 'decimal', expr = 'decimal(source.a) / 3', scale = 2, round = 'up'");
    job.reads(&[("1", "0.34")]);
}

#[test]
fn text_functions_know_unicode() {
    gives(&[
        ("name.upper() + lower('É')", "GRÖSSE ÉCROUé"),
        ("size(name)", "11"),
        ("name.substring(name.indexOf('é'), 99)", "écrou"),
        ("size(source.name) - size(source['name'].trim())", "2"),
        ("name.split(' ')[0].padStart(7, '·').replace('ß', 'ss')", "··Grösse"),
        (r"name.matches(r'^\w+ é') && name.contains('ß') && name.startsWith('G') && !name.endsWith('x')", "true"),
        (r"name.extract(r' (\w+)') + name.replaceMatches(r'(\w)\w+', '$1.')", "écrouG. é."),
        ("name.split('').filter(c, c in ['ö', 'é']).join()", "öé"),
        ("[1, 2].exists(a, [2, 3].all(b, a <= b)) && [1, 2].exists_one(a, a > 1)", "true"),
        ("[nothing, '1.5', fields['Account.Id']].filter(s, s != null).join('-')", "1.5-A1"),
    ]);
}

#[test]
fn dates_follow_the_calendar_and_the_jobs_zone() {
    gives(&[
        ("due.addMonths(1)", "2026-02-28"),
        ("daysBetween(due, night.addDays(-10))", "334"),
        ("due < date('01.02.2026', 'dd.MM.yyyy') && year(night) == 2027", "true"),
        ("date(at)", "2026-03-02"),
        ("datetime(due)", "2026-01-30T23:00:00Z"),
        ("at.format('EEE d MMMM yy, h:mm a XXX')", "Mon 2 March 26, 12:30 AM +01:00"),
        ("due.addDays(9999999999)", "!expression"),
    ]);
}

#[test]
fn try_takes_the_first_choice_that_works() {
    let job = Job::field(r#"type = 'date', expr = "try(date(source.d), date(source.d, 'dd/MM/yyyy'), null)""#);
    job.reads(&[("2026-03-01", "2026-03-01"), ("01/03/2026", "2026-03-01"), ("soon", "<null>")]);
    gives(&[("try(1 / 0, price / 0)", "!expression"), ("coalesce(nothing.upper(), name)", "Größe écrou")]);
}

#[test]
fn missing_null_and_empty_are_told_apart() {
    let job = Job::field(r#"expr = "!has(source.n) ? 'missing' : source.n == null ? 'null' : isEmpty(source.n)""#);
    let states = [Raw::Missing, Raw::Null, Raw::Text(""), Raw::Number("0")].map(|value| job.read(value));
    assert_eq!(states, ["missing", "null", "true", "false"]);
}

#[test]
fn a_source_path_is_needed_unless_its_presence_is_tested() {
    let job = Job::field(r#"expr = "'a/b' in source ? source['a/b'] : source.c""#);
    let inputs: Vec<_> = job.0.inputs().iter().map(|input| (input.path.as_str(), input.optional)).collect();
    assert_eq!((inputs, job.0.needed_inputs(0)), (vec![("a/b", true), ("c", false)], &[1][..]));
}

#[test]
fn no_comparison_of_mixed_types_is_silently_false() {
    let mixed =
        ["source.price > 0", "19.90 == source.price", "source.price != 1", "source.price in [1]", "nothing < 'a'"];
    gives(&mixed.map(|text| (text, "!expression")));
    gives(&[("nothing == 'a'", "false"), ("nothing < 'a' && false", "false"), ("nothing + 'a'", "!expression")]);
}

#[test]
fn what_can_never_work_is_a_mistake() {
    for (expression, words) in [
        ("prise * 2", "did you mean `price`"),
        ("name.uper()", "did you mean `upper`"),
        ("1.50 +* 2", "at character 7"),
        ("name == 3", "cannot compare a text and a number"),
        ("price in ['a']", "cannot compare"),
        ("due > '2026-01-01'", "`date()`"),
        ("due + 1", "`addDays`"),
        ("due == date('2026-02-30')", "does not exist"),
        ("upper(price)", "expected a text"),
        ("upper()", "wrong number"),
        ("name.matches('(')", "unclosed group"),
        ("name.matches(nothing)", "written out"),
        ("source.a.b", "source['…']"),
        ("name.split(',')", "found a list"),
        ("x + 'a'", "x → x"),
    ] {
        assert_mistake(&Job::mistakes(&file(expression)), "fields.x.expr", words);
    }
    let circle = Job::mistakes("a = { expr = 'b' }\nb = { expr = 'c' }\nc = { expr = 'b' }");
    assert_mistake(&circle, "fields.b.expr", "b → c → b");
    assert_mistake(&Job::mistakes("x = { type = 'integer', expr = 'night' }"), "fields.x.expr", "found a date");
}

#[test]
fn deep_nesting_is_refused() {
    for (before, after) in
        [("(", ")"), ("[", "]"), ("abs(", ")"), ("1+", ""), ("", ".abs()"), ("true?1:", ""), ("-(", ")")]
    {
        for (depth, words) in [(70, "nests more than 64"), (240, "nests more than 64"), (100_000, "more than 2000")] {
            let expression = format!("{}price{}", before.repeat(depth), after.repeat(depth));
            let mistakes = Job::mistakes(&file(&expression));
            // Brackets around one value nest nothing, and may be accepted.
            if before != "(" || !mistakes.is_empty() {
                assert_mistake(&mistakes, "fields.x.expr", words);
            }
        }
    }
    assert_mistake(&Job::mistakes(&file(&format!("{}1", "1+".repeat(990)))), "fields.x.expr", "nests");
    gives(&[(&format!("{}price{}", "abs(".repeat(60), ")".repeat(60)), "19.90")]);
}

#[test]
fn runaway_work_costs_one_record() {
    let long = "x".repeat(5000);
    for expression in [
        "source.a.replace('x', source.a)",
        "source.a.split('').all(a, source.a.split('').all(b, true))",
        "try(source.a.padStart(size(source.a) * size(source.a), 'x'), '')",
    ] {
        let job = Job::field(&format!("expr = \"{expression}\""));
        job.advises(&long, "limit of 8MB");
        assert!(!job.read(Raw::Text("xx")).starts_with('!'));
    }
}
