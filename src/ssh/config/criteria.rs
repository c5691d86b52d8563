//! The conditions of a `Match` line.

use super::line::Line;
use crate::base::Result;

pub struct Criterion {
    pub negated: bool,
    /// In lower case.
    pub name: String,
    pub argument: String,
}

pub fn parse(line: &Line) -> Result<Vec<Criterion>> {
    let mut criteria = Vec::new();
    let mut words = line.words.iter().map(String::as_str).filter(|word| *word != "=");
    while let Some(word) = words.next() {
        let (name, attached) = word.split_once('=').unwrap_or((word, ""));
        let (negated, name) = (name.starts_with('!'), name.trim_start_matches('!').to_ascii_lowercase());
        let argument = match name.as_str() {
            "all" | "canonical" | "final" => "",
            _ if !attached.is_empty() => attached,
            _ => words.next().ok_or_else(|| line.fault(&format!("needs a value after '{}'", name.escape_debug())))?,
        };
        criteria.push(Criterion { negated, name, argument: argument.to_owned() });
    }
    Ok(criteria)
}
