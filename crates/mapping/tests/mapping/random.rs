//! No input panics, and what is accepted is canonical.

use std::path::Path;

use bydawn_core::format::Raw;
use bydawn_mapping::Guess;
use fastrand::Rng;

use crate::job::Job;

fn string_of(pieces: &[&str], most: usize, random: &mut Rng) -> String {
    (0..random.usize(..=most)).map(|_| pieces[random.usize(..pieces.len())]).collect()
}

/// A well-formed value with a few characters changed.
fn damaged(random: &mut Rng) -> String {
    let values = "-1,234.50|1.5e-3|302.35-|9999-12-31T23:59:59.9-18:00|0001-01-01|/Date(-1+0000)/|1 May 2026 1:05 PM|\
                  fr_ca|9223372036854775807";
    let mut letters: Vec<_> = random.choice(values.split('|').collect::<Vec<_>>()).unwrap().chars().collect();
    for _ in 0..random.usize(..4) {
        let (at, new) =
            (random.usize(..=letters.len()), random.choice("0199-+.,:eTZ/ \0é−\u{a0}".chars().collect::<Vec<_>>()));
        letters.splice(at..(at + random.usize(..3)).min(letters.len()), new);
    }
    letters.into_iter().collect()
}

#[test]
fn any_value_is_read_to_a_canonical_one_or_refused() {
    let formats = "formats = ['iso', 'odata', 'epoch_seconds', 'd MMM yyyy h:mm a']";
    let fields = [
        ("integer", "thousands = ' '"),
        ("decimal", "thousands = ',', trailing_minus = true, scale = 1, round = 'up', min = -5000"),
        ("date", formats),
        ("datetime", formats),
        ("boolean", "null_values = ['é']"),
        ("text", "case = 'upper', pad_zeros = 30"),
    ];
    let (mut random, mut guess) = (Rng::with_seed(3), Guess::default());
    for (kind, settings) in fields {
        let (job, standard) =
            (Job::field(&format!("type = '{kind}', {settings}")), Job::field(&format!("type = '{kind}'")));
        for _ in 0..4000 {
            let text = damaged(&mut random);
            let value = [Raw::Text(&text), Raw::Number(&text), Raw::Date(&text)][random.usize(..3)];
            guess.see(value);
            let read = job.read(value);
            if !read.starts_with(['!', '<']) {
                assert_eq!(standard.read(Raw::Text(&read)), read, "{kind} from {value:?}");
            }
        }
    }
    assert!(guess.proposal().settings.is_empty());
}

#[test]
fn any_date_pattern_is_refused_or_reads_what_it_writes() {
    let pieces = ["yyyy", "MM", "MMM", "dd", "HH", "mm", "SSS", "XXX", "EEE", "h", "a", "''", "-", " ", "é"];
    let (mut random, mut accepted) = (Rng::with_seed(4), 0);
    for _ in 0..1500 {
        let mut parts = ["yyyy-", "MMMM", "dd", &string_of(&pieces, 2, &mut random)].map(String::from);
        random.shuffle(&mut parts);
        let expression = format!("date(night.format(\"{0}\"), \"{0}\")", parts.concat());
        if let Ok(job) = Job::load_in(Path::new("."), &format!("a = {{}}\nx = {{ expr = {expression:?} }}")) {
            assert_eq!(job.read(Raw::Null), "2027-01-10", "{expression}");
            accepted += 1;
        }
    }
    assert!(accepted > 300, "{accepted}");
}

fn expression(depth: usize, random: &mut Rng) -> String {
    let leaves = "source.a|source.a|source.a|night|null|0|-1|2.50|1e35|9223372036854775807|'é'|''|[1, 'a']|true";
    let forms = "@ + @|@ - @|@ * @|@ / @|@ % @|@ < @|@ == @|@ in @|@[@]|-@|!@|@ && @|@ ? @ : @|try(@, @)|round(@, @)|\
                 decimal(@)|int(@)|date(@)|datetime(@)|string(@)|addDays(@, @)|addMonths(@, @)|substring(@, @, @)|\
                 padStart(@, @, @)|split(@, @)|join(@, @)|replace(@, @, @)|min(@, @)|floor(@)|@.map(v, @)|\
                 format(@, 'yyMMM')";
    let form = random.choice(if depth == 0 { leaves } else { forms }.split('|').collect::<Vec<_>>()).unwrap();
    let fill = |letter| match letter {
        '@' => format!("({})", expression(random.usize(..depth), random)),
        other => other.into(),
    };
    form.chars().map(fill).collect()
}

#[test]
fn any_expression_is_refused_or_costs_at_most_its_record() {
    let scraps =
        ["1.", ".5", "e", "'", "\\", "é", "(", ")", "[", "{", "?", ":", "r", "0x", "//", "\n", "`", "a", "-", "."];
    let (mut random, mut values) = (Rng::with_seed(5), 0);
    for round in 0..8000 {
        let source = if round % 2 == 0 { expression(3, &mut random) } else { string_of(&scraps, 6, &mut random) };
        let Ok(job) = Job::load_in(Path::new("."), &format!("a = {{}}\nx = {{ expr = {source:?} }}")) else { continue };
        let text = damaged(&mut random);
        for read in [Raw::Text(&text), Raw::Number(&text), Raw::Date(&text), Raw::Null].map(|value| job.read(value)) {
            assert!(read == "!expression" || !read.starts_with('!'), "{source}: {read}");
            values += usize::from(read != "!expression");
        }
    }
    assert!(values > 1000, "{values}");
}
