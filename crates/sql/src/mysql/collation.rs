//! Finds out how the server compares text, and which characters a column keeps, by asking it. A name does not tell.
//!
//! A collation gives each letter a weight, and two texts are equal if their weights are. So letters of one weight are
//! one, a letter without a weight is ignored, and one that weighs as much as two others, as `ß` may, stands for those.

use std::collections::HashMap;
use std::sync::Arc;

use bydawn_core::{Collation, Equivalents, Result};
use bydawn_net::mysql::Event;

use super::fault::classify;
use super::link::Link;
use super::types::Repertoire;
use super::values::text_literal;
use crate::key::WEIGHED_LETTERS;
use crate::name::join;
use crate::schema::Comparison;
use crate::session::Fault;

type Weight = Vec<u8>;

/// Pairs that differ only in case. `I` and `i` are a pair in every language but Turkish and its kin.
const CASES: [(&str, &str); 3] = [("a", "A"), ("i", "I"), ("ä", "Ä")];
/// Pairs that a collation takes for one if it ignores accents, or if its language has two spellings for a letter.
const DIFFERENT: [(&str, &str); 5] = [("a", "á"), ("aa", "å"), ("ae", "ä"), ("ss", "ß"), ("v", "w")];

/// `None` if the character set has every character.
pub fn repertoire(link: &mut Link, charset: &str) -> Result<Option<Arc<Repertoire>>> {
    if matches!(charset, "" | "binary" | "utf8mb4" | "utf16" | "utf16le" | "utf32" | "gb18030") {
        return Ok(None);
    }
    if let Some(known) = link.shared.repertoires.lock().get(charset) {
        return Ok(Some(known.clone()));
    }
    let mut repertoire = Repertoire { name: charset.to_owned(), letters: None, is_narrow: false };
    if !matches!(charset, "utf8" | "utf8mb3" | "ucs2") {
        // A character that the set lacks comes back as a question mark.
        let all: String = ('\0'..='\u{ffff}').collect();
        let converted = format!("CONVERT({} USING {charset})", text_literal(&all));
        let query =
            format!("SELECT CONVERT(c USING utf8mb4), LENGTH(c) = CHAR_LENGTH(c) FROM (SELECT {converted} AS c) AS s");
        let [back, is_narrow] = link.rows(&query)?.pop().unwrap_or_default();
        let kept = all.chars().zip(back.chars()).filter(|(sent, back)| sent == back);
        repertoire.letters = Some(kept.map(|(letter, _)| letter).collect());
        repertoire.is_narrow = is_narrow == "1";
    }
    Ok(Some(link.shared.repertoires.lock().entry(charset.to_owned()).or_insert(Arc::new(repertoire)).clone()))
}

/// How a column of this character set and collation compares text. A column without text has neither.
pub fn comparison(link: &mut Link, charset: &str, name: &str) -> Result<Comparison> {
    if matches!(name, "" | "binary") {
        return Ok(Comparison::EXACT);
    }
    if let Some(known) = link.shared.comparisons.lock().get(name) {
        return Ok(known.clone());
    }
    let comparison = Probe { link, charset, name }.comparison()?;
    link.shared.comparisons.lock().insert(name.to_owned(), comparison.clone());
    Ok(comparison)
}

struct Probe<'a> {
    link: &'a mut Link,
    charset: &'a str,
    name: &'a str,
}

impl Probe<'_> {
    fn comparison(&mut self) -> Result<Comparison> {
        let spaces = if self.equal_pairs(&[("a", "a ")])? == 1 { Collation::PADDED } else { Collation::EXACT };
        if self.name.ends_with("_bin") {
            return Ok(Comparison::Known(spaces));
        }
        if let Some(weights) = self.weights()? {
            return Ok(Comparison::ForWeighedLetters(Collation::of_letters(equivalents(&weights)).loosest(spaces)));
        }
        Ok(match (self.equal_pairs(&CASES)?, self.equal_pairs(&DIFFERENT)?) {
            (0, 0) => Comparison::ForCommonLetters(spaces),
            (cases, 0) if cases == CASES.len() => Comparison::ForCommonLetters(Collation::CASELESS.loosest(spaces)),
            _ => Comparison::Unknown(self.name.to_owned()),
        })
    }

    fn collated(&self, text: &str) -> String {
        format!("CONVERT({text} USING {}) COLLATE {}", self.charset, self.name)
    }

    fn equal_pairs(&mut self, pairs: &[(&str, &str)]) -> Result<usize> {
        let collated = |text| self.collated(&text_literal(text));
        let sum = join(pairs.iter().map(|(a, b)| format!("({} = {})", collated(a), collated(b))), " + ");
        Ok(self.link.value(&format!("SELECT {sum}"))?.parse().unwrap_or(0))
    }

    /// Each letter's weight. `None` if a text's weight is not that of its letters in a row, as where accents count only
    /// after all letters, or where `ch` is one letter.
    fn weights(&mut self) -> Result<Option<Vec<(char, Weight)>>> {
        let repertoire = repertoire(self.link, self.charset)?;
        let is_kept = |&letter: &char| repertoire.as_ref().is_none_or(|repertoire| repertoire.has(letter));
        // The first letter of each weight stands for the others, so those that keys mostly have come first.
        let usual = (' '..='@').chain('a'..='z');
        let others = WEIGHED_LETTERS.into_iter().flatten().filter(|letter| !matches!(letter, ' '..='@' | 'a'..='z'));
        let letters: Vec<char> = usual.chain(others).filter(is_kept).collect();
        let pairs: Vec<[char; 2]> =
            ('a'..='z').flat_map(|first| ('a'..='z').map(move |second| [first, second])).collect();

        let Some(of_pairs) = self.weigh(pairs.iter().map(String::from_iter))? else { return Ok(None) };
        let Some(of_letters) = self.weigh(letters.iter().map(char::to_string))? else { return Ok(None) };
        let weights: Vec<_> = letters.into_iter().zip(of_letters).collect();
        let weight =
            |letter: char| weights.iter().find(|(other, _)| *other == letter).map_or(&[][..], |found| &found.1);
        let adds_up = pairs.iter().zip(&of_pairs).all(|(pair, both)| pair.map(weight).concat() == *both);
        Ok(adds_up.then_some(weights))
    }

    /// Each text is weighed between two zeros, so that a space counts. `None` if their weights do not surround its own.
    fn weigh(&mut self, texts: impl Iterator<Item = String>) -> Result<Option<Vec<Weight>>> {
        const TEXTS_PER_STATEMENT: usize = 250;
        let weight = |text: &str| format!("WEIGHT_STRING({})", self.collated(&text_literal(text)));
        let expressions: Vec<_> =
            std::iter::once(weight("0")).chain(texts.map(|it| weight(&format!("0{it}0")))).collect();
        let mut weights = Vec::new();
        for some in expressions.chunks(TEXTS_PER_STATEMENT) {
            let take = |event: Event<'_>| {
                if let Event::Row(cells) = event {
                    weights.extend(cells.iter().map(|cell| cell.unwrap_or_default().to_vec()));
                }
            };
            let outcome = self.link.connection.run(format!("SELECT {}", some.join(",")).as_bytes(), take);
            if Fault::refusal(outcome.map_err(|failure| classify(failure, None)))?.is_some() {
                return Ok(None);
            }
        }
        let Some((zero, framed)) = weights.split_first() else { return Ok(None) };
        let unframed = |weight: &Weight| Some(weight.strip_prefix(&zero[..])?.strip_suffix(&zero[..])?.to_vec());
        Ok(framed.iter().map(unframed).collect())
    }
}

fn equivalents(weights: &[(char, Weight)]) -> Equivalents {
    let mut lightest_first: Vec<_> = weights.iter().collect();
    lightest_first.sort_by_key(|(_, weight)| weight.len());
    let mut own_weights: HashMap<&[u8], char> = HashMap::new();
    let mut equivalents = Equivalents::new();
    for (letter, weight) in lightest_first {
        match text_of_weight(weight, &own_weights) {
            Some(text) => equivalents.entry(text).or_default().push(*letter),
            None => drop(own_weights.insert(weight, *letter)),
        }
    }
    equivalents
}

/// The letters whose weights, in a row, are this one.
fn text_of_weight(mut weight: &[u8], letters: &HashMap<&[u8], char>) -> Option<String> {
    let mut text = String::new();
    while !weight.is_empty() {
        let (length, letter) = (1..=weight.len()).find_map(|length| Some((length, letters.get(&weight[..length])?)))?;
        text.push(*letter);
        weight = &weight[length..];
    }
    Some(text)
}
