use bydawn_core::format::Raw;

use crate::job::{Job, outcome};

#[test]
fn text_is_trimmed_unless_the_field_says_otherwise() {
    Job::field("").reads(&[("\u{a0} Größe\r\n", "Größe"), ("a\0b", "a\0b"), ("a", "a")]);
    Job::field("trim = false").reads(&[(" a ", " a "), (" ", " "), ("", "<null>")]);
}

#[test]
fn rules_hold_for_the_whole_value() {
    Job::field(r"pattern = '\d{3}|x'").reads(&[("123", "123"), ("1234", "!pattern"), ("ax", "!pattern")]);
    Job::field("min_length = 2, max_length = 5").reads(&[("Größe", "Größe"), ("Größen", "!length"), ("ö", "!length")]);
    Job::field("one_of = ['EA', 'KG']").reads(&[("KG", "KG"), ("kg", "!one_of"), ("", "<null>")]);
    Job::field("type = 'decimal', one_of = ['0.5', 1]").reads(&[("1.00", "1.00"), ("2", "!one_of")]);
}

#[test]
fn case_and_leading_zeros_change_when_declared() {
    Job::field("case = 'upper'").reads(&[("Größe", "GRÖSSE"), ("ea", "EA")]);
    Job::field("case = 'lower'").reads(&[("ÉCROU", "écrou")]);
    Job::field("strip_zeros = true").reads(&[("000120", "120"), ("000", "0"), ("00A1", "00A1")]);
    Job::field("pad_zeros = 5").reads(&[("12", "00012"), ("123456", "123456"), ("A1", "A1")]);
}

#[test]
fn a_map_comes_before_the_rules() {
    let job = Job::field("case = 'upper', map = { st = 'EA', '-' = '' }, one_of = ['EA', 'KG']");
    job.reads(&[("St", "EA"), ("kg", "KG"), ("L", "!one_of"), ("-", "<null>")]);
    let job = Job::field("type = 'integer', map = { few = 3, '' = 0 }, on_unlisted = 'invalid'");
    job.reads(&[("few", "3"), ("", "0"), ("4", "!unlisted")]);
}

#[test]
fn booleans_are_read_whatever_their_case() {
    let job = Job::field("type = 'boolean'");
    job.reads(&[("TRUE", "true"), ("Yes", "true"), ("1", "true"), ("n", "false"), ("X", "!not_boolean")]);
    assert_eq!([Raw::Boolean(false), Raw::Number("1")].map(|value| job.read(value)), ["false", "true"]);
    let job = Job::field("type = 'boolean', true_values = ['SÍ', 0]");
    job.reads(&[("sí", "true"), ("0", "true"), ("1", "!not_boolean"), ("no", "false")]);
}

#[test]
fn locales_match_whatever_their_spelling() {
    let job = Job::new("locale = { one_of = ['en-US', 'fr_ca'], map = { FR_FR = 'fr-CA' } }");
    job.reads(&[("EN_us", "en-US"), ("fr-CA", "fr_ca"), ("fr-fr", "fr_ca"), ("xx-ZZ", "!one_of")]);
    Job::new("locale = {}").reads(&[("FR_ca", "fr-CA"), ("ZH_hant_tw", "zh-Hant-TW"), ("DE", "de")]);
}

#[test]
fn a_constant_needs_no_input() {
    let job = Job::field("type = 'decimal', value = '1.10'");
    assert_eq!((job.0.inputs().len(), outcome(&job.map(&[])).as_str()), (0, "1.10"));
}

#[test]
fn an_invisible_character_makes_no_second_key() {
    for key in ["id = {}", "id = { case = 'upper' }"] {
        let job = Job::new(key);
        for text in ["\u{feff}A1", "A1\u{1a}", "A\u{200b}1", "\u{202a} A1\u{202c}", "A\u{200d}1"] {
            job.reads(&[(text, "A1")]);
        }
        job.reads(&[("\u{200b}", "!required"), ("می\u{200c}رود", "می\u{200c}رود")]);
    }
    Job::field("").reads(&[("\u{feff}a\u{200b}b\u{1a}", "a\u{200b}b")]);
}
