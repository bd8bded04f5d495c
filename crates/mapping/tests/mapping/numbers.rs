use bydawn_core::format::Raw;

use crate::job::{Job, assert_mistake};

#[test]
fn decimals_keep_every_digit() {
    let long = "123456789012345678901234567890123456789.000000000000000000001";
    let job = Job::field("type = 'decimal'");
    job.reads(&[(long, long), ("+007.50", "7.50"), ("-.5", "-0.5"), ("-0.00", "0.00"), ("−3", "-3")]);
    job.reads(&["1_000", "1e3", "-", ".", "1.2.3", "NaN", "--1", "5-", "١٢"].map(|text| (text, "!not_decimal")));
}

#[test]
fn grouping_is_checked() {
    let job = Job::field("type = 'decimal', thousands = ','");
    job.reads(&[("1,234.50", "1234.50"), ("-12,345,678", "-12345678"), ("1234.5", "1234.5")]);
    let bad = ["1.234,50", "12,34", "0,123", "1234,567", ",123", "1,234,", "1,2345", "1.234,567"];
    job.reads(&bad.map(|text| (text, "!not_decimal")));
    Job::field("type = 'decimal', thousands = '.'").reads(&[("1.234,5", "1234.5"), ("1.5", "!not_decimal")]);
    Job::field("type = 'decimal', thousands = ' ', decimal_mark = ','").reads(&[("1\u{a0}234 567,5", "1234567.5")]);
    Job::field("type = 'integer', thousands = \"'\"").reads(&[("1'234’567", "1234567")]);
}

#[test]
fn a_number_of_the_format_ignores_separators_and_expands_exactly() {
    let job = Job::field("type = 'decimal', thousands = '.', decimal_mark = ','");
    for (number, expected) in [
        ("1.234", "1.234"),
        ("-2e3", "-2000"),
        ("1.50E+1", "15.0"),
        ("12.5e-4", "0.00125"),
        ("-0e5", "0"),
        ("1e5000", "!not_decimal"),
        ("1e-99999999999", "!not_decimal"),
    ] {
        assert_eq!(job.read(Raw::Number(number)), expected);
    }
    assert_eq!(Job::field("").read(Raw::Number("1.10")), "1.10");
}

#[test]
fn integers_are_whole_and_fit_64_bits() {
    Job::field("type = 'integer'").reads(&[
        ("0042", "42"),
        ("20.0", "20"),
        ("2.5", "!not_integer"),
        ("1.000", "!ambiguous"),
        ("-9223372036854775808", "-9223372036854775808"),
        ("9223372036854775808", "!not_integer"),
    ]);
    Job::field("type = 'integer', decimal_mark = '.', trailing_minus = true").reads(&[("10.000-", "-10")]);
}

#[test]
fn a_refusal_names_the_setting_that_mends_it() {
    let job = Job::field("type = 'decimal'");
    job.advises("12,5", r#"12.5 with `decimal_mark = ","`"#);
    job.advises("1,234", r#"1234 with `thousands = ","`, or 1.234 with `decimal_mark = ","`"#);
    job.advises("302.35-", "-302.35 with `trailing_minus = true`");
    job.advises("1.23457E+11", "spreadsheets round");
    job.advises("１２．５", "the digits 0 to 9");
    job.advises("N/A", "`null_values`");
}

#[test]
fn nothing_is_rounded_unless_the_field_says_how() {
    Job::field("type = 'decimal', scale = 2").reads(&[("1.005", "!scale"), ("1.500", "1.50"), ("1.5", "1.5")]);
    for (mode, expected) in [
        ("half_up", ["2.13", "-10.00", "0.00"]),
        ("half_even", ["2.12", "-10.00", "0.00"]),
        ("down", ["2.12", "-9.99", "0.00"]),
        ("up", ["2.13", "-10.00", "-0.01"]),
    ] {
        let job = Job::field(&format!("type = 'decimal', scale = 2, round = '{mode}'"));
        assert_eq!(["2.125", "-9.995", "-0.001"].map(|text| job.read(Raw::Text(text))), expected, "{mode}");
    }
}

#[test]
fn ranges_are_exact_and_inclusive() {
    let job = Job::field("type = 'decimal', min = '-0.1', max = 100");
    job.reads(&[("-0.10", "-0.10"), ("9.9", "9.9"), ("100.00", "100.00")]);
    job.reads(&["-0.10000000000000000001", "100.00000000000000000001", "-20"].map(|text| (text, "!range")));
}

#[test]
fn a_decimal_key_loses_trailing_zeros() {
    Job::new("id = { type = 'decimal' }").reads(&[("10.50", "10.5"), ("100.0", "100"), ("100", "100")]);
}

#[test]
fn decimals_come_back_from_every_spelling() {
    let mut random = fastrand::Rng::with_seed(1);
    for (thousands, mark) in [(",", "."), (".", ","), (" ", ","), ("'", ".")] {
        let job = Job::field(&format!("type = 'decimal', thousands = {thousands:?}, decimal_mark = {mark:?}"));
        for _ in 0..2000 {
            let whole = ((random.u128(..) >> random.u32(1..128)) + 1).to_string();
            let (sign, fraction) = (["", "-"][random.usize(..2)], format!("{:04}", random.u16(..10_000)));
            let groups: Vec<_> = whole.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
            let value = format!("{sign}{whole}.{fraction}");
            assert_eq!(job.read(Raw::Text(&format!("{sign}{}{mark}{fraction}", groups.join(thousands)))), value);
            assert_eq!(job.read(Raw::Number(&format!("{sign}{whole}{fraction}e-4"))), value);
        }
    }
}

#[test]
fn an_exponent_is_written_out_exactly_where_it_is_allowed() {
    Job::field("type = 'decimal', exponent = true").reads(&[
        ("7.5E-5", "0.000075"),
        ("-1.2345e+03", "-1234.5"),
        ("12.50", "12.50"),
        ("1E", "!not_decimal"),
        ("E5", "!not_decimal"),
        ("1E2000", "!not_decimal"),
    ]);
    Job::field("type = 'integer', exponent = true, decimal_mark = ','").reads(&[("6,0E7", "60000000")]);
    Job::field("type = 'decimal'").advises("6.0E7", "it would be 60000000 with `exponent = true`");
}

#[test]
fn amounts_have_only_the_declared_signs() {
    Job::field("type = 'decimal', thousands = ',', currency = ['$', 'US$', 'USD'], parentheses = true").reads(&[
        ("$1,200.50", "1200.50"),
        ("-$250.00", "-250.00"),
        ("US$ -2", "-2"),
        ("-15.00\u{a0}USD", "-15.00"),
        ("($45.00)", "-45.00"),
        ("$ (45)", "-45"),
        ("(0.00)", "0.00"),
        ("7", "7"),
    ]);
    let job = Job::field("type = 'decimal', currency = ['$'], parentheses = true");
    for text in ["€5", "$5$", "(45", "(-45)", "-$-5", "-$(5)", "((5))", "$", "5%"] {
        job.reads(&[(text, "!not_decimal")]);
    }
    job.advises("€5", r#"5 with `currency = ["€"]`"#);
    assert_mistake(&Job::mistakes("x = { type = 'decimal', currency = [''] }"), "fields.x.currency", "signs");
}

#[test]
fn a_percentage_needs_its_sign() {
    let job = Job::field("type = 'decimal', percent = true");
    job.reads(&[("15%", "0.15"), ("-0.5 %", "-0.005"), ("0", "0"), ("15", "!ambiguous")]);
    assert_eq!(job.read(Raw::Number("0.15")), "0.15");
}

#[test]
fn indian_digit_groups_are_named() {
    Job::field("type = 'decimal', thousands = ','").advises("12,34,567.50", "Indian digit groups");
}

#[test]
fn a_code_is_its_number_to_a_numeric_field_and_as_shown_to_a_text() {
    let code = Raw::Code(bydawn_core::format::Code("42 P 00042"));
    assert_eq!([Job::field("type = 'integer'").read(code), Job::field("").read(code)], ["42", "P 00042"]);
}
