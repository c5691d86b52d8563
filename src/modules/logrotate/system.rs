//! Reads the configuration, and edits one line of it.

use std::ops::Range;
use std::path::Path;

use crate::base::{Error, Map, Result, Value};
use crate::engine::args;
use crate::host::{Host, Observer, TextFile, lines};

const SCRIPTS: [&str; 5] = ["firstaction", "lastaction", "prerotate", "postrotate", "preremove"];

struct Directive {
    name: String,
    /// `True` if it has none. A script's is its lines.
    value: Value,
    lines: Range<usize>,
}

/// The directives for some logs. The first of a file is for all, and has no logs.
#[derive(Default)]
struct Block {
    logs: Vec<String>,
    directives: Vec<Directive>,
    /// The line of its closing brace.
    end: usize,
}

pub fn number_or_text(text: &str) -> Value {
    text.parse::<i64>().map_or(text.into(), Into::into)
}

fn parse(text: &str) -> Vec<Block> {
    let (mut blocks, mut logs, mut open) = (vec![Block::default()], Vec::new(), 0);
    let mut lines = text.lines().map(str::trim).enumerate();
    while let Some((at, line)) = lines.next() {
        let (name, rest) = line.split_once([' ', '\t', '=']).unwrap_or((line, ""));
        if line.is_empty() || line.starts_with('#') {
            continue;
        } else if line.starts_with('}') {
            (blocks[open].end, open) = (at, 0);
        } else if open == 0 && (line.starts_with(['/', '~', '"', '\'']) || line.ends_with('{')) {
            let header = line.trim_end_matches('{');
            logs.extend(shlex::split(header).unwrap_or_else(|| header.split_whitespace().map(Into::into).collect()));
            if line.ends_with('{') {
                open = blocks.len();
                blocks.push(Block {
                    logs: std::mem::take(&mut logs),
                    directives: Vec::new(),
                    end: text.lines().count(),
                });
            }
        } else if SCRIPTS.contains(&line) {
            let script: Vec<_> = lines.by_ref().map(|(_, line)| line).take_while(|line| *line != "endscript").collect();
            blocks[open].directives.push(Directive {
                name: line.into(),
                lines: at..at + script.len() + 2,
                value: script.into(),
            });
        } else {
            let rest = rest.trim_start_matches([' ', '\t', '=']).split_whitespace().collect::<Vec<_>>().join(" ");
            let value = if rest.is_empty() { true.into() } else { number_or_text(&rest) };
            blocks[open].directives.push(Directive { name: name.into(), value, lines: at..at + 1 });
        }
    }
    blocks
}

/// The text with one directive set, or removed if its value is false.
fn with_directive(text: &str, log: Option<&str>, name: &str, value: &Value) -> String {
    let (mut lines, blocks): (Vec<String>, _) = (text.lines().map(Into::into).collect(), parse(text));
    let block =
        blocks.iter().rfind(|block| log.map_or(block.logs.is_empty(), |log| block.logs.iter().any(|own| own == log)));
    let old = block
        .into_iter()
        .flat_map(|block| &block.directives)
        .filter(|it| it.name == name)
        .map(|it| it.lines.start..it.lines.end.min(lines.len()));
    let old: Vec<_> = old.collect();
    let usual = if log.is_some() { "  " } else { "" };
    let indent = old
        .last()
        .map_or(usual, |range| &lines[range.start][..lines[range.start].len() - lines[range.start].trim_start().len()]);
    let mut new = match value {
        Value::Null | Value::Bool(false) => Vec::new(),
        Value::Bool(true) => vec![format!("{indent}{name}")],
        Value::List(script) => {
            let body = script.iter().map(|line| format!("{indent}  {line}"));
            [format!("{indent}{name}")].into_iter().chain(body).chain([format!("{indent}endscript")]).collect()
        }
        value => vec![format!("{indent}{name} {value}")],
    };
    match (block, log) {
        _ if !old.is_empty() => {
            old.into_iter().rev().for_each(|range| drop(lines.splice(range, std::mem::take(&mut new))))
        }
        (Some(block), _) => drop(lines.splice(log.map_or(0..0, |_| block.end..block.end), new)),
        (None, Some(log)) if !new.is_empty() => {
            let header = if log.contains(' ') { format!("\"{log}\" {{") } else { format!("{log} {{") };
            lines.extend([header].into_iter().chain(new).chain(["}".into()]))
        }
        _ => {}
    }
    lines::joined(lines)
}

/// The main file, and then those that it includes.
pub struct Configuration(Vec<(TextFile, Vec<Block>)>);

impl Configuration {
    pub fn open(path: &str) -> Result<Self> {
        let main = TextFile::open(&Observer, path)?;
        if !main.exists {
            return Err(Error::absent(format!("{path} does not exist")));
        }
        let blocks = parse(&main.text);
        let places: Vec<_> =
            blocks[0].directives.iter().filter(|it| it.name == "include").map(|it| it.value.to_string()).collect();
        let mut files = vec![(main, blocks)];
        for place in places {
            let is_left_over = |name: &String| {
                name.ends_with('~') || [".dpkg-", ".rpm", ".ucf-", ".disabled"].iter().any(|it| name.contains(it))
            };
            let inside = Observer
                .list(&place)
                .into_iter()
                .filter(|name| !is_left_over(name))
                .map(|name| format!("{place}/{name}"));
            for path in inside.chain([place.clone()]).filter(|path| Observer.is_file(path.as_ref())) {
                let file = TextFile::open(&Observer, path)?;
                let blocks = parse(&file.text);
                files.push((file, blocks));
            }
        }
        Ok(Self(files))
    }

    fn entries(blocks: &[Block]) -> Map {
        let directives = |block: &Block| {
            block.directives.iter().map(|it| (Value::from(&it.name), it.value.clone())).collect::<Map>()
        };
        let for_logs =
            blocks.iter().flat_map(|block| block.logs.iter().map(|log| (log.into(), directives(block).into())));
        directives(&blocks[0]).into_iter().chain(for_logs).collect()
    }

    pub fn to_map(&self) -> Map {
        let mut all: Map = self.0.iter().flat_map(|(_, blocks)| Self::entries(blocks)).collect();
        let name = |path: &Path| path.file_name().unwrap_or_default().to_string_lossy().into_owned().into();
        let included: Map = self.0[1..]
            .iter()
            .map(|(file, blocks)| (name(&file.path), Self::entries(blocks).into_keys().collect()))
            .collect();
        all.extend(all.contains_key("include").then(|| ("include files".into(), included.into())));
        all
    }

    /// `False` if it is not set.
    pub fn get(&self, log: Option<&str>, name: &str) -> Value {
        let all = Value::from(self.to_map());
        log.map_or(Some(&all), |log| all.get(log)).and_then(|block| block.get(name)).cloned().unwrap_or(false.into())
    }

    /// In the last file that has the log, or the directive for all logs.
    pub fn set(&self, host: &Host, (log, name, value): (Option<&str>, &str, &Value)) -> Result<()> {
        let found = self.0.iter().rfind(|(_, blocks)| Self::entries(blocks).contains_key(log.unwrap_or(name)));
        let (file, _) = found.unwrap_or(&self.0[0]);
        file.save(host, &with_directive(&file.text, log, name, value))
    }
}

args! {
    pub struct Assignment {
        /// A directive for all logs, or with `setting` a log's path.
        key: String,
        /// Its value, or with `setting` the directive. `True` gives it none, and `False` removes it.
        value: Value,
        /// The value of that log's directive.
        setting: Value = None,
        /// The main file.
        pub conf_file: String = "/etc/logrotate.conf",
    }
}

impl Assignment {
    /// The log, the directive and its value.
    pub fn parts(&self) -> Result<(Option<&str>, String, Value)> {
        let (log, name, value) = match &self.setting {
            Value::Null if self.key.starts_with('/') => {
                return Err(Error::execution(format!("{} is a log, so `setting` is needed", self.key)));
            }
            Value::Null => (None, self.key.clone(), &self.value),
            setting => (Some(&*self.key), self.value.to_string(), setting),
        };
        lines::one_word("a directive", &name)
            .and(lines::one_line("a log", &self.key))
            .and(lines::one_line("a value", &value.to_string()))?;
        if log.is_some_and(|log| log.contains(" /") || log.contains(['"', '\'', '{', '}'])) {
            return Err(
                Error::execution(format!("{} is not the path of one log", self.key)).hint("name one, without quotes")
            );
        }
        let value = match value.as_str() {
            Some(line) if SCRIPTS.contains(&&*name) => vec![line].into(),
            Some(text) => number_or_text(text),
            None => value.clone(),
        };
        Ok((log, name, value))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::base::testing::seeded;

    const PIECES: &[&str] = &[
        "# a\n",
        "rotate 1\n",
        "weekly\n",
        "/a /b {\n\trotate 2\n\tpostrotate\n\t\trotate }\n\tendscript\n}\n",
        "/c\n{\n}\n",
    ];

    #[test]
    fn a_quoted_log_gets_a_whole_script() {
        let (key, conf_file) = ("/a b".into(), String::new());
        let assignment = Assignment { key, value: "postrotate".into(), setting: "reload".into(), conf_file };
        let (log, name, value) = assignment.parts().unwrap();
        let wanted = "\"/a b\" {\n  postrotate\n    reload\n  endscript\n}\n";
        assert_eq!(["", "\"/a b\" {\n}\n", wanted].map(|old| with_directive(old, log, &name, &value)), [wanted; 3]);
    }

    proptest! {
        #![proptest_config(seeded(256))]

        #[test]
        fn an_edit_changes_one_directive(pieces in prop::sample::subsequence(PIECES, 0..=5), log in prop::option::of("/[cd]"), count in 0..3) {
            let (text, value) = (pieces.concat(), Value::from(count));
            let edited = with_directive(&text, log.as_deref(), "rotate", &value);
            let [mut old, mut new] = [&text, &edited].map(|text| Configuration::entries(&parse(text)));
            let key = log.as_deref().unwrap_or("rotate");
            let (_, set) = (old.shift_remove(key), new.shift_remove(key).unwrap());
            prop_assert_eq!((set.get("rotate").unwrap_or(&set), old, edited.contains("# a")), (&value, new, text.contains("# a")));
        }
    }
}
