//! The parser's place among the tokens.

use std::fmt::Display;
use std::rc::Rc;

use super::literals::Token;
use super::tree::{Block, Name, Specials};
use crate::render::jinja::fault::{Fault, Outcome, Source};
use crate::render::jinja::limits;

/// Of brackets and tags within each other.
const MAX_NESTING: usize = 100;

pub struct Parser {
    /// In reverse, so that the next one is last. [`Token::End`] is never taken.
    tokens: Vec<(Token, usize)>,
    nesting: usize,
    pub source: Rc<Source>,
    pub blocks: Vec<Rc<Block>>,
    pub applied: Vec<(Name, usize)>,
    /// No expression that is being built is taller than this.
    pub height: usize,
    pub specials: Specials,
    pub in_loop: bool,
}

impl Parser {
    pub fn new(mut tokens: Vec<(Token, usize)>, source: Rc<Source>) -> Self {
        tokens.reverse();
        let specials = Specials::default();
        Self {
            tokens,
            nesting: 0,
            source,
            blocks: Vec::new(),
            applied: Vec::new(),
            height: 0,
            specials,
            in_loop: false,
        }
    }

    pub fn peek(&self) -> &Token {
        self.tokens.last().map_or(&Token::End, |(token, _)| token)
    }

    pub fn peek_second(&self) -> &Token {
        self.tokens.iter().nth_back(1).map_or(&Token::End, |(token, _)| token)
    }

    pub fn line(&self) -> usize {
        self.tokens.last().map_or(1, |(_, line)| *line)
    }

    pub fn take(&mut self) -> Token {
        self.tokens.pop_if(|(token, _)| *token != Token::End).map_or(Token::End, |(token, _)| token)
    }

    /// Whether this sign or name is next.
    pub fn sees(&self, word: &str) -> bool {
        self.peek().is(word)
    }

    pub fn eat(&mut self, word: &str) -> bool {
        self.sees(word) && self.tokens.pop().is_some()
    }

    pub fn eat_any(&mut self, words: &[&'static str]) -> Option<&'static str> {
        words.iter().copied().find(|word| self.eat(word))
    }

    pub fn eat_pair(&mut self, first: &str, second: &str) -> bool {
        self.peek_second().is(second) && self.eat(first) && self.eat(second)
    }

    pub fn expect(&mut self, word: &str) -> Outcome<()> {
        if self.eat(word) { Ok(()) } else { Err(self.expected(word)) }
    }

    pub fn expect_token(&mut self, token: &Token) -> Outcome<()> {
        if self.peek() != token {
            return Err(self.expected(token.describe()));
        }
        self.take();
        Ok(())
    }

    pub fn name(&mut self) -> Outcome<Name> {
        let Token::Name(name) = self.peek().clone() else { return Err(self.expected("name")) };
        self.take();
        Ok(name)
    }

    fn expected(&self, what: &str) -> Fault {
        match self.peek() {
            Token::End => self.fault(&format_args!("unexpected end of template, expected '{what}'.")),
            found => self.fault(&format_args!("expected token '{what}', got '{}'", found.describe())),
        }
    }

    pub fn fault(&self, problem: &dyn Display) -> Fault {
        Fault::syntax(problem).at(&self.source, self.line())
    }

    /// Each call is paired with one of [`Self::ascend`].
    pub fn descend(&mut self) -> Outcome<()> {
        self.nesting += 1;
        if self.nesting > MAX_NESTING {
            return Err(self.fault(&format_args!("nested deeper than the limit of {MAX_NESTING} levels")));
        }
        limits::room().map_err(|fault| fault.at(&self.source, self.line()))
    }

    pub fn ascend(&mut self) {
        self.nesting -= 1;
    }
}

impl Token {
    pub fn is(&self, word: &str) -> bool {
        matches!(self, Self::Name(_) | Self::Sign(_)) && self.describe() == word
    }

    pub fn describe(&self) -> &str {
        match self {
            Self::Data(_) => "template data / text",
            Self::PrintStart => "begin of print statement",
            Self::PrintEnd => "end of print statement",
            Self::TagStart => "begin of statement block",
            Self::TagEnd => "end of statement block",
            Self::Name(name) => name,
            Self::Text(_) => "string",
            Self::Int(_) => "integer",
            Self::Float(_) => "float",
            Self::Sign(sign) => sign,
            Self::End => "end of template",
        }
    }
}
