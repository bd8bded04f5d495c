//! Numbers. An input is a value and, on a second line, maybe an expression over it as `x`.
//!
//! An accepted number keeps its digits and sign, and reads again as itself.
#![no_main]

use std::sync::LazyLock;

use bydawn_core::format::Raw;
use bydawn_fuzz::fields::{Job, guess};
use serde_json::json;

static PLAIN: LazyLock<Job> = LazyLock::new(|| Job::field(json!({ "type": "decimal" })));
static INTEGER: LazyLock<Job> = LazyLock::new(|| Job::field(json!({ "type": "integer" })));
static ROUNDED: LazyLock<[Job; 4]> = LazyLock::new(|| {
    ["down", "half_even", "half_up", "up"].map(|way| Job::field(json!({ "type": "decimal", "scale": 2, "round": way })))
});
static STYLES: LazyLock<[(Job, char); 4]> = LazyLock::new(|| {
    [(",", '.'), (".", ','), (" ", ','), ("'", '.')].map(|(thousands, mark)| {
        let field = json!({ "type": "decimal", "thousands": thousands, "decimal_mark": mark, "trailing_minus": true });
        (Job::field(field), mark)
    })
});

static AMOUNT: LazyLock<Job> =
    LazyLock::new(|| Job::field(json!({ "type": "decimal", "currency": ["$", "USD"], "parentheses": true })));
static SHIFTED: LazyLock<[Job; 2]> =
    LazyLock::new(|| ["exponent", "percent"].map(|key| Job::field(json!({ "type": "decimal", key: true }))));

libfuzzer_sys::fuzz_target!(|data: &str| {
    let (text, expression) = data.split_once('\n').unwrap_or((data, ""));
    guess(text);
    for (job, mark) in STYLES.iter().map(|(job, mark)| (job, *mark)).chain([(&*PLAIN, '.')]) {
        if let Some(value) = job.read(Raw::Text(text)) {
            assert_eq!(digits(&value, '.'), digits(text, mark));
            assert_eq!(value.starts_with('-'), text.contains(['-', '−']) && !is_zero(&value));
            assert_canonical(&value);
        }
    }
    if let Some(value) = AMOUNT.read(Raw::Text(text)) {
        assert_eq!(digits(&value, '.'), digits(text, '.'));
        assert_eq!(value.starts_with('-'), text.contains(['-', '−', '(']) && !is_zero(&value));
        assert_canonical(&value);
    }
    let [exponent, percent] = &*SHIFTED;
    if let (Some(value), Ok(expected)) = (exponent.read(Raw::Text(text)), text.parse::<f64>()) {
        assert_eq!(float(&value), expected);
        assert_canonical(&value);
    }
    if let Some(value) = percent.read(Raw::Text(text)) {
        assert_canonical(&value);
        if let Some(expected) = text.strip_suffix('%').and_then(|number| format!("{number}e-2").parse::<f64>().ok()) {
            assert_eq!(float(&value), expected);
        }
    }
    if let Some(value) = INTEGER.read(Raw::Text(text)) {
        assert_eq!(value.parse::<i64>().unwrap().to_string(), value);
        assert_eq!(float(&value), float(&PLAIN.read(Raw::Text(text)).unwrap()));
    }
    if let Some(value) = serde_json::from_str::<f64>(text).ok().and_then(|_| PLAIN.read(Raw::Number(text))) {
        assert_eq!(float(&value), float(text.trim()));
        assert_canonical(&value);
    }
    if let Some(exact) = PLAIN.read(Raw::Text(text)).filter(|value| value.len() < 14) {
        check_rounding(&exact);
    }
    if !expression.is_empty()
        && let Some(job) = Job::load(json!({ "x": { "type": "decimal" }, "y": { "expr": expression } }))
    {
        job.read(Raw::Text(text));
    }
});

/// The digits before the mark, without leading zeros, and those after it.
fn digits(text: &str, mark: char) -> [String; 2] {
    let (whole, fraction) = text.split_once(mark).unwrap_or((text, ""));
    let [whole, fraction] =
        [whole, fraction].map(|part| part.matches(|it: char| it.is_ascii_digit()).collect::<String>());
    [whole.trim_start_matches('0').into(), fraction]
}

fn is_zero(value: &str) -> bool {
    !value.contains(|letter| matches!(letter, '1'..='9'))
}

fn float(text: &str) -> f64 {
    text.parse().unwrap()
}

fn assert_canonical(value: &str) {
    // The zero that is put before a bare point may take a number past the limit on digits.
    if value.len() <= 1000 {
        assert_eq!(PLAIN.read(Raw::Text(value)).as_deref(), Some(value));
    }
}

fn check_rounding(exact: &str) {
    const CENT: i128 = 10_i128.pow(12);
    let size = |value: &str| {
        let [whole, fraction] = digits(value, '.');
        format!("{whole}{fraction:0<14}").parse::<i128>().unwrap()
    };
    let (cents, rest) = (size(exact) / CENT, size(exact) % CENT);
    let goes_up = [false, 2 * rest + cents % 2 > CENT, 2 * rest >= CENT, rest > 0];
    for (job, goes_up) in ROUNDED.iter().zip(goes_up) {
        let rounded = job.read(Raw::Text(exact)).unwrap();
        assert_eq!(size(&rounded), (cents + i128::from(goes_up)) * CENT, "{exact} became {rounded}");
        assert_eq!(rounded.starts_with('-'), exact.starts_with('-') && !is_zero(&rounded));
    }
}
