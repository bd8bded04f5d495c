//! Date patterns in Java's letters, such as `dd/MM/yyyy HH:mm`.

use jiff::civil::Time;

use super::language::Language;
use super::moment::{self, Cursor, Moment, ParseError, push_digits};

const MONTHS: [&str; 12] = [
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
];
const WEEKDAYS: [&str; 7] = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Part {
    Year,
    Month,
    Day,
    Hour,
    ClockHour,
    Afternoon,
    Minute,
    Second,
    Fraction,
    Offset,
    Weekday,
}

#[derive(Clone, Debug)]
enum Item {
    Literal(String),
    /// A part, and how many times its letter was written.
    Letters(Part, usize),
}

impl Item {
    fn is_digits(&self) -> bool {
        match self {
            Self::Literal(text) => text.starts_with(|letter: char| letter.is_ascii_digit()),
            Self::Letters(Part::Afternoon | Part::Offset | Part::Weekday, _) | Self::Letters(Part::Month, 3..) => false,
            Self::Letters(..) => true,
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Pattern {
    /// Each item, and whether it is next to other digits. Such an item must be written with its leading zeros.
    items: Vec<(Item, bool)>,
    two_digit_years_from: Option<i32>,
    /// The language of the names that are read. Names are always written in English.
    pub language: &'static Language,
}

impl Pattern {
    /// A pattern for writing, which may show any parts.
    pub fn for_writing(pattern: &str) -> Result<Self, String> {
        let items = items(pattern)?;
        let touched =
            |at: usize| items.get(at + 1).is_some_and(Item::is_digits) || (at > 0 && items[at - 1].is_digits());
        let items = items.iter().enumerate().map(|(at, item)| (item.clone(), touched(at))).collect();
        Ok(Self { items, two_digit_years_from: None, language: Language::english() })
    }

    /// A pattern for reading, which must leave nothing to guess.
    pub fn for_reading(pattern: &str, two_digit_years_from: Option<u16>) -> Result<Self, String> {
        let pattern =
            Self { two_digit_years_from: two_digit_years_from.map(i32::from), ..Self::for_writing(pattern.trim())? };
        let widths = |part| {
            pattern.items.iter().filter_map(move |(item, _)| match item {
                Item::Letters(other, width) if *other == part => Some(*width),
                _ => None,
            })
        };
        let count = |part| widths(part).count();
        let hours = count(Part::Hour) + count(Part::ClockHour);
        let objection = if [Part::Year, Part::Month, Part::Day].map(count) != [1; 3] {
            "a pattern needs one year (`yyyy`), one month (`MM`) and one day (`dd`); `mm` is minutes"
        } else if widths(Part::Year).eq([2]) && two_digit_years_from.is_none() {
            "the century of `yy` is never guessed: write `yyyy`, or set `two_digit_years_from = 1950` or the like"
        } else if count(Part::ClockHour) != count(Part::Afternoon) {
            "`hh` counts to 12 and goes with `a` for AM or PM; `HH` counts to 23"
        } else if ![count(Part::Fraction), count(Part::Second), count(Part::Minute), hours, 1].is_sorted() {
            "a time is written `HH`, `HH:mm`, `HH:mm:ss` or `HH:mm:ss.SSS`, with any separators"
        } else {
            return Ok(pattern);
        };
        Err(objection.into())
    }

    /// A pattern without a time reads as the start of the day.
    #[inline]
    pub fn read(&self, text: &str) -> Result<Moment, ParseError> {
        let mut cursor = Cursor(text.as_bytes());
        let mut found = [None; Part::Weekday as usize + 1];
        for (at, (item, touched)) in self.items.iter().enumerate() {
            match *item {
                Item::Literal(ref literal) if cursor.word(literal) => {}
                // Recent Java and Excel put a no-break space before AM and PM.
                Item::Literal(ref literal) if literal == " " && (cursor.word("\u{202f}") || cursor.word("\u{a0}")) => {}
                Item::Literal(_) => return Err(ParseError::Shape),
                Item::Letters(part, width) => {
                    found[part as usize] = Some(self.part(part, width, *touched, &mut cursor)?);
                    if matches!((part, width), (Part::Month, 3..) | (Part::Weekday, _)) && !self.has_point_at(at + 1) {
                        // A short name may end in a point, as `Okt.` does.
                        cursor.take(b'.');
                    }
                }
            }
        }
        cursor.end()?;
        let get = |part: Part| found[part as usize].unwrap_or(0);
        let hour = match found[Part::ClockHour as usize] {
            Some(hour @ 1..=12) => hour % 12 + 12 * get(Part::Afternoon),
            Some(_) => return Err(ParseError::Impossible),
            None => get(Part::Hour),
        };
        let date = moment::date(get(Part::Year), get(Part::Month), get(Part::Day))?;
        if found[Part::Weekday as usize]
            .is_some_and(|weekday| weekday != i32::from(date.weekday().to_monday_one_offset()))
        {
            return Err(ParseError::Impossible);
        }
        let clock = [hour, get(Part::Minute), get(Part::Second), get(Part::Fraction)];
        Moment::at(date, clock, found[Part::Offset as usize])
    }

    fn has_point_at(&self, at: usize) -> bool {
        matches!(self.items.get(at), Some((Item::Literal(literal), _)) if literal == ".")
    }

    #[inline]
    fn part(&self, part: Part, width: usize, touched: bool, cursor: &mut Cursor<'_>) -> Result<i32, ParseError> {
        match (part, width) {
            (Part::Year, 2) => {
                let first = self.two_digit_years_from.ok_or(ParseError::Shape)?;
                Ok(first + (cursor.number(2, 2)? - first).rem_euclid(100))
            }
            (Part::Year, _) => cursor.number(4, 4),
            (Part::Month, 3..) => self.language.months.read(cursor),
            (Part::Weekday, _) => self.language.weekdays.read(cursor),
            (Part::Afternoon, _) if cursor.word("AM") => Ok(0),
            (Part::Afternoon, _) if cursor.word("PM") => Ok(1),
            (Part::Afternoon, _) => Err(ParseError::Shape),
            (Part::Fraction, _) if touched => Ok(cursor.number(width, width)? * 10_i32.pow(9 - width as u32)),
            (Part::Fraction, _) => cursor.fraction(),
            (Part::Offset, _) => cursor.offset(),
            (Part::Minute | Part::Second, 2) => cursor.number(2, 2),
            _ => cursor.number(if touched { 2 } else { 1 }, 2),
        }
    }

    pub fn write(&self, moment: Moment, out: &mut String) {
        let date = moment.date;
        let time = moment.time.unwrap_or(Time::MIN);
        for (item, _) in &self.items {
            let (part, width) = match item {
                Item::Literal(text) => {
                    out.push_str(text);
                    continue;
                }
                Item::Letters(part, width) => (*part, *width as u32),
            };
            let mut number = |value: i8| push_digits(out, value, if value > 9 { 2 } else { width });
            let name = |name: &'static str| if width < 4 { &name[..3] } else { name };
            match part {
                Part::Year => push_digits(out, date.year(), if width == 2 { 2 } else { 4 }),
                Part::Month if width > 2 => out.push_str(name(MONTHS[date.month() as usize - 1])),
                Part::Month => number(date.month()),
                Part::Day => number(date.day()),
                Part::Hour => number(time.hour()),
                Part::ClockHour => number((time.hour() + 11) % 12 + 1),
                Part::Afternoon => out.push_str(if time.hour() < 12 { "AM" } else { "PM" }),
                Part::Minute => number(time.minute()),
                Part::Second => number(time.second()),
                Part::Fraction => push_digits(out, time.subsec_nanosecond() / 10_i32.pow(9 - width), width),
                Part::Weekday => out.push_str(name(WEEKDAYS[date.weekday().to_monday_zero_offset() as usize])),
                Part::Offset => {
                    let minutes = moment.offset.unwrap_or(0) / 60;
                    out.push(if minutes < 0 { '-' } else { '+' });
                    push_digits(out, minutes / 60, 2);
                    out.push_str(if width > 2 { ":" } else { "" });
                    push_digits(out, minutes % 60, 2);
                }
            }
        }
    }
}

fn items(pattern: &str) -> Result<Vec<Item>, String> {
    let mut items = Vec::new();
    let mut letters = pattern.chars().peekable();
    let mut quoted = false;
    while let Some(letter) = letters.next() {
        if letter == '\'' && letters.next_if_eq(&'\'').is_none() {
            quoted = !quoted;
        } else if quoted || !letter.is_ascii_alphabetic() {
            items.push(Item::Literal(letter.into()));
        } else {
            let width = 1 + std::iter::from_fn(|| letters.next_if_eq(&letter)).count();
            items.push(Item::Letters(part(letter, width)?, width));
        }
    }
    if quoted { Err("a quote in the pattern is not closed".into()) } else { Ok(items) }
}

fn part(letter: char, width: usize) -> Result<Part, String> {
    Ok(match (letter, width) {
        ('y' | 'u', 1 | 2 | 4) => Part::Year,
        ('M', ..=4) => Part::Month,
        ('d', ..=2) => Part::Day,
        ('H', ..=2) => Part::Hour,
        ('h', ..=2) => Part::ClockHour,
        ('a', 1) => Part::Afternoon,
        ('m', ..=2) => Part::Minute,
        ('s', ..=2) => Part::Second,
        ('S', ..=9) => Part::Fraction,
        ('X' | 'x' | 'Z', ..=5) => Part::Offset,
        ('E', ..=4) => Part::Weekday,
        _ => {
            let advice = match letter {
                'Y' => "the year is `yyyy`",
                'D' => "the day of the month is `dd`",
                _ => "a pattern is like `dd/MM/yyyy HH:mm:ss.SSS XXX`, with other letters in quotes, as `'T'`",
            };
            return Err(format!("`{}` has no meaning in a date pattern; {advice}", letter.to_string().repeat(width)));
        }
    })
}
