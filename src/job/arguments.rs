//! The words after the function's name on a command line.

use super::Argument;
use crate::value::yaml;

/// Types each word as Salt does. The values of the keywords in `no_parse` stay text; of a repeated keyword, the last
/// value counts.
pub fn from_words(words: &[String], no_parse: &[String]) -> Vec<Argument> {
    let mut arguments: Vec<Argument> = Vec::new();
    for word in words {
        let (name, text) = split_keyword(word).map_or((None, &**word), |(name, text)| (Some(name.to_owned()), text));
        let verbatim = name.as_ref().is_some_and(|name| no_parse.contains(name));
        let value = if verbatim { text.into() } else { yaml::load_word(text) };
        let argument = Argument { name, value, spelling: Some(text.to_owned()) };
        match argument.name.as_ref().and_then(|_| arguments.iter_mut().find(|earlier| earlier.name == argument.name)) {
            Some(earlier) => *earlier = argument,
            None => arguments.push(argument),
        }
    }
    arguments
}

/// A word of several lines is never a keyword, so a script may start with `NAME=value`.
fn split_keyword(word: &str) -> Option<(&str, &str)> {
    let (name, text) = word.strip_suffix('\n').unwrap_or(word).split_once('=')?;
    let is_name = name.starts_with(|c: char| c == '_' || c.is_alphabetic())
        && name.chars().all(|c| c.is_alphanumeric() || matches!(c, '_' | '.' | '-'));
    (is_name && !text.starts_with('=') && !text.contains('\n')).then_some((name, text))
}
