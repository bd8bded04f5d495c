use bydawn_core::format::Raw;
use bydawn_mapping::{Guess, Proposal};

use crate::job::Job;

/// The proposal for each value so many times, and its settings, after checking that they do what it says.
#[track_caller]
fn propose(sample: &[(Raw<'_>, u64)]) -> (String, Proposal) {
    let mut guess = Guess::default();
    sample.iter().for_each(|&(value, times)| (0..times).for_each(|_| guess.see(value)));
    let proposal = guess.proposal();
    let settings = proposal.settings.iter().map(|(key, value)| format!(", {key} = {value}"));
    let settings = format!("{}{}", proposal.kind.name(), settings.collect::<String>()).replace('"', "'");
    let job = Job::field(&format!("type = '{}'{}", proposal.kind.name(), &settings[proposal.kind.name().len()..]));
    let refused = sample.iter().filter(|(value, _)| job.read(*value).starts_with('!')).map(|(_, times)| times);
    assert_eq!(refused.sum::<u64>(), proposal.invalid, "{settings}");
    (settings, proposal)
}

#[track_caller]
fn of_texts(texts: &[&str]) -> (String, Proposal) {
    propose(&texts.iter().map(|text| (Raw::Text(text), 1)).collect::<Vec<_>>())
}

#[test]
fn types_and_spellings_are_found() {
    for (texts, expected) in [
        (&["12", "-3", ""][..], "integer"),
        (&["0", "1"], "integer"),
        (&["1.234", "2.5"], "decimal"),
        (&["1.234,50", "12"], "decimal, thousands = '.', decimal_mark = ','"),
        (&["302.35-", "1.00", "N/A"], "decimal, trailing_minus = true, null_values = ['N/A']"),
        (&["TRUE", "no"], "boolean"),
        (&["20260301", "00000000"], "date, formats = ['yyyyMMdd'], null_values = ['00000000']"),
        (&["3/4/2026", "12/25/2026"], "date, formats = ['MM/dd/yyyy']"),
        (&["2026-03-01T08:30:00Z"], "datetime"),
        (&["/Date(1772323200000)/"], "date, formats = ['odata']"),
        (&["0,5", "3,7"], "decimal, decimal_mark = ','"),
        (&["12,15", "6,05"], "decimal, decimal_mark = ','"),
        (&["$1,200.50", "-$3.00"], "decimal, thousands = ',', currency = ['$']"),
        (&["15%", "2.5 %", "0"], "decimal, percent = true"),
        (&["6.0E7", "1.5"], "decimal, exponent = true"),
        (&["3. März 2027", "12. Okt. 2027"], "date, formats = ['d. MMM yyyy'], language = 'de'"),
        (&["12E3", "14E2"], "text"),
        (&["01.10", "02.20"], "text"),
        (&["00000012", "10000013"], "text"),
        (&["4006381333931"], "text"),
        (&["12", "twelve"], "text"),
        (&["NA", "EU"], "text"),
        (&[], "text"),
    ] {
        let (settings, proposal) = of_texts(texts);
        assert_eq!((settings.as_str(), proposal.doubt), (expected, None), "{texts:?}");
    }
}

#[test]
fn what_is_ambiguous_stays_text_for_the_user_to_settle() {
    for (texts, words) in [
        (&["03/04/2026", "01/02/2026"][..], r#""dd/MM/yyyy" or "MM/dd/yyyy""#),
        (&["1.234", "12"], r#"`thousands = "."`"#),
        (&["1,234"], r#"`decimal_mark = ","`"#),
        (&["3,7", "3", "12,15"], "may separate lists"),
        (&["101,205,310", "101"], "may separate lists"),
        (&["$5", "€6"], "several currency signs"),
        (&["15%", "0.2"], "only some"),
        (&["1.23457E+11"], "spreadsheet has rounded"),
        (&["03/04/26"], "two-digit years"),
        (&["X", ""], "true_values"),
        (&["NO", "NO"], "may be codes"),
    ] {
        let (settings, proposal) = of_texts(texts);
        assert!(settings == "text" && proposal.doubt.as_ref().unwrap().contains(words), "{proposal:?}");
    }
}

#[test]
fn prices_that_could_all_be_lists_are_decimals_in_doubt() {
    let (settings, proposal) = of_texts(&["12,15", "6,90"]);
    assert!(settings.starts_with("decimal") && proposal.doubt.as_ref().unwrap().contains("lists"), "{proposal:?}");
}

#[test]
fn the_zone_of_local_times_is_left_to_the_user() {
    let (settings, proposal) = of_texts(&["2026-03-01 08:30"]);
    assert!(settings == "datetime" && proposal.doubt.as_ref().unwrap().contains("`timezone`"), "{proposal:?}");
}

#[test]
fn a_few_bad_values_are_counted_and_not_catered_for() {
    let amounts =
        [(Raw::Number("12.5"), 600), (Raw::Text("1,234.50"), 400), (Raw::Text("N/A"), 2), (Raw::Text("1.234,50"), 1)];
    let (settings, proposal) = propose(&amounts);
    assert_eq!((settings.as_str(), proposal.invalid, proposal.always_present), ("decimal, thousands = ','", 3, true));
    let (settings, proposal) = propose(&[
        (Raw::Text("2026-03-01T23:30:00.000-05:00"), 560),
        (Raw::Text("2026-03-01"), 280),
        (Raw::Text("25/12/2026"), 90),
        (Raw::Text("03/04/2026"), 60),
        (Raw::Text("12/25/2026"), 1),
        (Raw::Text("31/02/2026"), 1),
        (Raw::Null, 1),
    ]);
    let expected = "date, formats = ['iso', 'dd/MM/yyyy']";
    assert_eq!((settings.as_str(), proposal.invalid, proposal.always_present), (expected, 2, false));
}
