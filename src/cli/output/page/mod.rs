//! One self-contained HTML page for a job. Hosts' text is only ever data in a JSON block, which `page.js` shows as text.

use std::collections::HashMap;
use std::io::{self, Read, Write};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use sha2::{Digest, Sha256};

use crate::base::job::HostResult;
use crate::base::terminal::printable;
use crate::base::{Map, Value, json, map};
use crate::engine::verdict::{self, Judged};

const BODY: &str = include_str!("page.html");
const STYLE: &str = include_str!("page.css");
const SCRIPT: &str = concat!(include_str!("model.js"), include_str!("grid.js"), include_str!("page.js"));
const MOST_TEXT_BYTES: usize = 64 << 10;
/// Once a page has this much text, it takes only the start of any more.
const ROOM_BYTES: usize = 64 << 20;
const MOST_TEXT_BYTES_WHEN_FULL: usize = 512;

/// Turns each result into a line of the page's data. What hosts have in common is written once, by the first.
#[derive(Default)]
pub struct Rows {
    columns: HashMap<[u8; 32], usize>,
    details: HashMap<[u8; 32], usize>,
    bytes: usize,
}

impl Rows {
    pub fn line(&mut self, result: &HostResult) -> String {
        let states = verdict::states(result);
        let mut uses = HashMap::<_, usize>::new();
        states.iter().for_each(|state| *uses.entry((&state.id, &state.function)).or_default() += 1);
        let (mut columns, mut details, mut cells) = (Vec::new(), Vec::new(), Vec::<Value>::new());
        let mut repeats = HashMap::<_, usize>::new();
        for state in &states {
            // A name may differ between hosts, so it counts only where `names` made several states of one id.
            let name = if uses[&(&state.id, &state.function)] > 1 { state.text("name") } else { String::new() };
            let repeat = repeats.entry((&state.id, &state.function, name.clone())).or_default();
            *repeat += 1;
            let column = map! {
                "id" => self.text(&state.id), "fun" => self.text(&state.function), "name" => self.text(&name),
                "sls" => self.text(&state.text("__sls__")), "repeat" => *repeat,
            };
            let detail = self.detail(state);
            cells.extend([
                intern(&mut self.columns, column, &mut columns).into(),
                (state.verdict as usize).into(),
                intern(&mut self.details, detail, &mut details).into(),
                ((state.milliseconds() * 10.0).round() / 10.0).into(),
            ]);
        }
        let row = map! {
            "id" => self.text(&result.id),
            "error" => result.error.as_ref().map(|error| error.kind.name()),
            "cause" => verdict::cause(result).map(|cause| self.text(&cause)),
            "hint" => result.error.as_ref().and_then(|error| error.hint.as_ref()).map(|hint| self.text(hint)),
            "answer" => states.is_empty().then(|| self.text(&crate::cli::output::plain(result.to_keep()))),
            "ms" => (result.seconds * 1000.0).round(),
            "columns" => columns, "details" => details, "cells" => cells,
        };
        let line = embedded(row) + "\n";
        self.bytes += line.len();
        line
    }

    fn detail(&self, state: &Judged) -> Map {
        let part = |key: &Value, value| vec![self.text(&key.to_string()), self.text(&crate::cli::output::plain(value))];
        let mut changes: Vec<_> = match state.changes() {
            Some(Value::Map(changes)) => changes.iter().map(|(key, value)| part(key, value)).collect(),
            other => Vec::from_iter(other.map(|value| part(&"changes".into(), value))),
        };
        changes.extend(Some(state.notes()).filter(|it| !it.is_empty()).map(|it| vec!["notes".into(), self.text(&it)]));
        let [name, sls, comment, warnings] =
            ["name", "__sls__", "comment", "warnings"].map(|key| self.text(&state.text(key)));
        map! { "name" => name, "sls" => sls, "comment" => comment, "warnings" => warnings, "changes" => changes }
    }

    fn text(&self, text: &str) -> String {
        let end =
            text.floor_char_boundary(if self.bytes < ROOM_BYTES { MOST_TEXT_BYTES } else { MOST_TEXT_BYTES_WHEN_FULL });
        let cut =
            if end < text.len() { format!("\n[{} more bytes are left out]", text.len() - end) } else { String::new() };
        printable(&text[..end]).into_owned() + &cut
    }
}

/// Its number. One that is new is added to `fresh`.
fn intern(known: &mut HashMap<[u8; 32], usize>, item: Map, fresh: &mut Vec<Value>) -> usize {
    let (item, next) = (Value::Map(item), known.len());
    *known.entry(Sha256::digest(json::to_string(&item, &json::Style::default())).into()).or_insert_with(|| {
        fresh.push(item);
        next
    })
}

/// Without a `<`, nothing can end the element that holds it.
fn embedded(data: Map) -> String {
    json::to_string(&data.into(), &json::Style { finite_only: true, ..Default::default() }).replace('<', "\\u003c")
}

/// `job` is the heading's facts, and `rows` the lines from [`Rows`].
pub fn write(out: &mut dyn Write, job: Map, rows: &mut dyn Read) -> io::Result<()> {
    let [style, script] = [STYLE, SCRIPT].map(|text| STANDARD.encode(Sha256::digest(text)));
    let policy = format!(
        "default-src 'none'; style-src 'sha256-{style}'; script-src 'sha256-{script}'; base-uri 'none'; \
         form-action 'none'; require-trusted-types-for 'script'"
    );
    write!(
        out,
        "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n\
         <meta http-equiv=\"Content-Security-Policy\" content=\"{policy}\">\n\
         <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
         <title>natron report</title>\n<style>{STYLE}</style>\n{BODY}\
         <script type=\"application/x-ndjson\" id=\"data\">\n{}\n",
        embedded(job)
    )?;
    io::copy(rows, out)?;
    writeln!(out, "</script>\n<script>{SCRIPT}</script>\n</html>")?;
    out.flush()
}
