//! Splits a template into text and the tokens of its tags, and applies whitespace control.

use std::rc::Rc;

use super::literals::Token;
use super::{Options, literals};
use crate::base::value::python::is_space;
use crate::render::jinja::fault::{Fault, Outcome, Source};

const SIGNS: [&str; 26] = [
    "//", "**", "==", "!=", ">=", "<=", "+", "-", "/", "*", "%", "~", "[", "]", "(", ")", "{", "}", ">", "<", "=", ".",
    ":", "|", ",", ";",
];

#[derive(Clone, Copy, PartialEq)]
enum Opening {
    Print,
    Tag,
    Comment,
    LineTag,
    LineComment,
}

struct Lexer<'a> {
    source: &'a Rc<Source>,
    options: &'a Options,
    text: &'a str,
    at: usize,
    line: usize,
    tokens: Vec<(Token, usize)>,
}

/// Each token with its line. The last is [`Token::End`].
pub fn tokens(source: &Rc<Source>, options: &Options) -> Outcome<Vec<(Token, usize)>> {
    let lines = (1..).zip(source.text.split_inclusive('\n'));
    let text: String = lines.filter(|(number, _)| Some(*number) != source.header).map(|(_, line)| line).collect();
    let text = text.strip_suffix('\n').filter(|_| !options.keep_trailing_newline).unwrap_or(&text);
    let mut lexer = Lexer { source, options, text, at: 0, line: 1, tokens: Vec::new() };
    let mut openings = vec![
        (&*options.variable[0], Opening::Print),
        (&*options.block[0], Opening::Tag),
        (&*options.comment[0], Opening::Comment),
        (&*options.line_statement, Opening::LineTag),
        (&*options.line_comment, Opening::LineComment),
    ];
    openings.retain(|(mark, _)| !mark.is_empty());
    while let Some((start, end, opening)) = lexer.next_opening(&openings) {
        lexer.data_before_mark(start, end, opening != Opening::Print);
        match opening {
            Opening::Print => lexer.tag(opening, Token::PrintStart, Token::PrintEnd)?,
            Opening::Tag if lexer.raw()? => {}
            Opening::Tag | Opening::LineTag => lexer.tag(opening, Token::TagStart, Token::TagEnd)?,
            Opening::Comment => lexer.comment()?,
            Opening::LineComment => lexer.skip(lexer.rest().find('\n').unwrap_or(lexer.rest().len())),
        }
    }
    lexer.data(lexer.rest());
    lexer.tokens.push((Token::End, lexer.line()));
    Ok(lexer.tokens)
}

impl<'a> Lexer<'a> {
    fn rest(&self) -> &'a str {
        &self.text[self.at..]
    }

    fn line(&self) -> usize {
        self.line + usize::from(self.source.header.is_some_and(|header| self.line >= header))
    }

    fn skip(&mut self, length: usize) {
        self.line += memchr::memchr_iter(b'\n', &self.rest().as_bytes()[..length]).count();
        self.at += length;
    }

    fn skip_to(&mut self, rest: &str) {
        self.skip(self.rest().len() - rest.len());
    }

    fn fault(&self, problem: &str) -> Fault {
        Fault::syntax(&problem).at(self.source, self.line())
    }

    fn starts_line(&self, at: usize) -> bool {
        at == 0 || self.text.as_bytes()[at - 1] == b'\n'
    }

    /// Where the text before the next opening ends, and where the opening does. Of two at one place, the longer wins.
    fn next_opening(&self, openings: &[(&str, Opening)]) -> Option<(usize, usize, Opening)> {
        let mut is_first = [false; 256];
        openings.iter().for_each(|(mark, _)| is_first[usize::from(mark.as_bytes()[0])] = true);
        (self.at..self.text.len()).filter(|&at| is_first[usize::from(self.text.as_bytes()[at])]).find_map(|at| {
            let here = openings.iter().filter(|(mark, _)| self.text[at..].starts_with(mark));
            let found = here.filter_map(|&(mark, opening)| {
                let margin = || self.at + self.text[self.at..at].trim_end_matches([' ', '\t', '\x0b']).len();
                let start = match opening {
                    Opening::LineTag => Some(margin()).filter(|&start| self.starts_line(start))?,
                    Opening::LineComment => {
                        Some(margin()).filter(|&start| !self.text[..start].ends_with([' ', '\t']))?
                    }
                    _ => at,
                };
                Some((start, at + mark.len(), opening))
            });
            found.max_by_key(|&(start, end, _)| (usize::MAX - start, end))
        })
    }

    fn data(&mut self, text: &str) {
        if !text.is_empty() {
            self.tokens.push((Token::Data(text.replace('\n', &self.options.newline)), self.line()));
        }
    }

    /// Takes the text up to `start`, then the mark up to `end` with its `-` or `+`.
    fn data_before_mark(&mut self, start: usize, end: usize, is_block: bool) {
        let mut text = &self.text[self.at..start];
        let sign = self.text[end..].chars().next().filter(|c| matches!(c, '-' | '+'));
        if sign == Some('-') {
            text = text.trim_end_matches(is_space);
        } else if sign.is_none() && is_block && self.options.lstrip_blocks {
            let bare = text.trim_end_matches(|c| c != '\n' && is_space(c));
            if self.starts_line(self.at + bare.len()) {
                text = bare;
            }
        }
        self.data(text);
        self.skip(end - self.at + usize::from(sign.is_some()));
    }

    /// What follows the closing `mark` at the start of `text`, less the whitespace that it takes away.
    fn after_closing(&self, text: &'a str, mark: &str, is_block: bool) -> Option<&'a str> {
        let after = |sign| text.strip_prefix(sign)?.strip_prefix(mark);
        let trim = |rest: &'a str| rest.strip_prefix('\n').filter(|_| is_block && self.options.trim_blocks);
        (after('-').map(|rest| rest.trim_start_matches(is_space)))
            .or_else(|| after('+').filter(|_| is_block))
            .or_else(|| text.strip_prefix(mark).map(|rest| trim(rest).unwrap_or(rest)))
    }

    fn comment(&mut self) -> Outcome<()> {
        let (rest, mark) = (self.rest(), &self.options.comment[1]);
        let at = rest.find(mark).ok_or_else(|| self.fault("Missing end of comment tag"))?;
        let at = at - usize::from(rest[..at].ends_with(['-', '+']));
        self.skip_to(self.after_closing(&rest[at..], mark, true).unwrap_or_default());
        Ok(())
    }

    /// Takes a whole raw block, if one starts here.
    fn raw(&mut self) -> Outcome<bool> {
        let [open, close] = &self.options.block;
        let after_word = |text: &'a str, word| {
            Some(text.trim_start_matches(is_space).strip_prefix(word)?.trim_start_matches(is_space))
        };
        let Some(body) = after_word(self.rest(), "raw").and_then(|rest| self.after_closing(rest, close, false)) else {
            return Ok(false);
        };
        let end = body.match_indices(open.as_str()).find_map(|(at, _)| {
            let inside = &body[at + open.len()..];
            let closing = after_word(inside.strip_prefix(['-', '+']).unwrap_or(inside), "endraw")?;
            Some((at, self.after_closing(closing, close, true)?))
        });
        let (length, rest) = end.ok_or_else(|| self.fault("Missing end of raw directive"))?;
        self.skip_to(body);
        self.data_before_mark(self.at + length, self.at + length + open.len(), true);
        self.skip_to(rest);
        Ok(true)
    }

    fn after_tag(&self, opening: Opening) -> Option<&'a str> {
        let rest = self.rest();
        match opening {
            Opening::Print => self.after_closing(rest, &self.options.variable[1], false),
            Opening::Tag => self.after_closing(rest, &self.options.block[1], true),
            _ => match rest.find(|c| !is_space(c)) {
                Some(next) => rest[..next].rfind('\n').map(|at| &rest[at + 1..]),
                None => Some(""),
            },
        }
    }

    fn tag(&mut self, opening: Opening, start: Token, end: Token) -> Outcome<()> {
        self.tokens.push((start, self.line()));
        let mut closers = Vec::new();
        loop {
            if let Some(rest) = self.after_tag(opening).filter(|_| closers.is_empty()) {
                self.tokens.push((end, self.line()));
                self.skip_to(rest);
                return Ok(());
            }
            let rest = self.rest();
            let (token, length) = match rest.chars().next() {
                None => return Ok(()),
                Some(c) if is_space(c) => {
                    self.skip_to(rest.trim_start_matches(is_space));
                    continue;
                }
                Some('0'..='9') => literals::number(rest, self.text[..self.at].ends_with('.')),
                Some(quote @ ('"' | '\'')) => literals::quoted(rest, quote, &self.options.newline),
                Some(c) if c == '_' || c.is_alphabetic() => {
                    let length = rest.find(|c: char| c != '_' && !c.is_alphanumeric()).unwrap_or(rest.len());
                    Ok((Token::Name(rest[..length].into()), length))
                }
                Some(c) => {
                    match SIGNS.iter().find(|sign| c == char::from(sign.as_bytes()[0]) && rest.starts_with(**sign)) {
                        Some(sign) => balance(&mut closers, c).map(|()| (Token::Sign(sign), sign.len())),
                        None => Err(format!("unexpected char {c:?}")),
                    }
                }
            }
            .map_err(|problem| self.fault(&problem))?;
            self.tokens.push((token, self.line()));
            self.skip(length);
        }
    }
}

fn balance(closers: &mut Vec<char>, sign: char) -> Result<(), String> {
    match sign {
        '(' => closers.push(')'),
        '[' => closers.push(']'),
        '{' => closers.push('}'),
        ')' | ']' | '}' => match closers.pop() {
            None => return Err(format!("unexpected '{sign}'")),
            Some(due) if due != sign => return Err(format!("unexpected '{sign}', expected '{due}'")),
            Some(_) => {}
        },
        _ => {}
    }
    Ok(())
}
