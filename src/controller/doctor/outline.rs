//! Reads an SLS file without rendering it. Every branch of its Jinja counts, and what it would print is unknown.

use crate::base::Value;
use crate::base::yaml::{self, Content, Node};

/// Stands for what Jinja prints.
pub const UNKNOWN: char = '\u{e000}';
/// Their bodies become values, and are not printed where they stand.
const CAPTURING: [&str; 5] = ["set", "load", "load_yaml", "load_json", "load_text"];
/// Deeper parts than a state's requisites are of no use.
const MAX_DEPTH: usize = 6;

/// A template in two texts, each with the lines of the whole.
#[derive(Default)]
pub struct Parts {
    /// What lies outside Jinja's delimiters.
    pub data: String,
    /// Its tags and expressions.
    pub code: String,
}

pub fn split(template: &str) -> Parts {
    let line_breaks = |text: &str| "\n".repeat(text.matches('\n').count());
    let (mut parts, mut rest, mut capturing, mut is_raw) = (Parts::default(), template, 0_usize, false);
    loop {
        let opens = |(at, _): &(usize, &str)| {
            let after = &rest[at + 1..];
            let ends_raw =
                || after.starts_with('%') && after.trim_start_matches(['%', '-', '+', ' ']).starts_with("endraw");
            if is_raw { ends_raw() } else { after.starts_with(['{', '%', '#']) }
        };
        let (text, tag) = rest.split_at(rest.match_indices('{').find(opens).map_or(rest.len(), |(at, _)| at));
        parts.data += &if capturing > 0 { line_breaks(text) } else { text.into() };
        parts.code += &line_breaks(text);
        let Some((opener, inside)) = tag.split_at_checked(2) else { return parts };
        let closer = [("{{", "}}"), ("{%", "%}")].into_iter().find(|pair| pair.0 == opener).map_or("#}", |pair| pair.1);
        let (inside, after) = inside.split_once(closer).unwrap_or((inside, ""));
        let word = inside.trim_start_matches(['-', '+']).split_whitespace().next().filter(|_| opener == "{%");
        let word = word.unwrap_or_default().trim_end_matches('-');
        is_raw = word == "raw";
        capturing += usize::from(CAPTURING.contains(&word) && (word != "set" || !inside.contains('=')));
        capturing = capturing.saturating_sub(usize::from(word == "endset" || word.starts_with("endload")));
        parts.data.extend((opener == "{{" && capturing == 0).then_some(UNKNOWN));
        parts.data += &line_breaks(inside);
        parts.code += &if opener == "{#" { line_breaks(inside) } else { format!("{opener}{inside} ") };
        rest = after;
    }
}

#[derive(Clone, Copy)]
struct Line<'t> {
    number: usize,
    text: &'t str,
}

impl Line<'_> {
    fn indent(&self) -> usize {
        self.text.len() - self.text.trim_start().len()
    }

    fn is_item(&self) -> bool {
        self.text.trim_start().starts_with("- ")
    }
}

/// As much of the document as is YAML. A key may come twice, and what cannot be read is [`UNKNOWN`].
pub fn read(data: &str) -> Node {
    let has_content = |line: &Line| {
        !line.text.trim_matches([' ', '\t', '\r', '-', UNKNOWN]).is_empty() && !line.text.trim().starts_with('#')
    };
    let lines: Vec<_> =
        (1..).zip(data.lines()).map(|(number, text)| Line { number, text }).filter(has_content).collect();
    read_lines(&lines, 0)
}

fn scalar(line: usize, text: &str) -> Node {
    Node { line, content: Content::Scalar { value: Value::from(text), spelling: text.into() } }
}

fn parse(lines: &[Line]) -> Option<Node> {
    let mut node = yaml::parse(&lines.iter().flat_map(|line| [line.text, "\n"]).collect::<String>(), "").ok()?;
    let mut pending = vec![&mut node];
    while let Some(Node { line, content }) = pending.pop() {
        *line = lines.get(line.saturating_sub(1)).or(lines.last())?.number;
        match content {
            Content::List(items) => pending.extend(items),
            Content::Map(pairs) => pending.extend(pairs.iter_mut().flat_map(|(key, value)| [key, value])),
            Content::Scalar { .. } => {}
        }
    }
    Some(node)
}

fn read_lines(lines: &[Line], depth: usize) -> Node {
    let Some(first) = lines.first().filter(|_| depth < MAX_DEPTH) else { return scalar(0, &UNKNOWN.to_string()) };
    if let Some(node) = parse(lines) {
        return node;
    }
    // A key's list may be indented no deeper than the key.
    let continues = |line: &Line| line.indent() > first.indent() || (line.is_item() && !first.is_item());
    let (mut items, mut pairs) = (Vec::new(), Vec::new());
    for block in lines.chunk_by(|_, next| continues(next)) {
        let (head, below) = (block[0], &block[1..]);
        match parse(block).map(|node| node.content) {
            Some(Content::List(more)) => items.extend(more),
            Some(Content::Map(more)) => pairs.extend(more),
            _ => {
                let text = head.text.trim().trim_start_matches("- ");
                let (key, rest) = text.split_once(": ").unwrap_or((text.trim_end_matches(':'), ""));
                let is_nested = rest.is_empty() || rest.trim().starts_with('#');
                let pair = (
                    scalar(head.number, key.trim_matches(['"', '\''])),
                    read_lines(if is_nested { below } else { &[] }, depth + 1),
                );
                if head.is_item() {
                    items.push(Node { line: head.number, content: Content::Map(vec![pair]) })
                } else {
                    pairs.push(pair)
                }
            }
        }
    }
    Node { line: first.number, content: if first.is_item() { Content::List(items) } else { Content::Map(pairs) } }
}

/// A map's entries whose keys are text.
pub fn entries(node: &Node) -> impl Iterator<Item = (&str, usize, &Node)> {
    let pairs = if let Content::Map(pairs) = &node.content { &pairs[..] } else { &[] };
    pairs.iter().filter_map(|(key, value)| Some((text(key)?, key.line, value)))
}

/// A list's items, or else the node itself.
pub fn items(node: &Node) -> &[Node] {
    if let Content::List(items) = &node.content { items } else { std::slice::from_ref(node) }
}

pub fn text(node: &Node) -> Option<&str> {
    match &node.content {
        Content::Scalar { value, spelling } if !value.is_null() => Some(spelling),
        _ => None,
    }
}

/// Text that no Jinja has a part in.
pub fn literal(node: &Node) -> Option<&str> {
    text(node).filter(|text| !text.contains(UNKNOWN))
}

/// An SLS name as a glob. `a/b`, `a.b.` and `a.b.init` all lead to `a.b`.
pub fn usual_name(written: &str) -> String {
    written.replace(UNKNOWN, "*").replace('/', ".").trim_end_matches('.').trim_end_matches(".init").into()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::base::testing::{any_text, seeded};

    #[test]
    fn both_branches_are_read_with_their_lines() {
        let template = "{% load_yaml as x %}\nnot: {a.state: []}\n{% endload %}\n{% if a %}\nweb:\n  pkg.installed:\n  \
            {% else %}\n  pkg.installed:\n    - name: {{ x }}\n    - mdoe: \"{{ y }}\" z\n{{ more() }}\n{% endif %}\n";
        let root = read(&split(template).data);
        let [("web", 5, body)] = entries(&root).collect::<Vec<_>>()[..] else { panic!("{root:?}") };
        let arguments = items(entries(body).last().unwrap().2).iter().flat_map(entries);
        assert_eq!(arguments.map(|(name, line, _)| (name, line)).collect::<Vec<_>>(), [("name", 9), ("mdoe", 10)]);
    }

    proptest! {
        #![proptest_config(seeded(256))]

        #[test]
        fn lines_keep_their_numbers(before in any_text(), mark in "\\{[{%#]( raw %\\})?", after in any_text()) {
            let template = format!("{before}{mark}{after}");
            let Parts { data, code } = split(&template);
            prop_assert_eq!([&data, &code].map(|text| text.matches('\n').count()), [template.matches('\n').count(); 2]);
            prop_assert!(read(&data).line <= template.lines().count() + 1);
        }
    }
}
