//! The names of months and weekdays, by language.

use std::cmp::Reverse;
use std::sync::LazyLock;

use super::moment::{Cursor, ParseError};

/// Each language's tag, months and weekdays. Bars separate the spellings of one name.
const NAMES: [[&str; 3]; 10] = [
    [
        "en",
        "january|jan february|feb march|mar april|apr may june|jun july|jul august|aug september|sept|sep \
         october|oct november|nov december|dec",
        "monday|mon tuesday|tue wednesday|wed thursday|thu friday|fri saturday|sat sunday|sun",
    ],
    [
        "de",
        "januar|jänner|jan|jän februar|feber|feb märz|maerz|mär|mrz april|apr mai juni|jun juli|jul august|aug \
         september|sept|sep oktober|okt november|nov dezember|dez",
        "montag|mo dienstag|di mittwoch|mi donnerstag|do freitag|fr samstag|sonnabend|sa sonntag|so",
    ],
    [
        "fr",
        "janvier|janv|jan février|fevrier|févr|fevr|fév mars|mar avril|avr mai juin juillet|juil août|aout|aoû \
         septembre|sept|sep octobre|oct novembre|nov décembre|decembre|déc|dec",
        "lundi|lun mardi|mar mercredi|mer jeudi|jeu vendredi|ven samedi|sam dimanche|dim",
    ],
    [
        "es",
        "enero|ene febrero|feb marzo|mar abril|abr mayo|may junio|jun julio|jul agosto|ago \
         septiembre|setiembre|sept|sep|set octubre|oct noviembre|nov diciembre|dic",
        "lunes|lun martes|mar miércoles|mié jueves|jue viernes|vie sábado|sáb domingo|dom",
    ],
    [
        "it",
        "gennaio|gen febbraio|feb marzo|mar aprile|apr maggio|mag giugno|giu luglio|lug agosto|ago settembre|set \
         ottobre|ott novembre|nov dicembre|dic",
        "lunedì|lun martedì|mar mercoledì|mer giovedì|gio venerdì|ven sabato|sab domenica|dom",
    ],
    [
        "nl",
        "januari|jan februari|feb maart|mrt april|apr mei juni|jun juli|jul augustus|aug september|sept|sep \
         oktober|okt november|nov december|dec",
        "maandag|ma dinsdag|di woensdag|wo donderdag|do vrijdag|vr zaterdag|za zondag|zo",
    ],
    [
        "pt",
        "janeiro|jan fevereiro|fev março|mar abril|abr maio|mai junho|jun julho|jul agosto|ago setembro|set \
         outubro|out novembro|nov dezembro|dez",
        "segunda-feira|seg terça-feira|ter quarta-feira|qua quinta-feira|qui sexta-feira|sex sábado|sáb domingo|dom",
    ],
    [
        "sv",
        "januari|jan februari|feb mars|mar april|apr maj juni|jun juli|jul augusti|aug september|sept|sep \
         oktober|okt november|nov december|dec",
        "måndag|mån tisdag|tis onsdag|ons torsdag|tors|tor fredag|fre lördag|lör söndag|sön",
    ],
    [
        "da",
        "januar|jan februar|feb marts|mar april|apr maj juni|jun juli|jul august|aug september|sept|sep \
         oktober|okt november|nov december|dec",
        "mandag|man tirsdag|tirs|tir onsdag|ons torsdag|tors|tor fredag|fre lørdag|lør søndag|søn",
    ],
    [
        "pl",
        "styczeń|stycznia|sty luty|lutego|lut marzec|marca|mar kwiecień|kwietnia|kwi maj|maja czerwiec|czerwca|cze \
         lipiec|lipca|lip sierpień|sierpnia|sie wrzesień|września|wrz październik|października|paź \
         listopad|listopada|lis grudzień|grudnia|gru",
        "poniedziałek|pon wtorek|wt środa|śr czwartek|czw piątek|pt sobota|sob niedziela|niedz",
    ],
];

/// English comes first.
pub(crate) static LANGUAGES: LazyLock<[Language; NAMES.len()]> = LazyLock::new(|| {
    NAMES.map(|[tag, months, weekdays]| Language { tag, months: Names::new(months), weekdays: Names::new(weekdays) })
});

#[derive(Debug)]
pub(crate) struct Language {
    pub tag: &'static str,
    pub months: Names,
    pub weekdays: Names,
}

impl Language {
    pub fn english() -> &'static Self {
        &LANGUAGES[0]
    }

    /// A region, as in `de-AT`, makes no difference.
    pub fn named(tag: &str) -> Result<&'static Self, String> {
        let wanted = tag.split(['-', '_']).next().unwrap_or_default();
        LANGUAGES.iter().find(|language| language.tag.eq_ignore_ascii_case(wanted)).ok_or_else(|| {
            format!("no month names are known for `{tag}`; expected one of {}", NAMES.map(|[tag, ..]| tag).join(", "))
        })
    }
}

/// Each spelling and its number from 1, the longest first.
#[derive(Debug)]
pub(crate) struct Names(Vec<(String, i32)>);

impl Names {
    fn new(list: &str) -> Self {
        let mut names = Vec::new();
        for (spellings, number) in list.split(' ').zip(1..) {
            for spelling in spellings.split('|') {
                names.push((spelling.to_owned(), number));
                // The cursor ignores only the case of ASCII letters, so other capitals need spellings of their own.
                if !spelling.is_ascii() {
                    let (first, rest) = spelling.split_at(spelling.ceil_char_boundary(1));
                    names.push((first.to_uppercase() + rest, number));
                    names.push((spelling.to_uppercase(), number));
                }
            }
        }
        names.sort_by_key(|(spelling, _)| Reverse(spelling.len()));
        Self(names)
    }

    /// Takes the name that stands at the cursor, and gives its number.
    pub fn read(&self, cursor: &mut Cursor<'_>) -> Result<i32, ParseError> {
        let found = self.0.iter().find(|(spelling, _)| cursor.word(spelling));
        found.map(|(_, number)| *number).ok_or(ParseError::Shape)
    }
}
