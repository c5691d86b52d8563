//! The words after the function's name on a command line.

use super::Argument;
use crate::base::{Map, Value, yaml};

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

/// As Salt's `arg`: the positional ones, then one map of those with names.
pub fn to_list(arguments: &[Argument]) -> Value {
    let named: Map = arguments.iter().filter_map(|it| Some((it.name.as_ref()?.into(), it.value.clone()))).collect();
    let named = (!named.is_empty()).then(|| named.with("__kwarg__", true.into()).into());
    arguments.iter().filter(|it| it.name.is_none()).map(|it| it.value.clone()).chain(named).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::base::testing::{answers_as_salt, any_text, seeded};
    use crate::base::{Map, Value};

    #[test]
    fn words_are_typed_as_salt() {
        answers_as_salt("argument", |question| {
            let Argument { name, value, .. } = from_words(&[question[0].to_string()], &[]).pop()?;
            let (positional, named) = match name {
                Some(name) => (Vec::new(), Map::from_iter([(name.into(), value)])),
                None => (vec![value], Map::new()),
            };
            Some(Value::List(vec![positional.into(), named.into()]))
        });
    }

    #[test]
    fn no_parse_keeps_text_and_the_last_keyword_counts() {
        let arguments = from_words(&["m=1", "n=0755", "x", "m=0755", "x"].map(String::from), &["n".into()]);
        let values: Value = arguments.into_iter().map(|argument| argument.value).collect();
        assert_eq!(values.repr(), "[755, '0755', 'x', 'x']");
    }

    proptest! {
        #![proptest_config(seeded(400))]

        #[test]
        fn the_spelling_is_never_lost(word in any_text()) {
            let arguments = from_words(std::slice::from_ref(&word), &[]);
            let lead = arguments[0].name.as_ref().map_or(String::new(), |name| format!("{name}="));
            let typed = lead + arguments[0].spelling.as_ref().unwrap();
            prop_assert!(word == typed || word == typed + "\n");
        }
    }
}
