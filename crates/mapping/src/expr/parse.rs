//! From an expression's text to CEL's syntax tree.

use cel::IdedExpr;
use cel::parser::pratt_parser::{Lexer, PrattParser, TokenKind};

use crate::syntax::style::read_scientific;

/// The function that carries a decimal literal's digits, as text, past the parser, which would make a float of them.
pub(super) const DECIMAL_LITERAL: &str = "__decimal";

/// These two bound the depth of the tree, and so the stack that parsing, compiling and evaluating it take.
pub(super) const MOST_DEPTH: u16 = 64;
const MOST_TOKENS: usize = 2000;

pub(super) fn parse(source: &str) -> Result<IdedExpr, String> {
    let exact = with_exact_decimals(source)?;
    // The text as written comes first, so that a mistake's place is the one that its author sees.
    tree(source)?;
    tree(&exact)
}

pub(super) fn too_deep() -> String {
    format!("it nests more than {MOST_DEPTH} deep; split it over several fields")
}

fn tree(source: &str) -> Result<IdedExpr, String> {
    PrattParser::new().max_recursion_depth(MOST_DEPTH).parse(source).map_err(|errors| {
        if errors.errors.iter().any(|error| error.msg.to_lowercase().contains("recursion")) {
            return too_deep();
        }
        let first = errors.errors.iter().find(|error| error.pos.0 > 0).or(errors.errors.first());
        first.map_or_else(String::new, |error| {
            let message = error.msg.trim_start_matches("Syntax error: ");
            let (line, column) = error.pos;
            let line = if line > 1 { format!("line {line}, ") } else { String::new() };
            format!("syntax error at {line}character {column} of the expression: {message}")
        })
    })
}

fn with_exact_decimals(source: &str) -> Result<String, String> {
    let mut lexer = Lexer::new(source);
    let mut exact = String::new();
    let mut copied = 0;
    let mut tokens = 0;
    while tokens <= MOST_TOKENS {
        let token = lexer.lex();
        match token.kind {
            TokenKind::TokEnd | TokenKind::TokError => return Ok(exact + &source[copied..]),
            TokenKind::TokWhitespace | TokenKind::TokComment => continue,
            TokenKind::TokFloat => {
                let written = &source[token.start..token.end];
                let mut digits = String::new();
                read_scientific(&format!("0{written}"), &mut digits).ok_or(format!("{written} has too many digits"))?;
                exact.extend([&source[copied..token.start], " ", DECIMAL_LITERAL, "('", &digits, "')"]);
                copied = token.end;
            }
            _ => {}
        }
        tokens += 1;
    }
    Err(format!("it has more than {MOST_TOKENS} words and signs; split it over several fields, or use a `lookup`"))
}
