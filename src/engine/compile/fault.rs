//! Where in the tree an error is.

use crate::base::Value;

#[derive(Clone, Debug, Default)]
pub struct Fault {
    pub saltenv: String,
    pub sls: String,
    /// Texts that lead to the line: each is looked for from where the one before was found.
    pub landmarks: Vec<String>,
    /// What to say of that line.
    pub remark: String,
}

impl Fault {
    /// `field` gives a state's `__env__` and `__sls__`.
    pub fn new<'v>(field: impl Fn(&str) -> Option<&'v Value>, landmarks: &[&str], remark: String) -> Self {
        let [saltenv, sls] =
            ["__env__", "__sls__"].map(|key| field(key).and_then(Value::as_str).unwrap_or("base").into());
        Self { saltenv, sls, landmarks: landmarks.iter().map(|text| (*text).into()).collect(), remark }
    }

    pub fn no_such_state(name: &str, near: Option<String>) -> String {
        format!("no state is called '{name}'") + &near.map(|near| format!("; did you mean {near}?")).unwrap_or_default()
    }

    /// From 1. A landmark that a template has made is passed over.
    pub fn line_in(&self, source: &str) -> Option<usize> {
        let is_word = |c: char| c.is_alphanumeric() || "_-./".contains(c);
        let has = |line: &str, text: &str| {
            let stands_alone =
                |at: usize| !line[..at].ends_with(is_word) && !line[at + text.len()..].starts_with(is_word);
            !line.trim_start().starts_with('#') && line.match_indices(text).any(|(at, _)| stands_alone(at))
        };
        let lines: Vec<_> = source.lines().collect();
        let declares = |id: &str| {
            lines.iter().position(|line| line.trim_start_matches(['"', '\'']).starts_with(id) && has(line, id))
        };
        let step = |found: Option<usize>, (number, text): (usize, &String)| {
            let later = || (found.unwrap_or(0)..lines.len()).find(|at| has(lines[*at], text));
            (number == 0).then(|| declares(text)).flatten().or_else(later).or(found)
        };
        self.landmarks.iter().enumerate().fold(None, step).map(|index| index + 1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_line_is_that_of_the_last_landmark_found() {
        let source =
            "a:\n  x: [require: [web]]\nweb:\n  x:\n    - require:\n      # db\n      - pkg: db-1\n      - pkg: db\n";
        let line = |landmarks| Fault::new(|_| None, landmarks, String::new()).line_in(source);
        assert_eq!(line(&["web", "require", "db"]), Some(8));
        assert_eq!(line(&["web", "require", "made"]), Some(5));
        assert_eq!((line(&["made", "db"]), line(&["made"])), (Some(8), None));
    }
}
