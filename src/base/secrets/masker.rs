//! Finds secrets in text, in one pass.

use std::collections::HashSet;
use std::ops::Range;

use aho_corasick::automaton::Automaton;
use aho_corasick::nfa::noncontiguous::NFA;
use base64::Engine;
use indexmap::IndexSet;

use super::{MASK, names};
use crate::base::{Value, json, text};

/// A shorter secret counts only as a whole word.
const SHORTEST_PART: usize = 6;
/// A shorter line of a secret is too common, as `}` is, to be sought outside a diff.
const SHORTEST_LINE: usize = 8;
/// The automaton holds only this much of each form, which keeps it small and finds a secret that was cut short.
const START: usize = 48;
/// A longer secret is sought by its lines alone.
const LONGEST_WHOLE: usize = 16 << 10;

#[derive(Default)]
pub struct Masker {
    forms: IndexSet<Vec<u8>>,
    starts: Option<NFA>,
    /// Every line of every secret, however short.
    lines: HashSet<Vec<u8>>,
    /// The lines of private keys. Some are public, and so are found in that key's certificates too.
    key_lines: HashSet<Vec<u8>>,
    /// The secrets that are too short to be sought, and count only as a whole value.
    short: HashSet<Vec<u8>>,
}

/// The secret as JSON, Python, YAML, a shell, XML, an address and base64 have it.
pub(super) fn written_forms(secret: &[u8]) -> Vec<Vec<u8>> {
    let encoded = base64::engine::general_purpose::STANDARD_NO_PAD.encode(secret);
    // Its last character may depend on what follows.
    let encoded = &encoded[..secret.len() / 3 * 4];
    let mut forms: Vec<Vec<u8>> = (secret.len() >= SHORTEST_PART).then(|| encoded.into()).into_iter().collect();
    let inside = |quoted: String| quoted[1..quoted.len() - 1].to_owned();
    let Ok(text) = str::from_utf8(secret) else {
        forms.push(text::lossy(secret.into()).into());
        return forms;
    };
    if !text.bytes().all(|byte| byte.is_ascii_alphanumeric()) {
        let escapes = [None, Some((|_| true) as fn(char) -> bool)];
        let in_json =
            |text: &str, escape| inside(json::to_string(&text.into(), &json::Style { escape, ..Default::default() }));
        let mut all = escapes.map(|escape| in_json(text, escape)).to_vec();
        // Jinja's `tojson`.
        let for_html = |text: String, c: char| text.replace(c, &format!("\\u{:04x}", u32::from(c)));
        all.push("<>&'".chars().fold(all[1].clone(), for_html));
        all.extend([in_json(&all[1], None), inside(Value::from(text).repr())]);
        all.extend(["''", r"\'", r"'\''", r#"'"'"'"#].map(|quote| text.replace('\'', quote)));
        let xml = text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
        all.extend([xml.replace('"', "&#34;").replace('\'', "&#39;"), xml]);
        const RESERVED: &percent_encoding::AsciiSet =
            &percent_encoding::NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');
        let address = percent_encoding::utf8_percent_encode(text, RESERVED).to_string();
        all.extend([address.replace("%2F", "/"), address.replace("%20", "+"), address]);
        forms.extend(all.into_iter().map(String::into_bytes));
    }
    forms
}

impl Masker {
    pub(super) fn new<'a>(secrets: impl Iterator<Item = &'a [u8]>) -> Self {
        let mut masker = Self::default();
        for secret in secrets {
            if names::is_trivial(secret) {
                masker.short.insert(secret.into());
            } else if secret.len() <= LONGEST_WHOLE || !secret.contains(&b'\n') {
                masker.forms.insert(secret.into());
                masker.forms.extend(written_forms(secret));
            }
            let is_key = secret.starts_with(b"-----BEGIN ") && secret.ends_with(b"PRIVATE KEY-----");
            for line in secret.split(|byte| *byte == b'\n').map(<[u8]>::trim_ascii).filter(|line| !line.is_empty()) {
                masker.lines.insert(line.into());
                // A certificate has the same frame as a key.
                if line.len() >= SHORTEST_LINE && !line.starts_with(b"-----") {
                    masker.forms.insert(line.into());
                    masker.key_lines.extend(is_key.then(|| line.into()));
                }
                let text = str::from_utf8(line).unwrap_or_default();
                masker
                    .forms
                    .extend(names::labelled(text).map(|value| text[value].trim_matches(['"', '\'', ',', ';']).into()));
            }
        }
        masker.forms.retain(|form| form.len() >= names::SHORTEST);
        let starts = masker.forms.iter().map(|form| &form[..start_length(form)]);
        masker.starts = (!masker.forms.is_empty()).then(|| NFA::new(starts).expect("the starts fit into memory"));
        masker
    }

    pub fn is_empty(&self) -> bool {
        self.lines.is_empty()
    }

    pub(super) fn is_line(&self, line: &str) -> bool {
        self.lines.contains(line.trim_ascii().as_bytes())
    }

    /// Where secrets are, in order. Those that overlap or touch are one span.
    pub(super) fn spans(&self, text: &[u8]) -> Vec<Range<usize>> {
        if !self.short.is_empty() && self.short.contains(text.trim_ascii()) {
            return std::iter::once(text.len() - text.trim_ascii_start().len()..text.trim_ascii_end().len()).collect();
        }
        let mut spans: Vec<Range<usize>> = Vec::new();
        let found = self.starts.iter().flat_map(|starts| starts.try_find_overlapping_iter(text.into())).flatten();
        let is_public = !self.key_lines.is_empty() && names::is_public_document(text);
        for found in found {
            let (form, start) = (&self.forms[found.pattern().as_usize()], found.start());
            if is_public && self.key_lines.contains(form) {
                continue;
            }
            let end = start + form.iter().zip(&text[start..]).take_while(|(ours, theirs)| ours == theirs).count();
            let is_in_word = |at: Option<usize>| at.and_then(|at| text.get(at)).is_some_and(u8::is_ascii_alphanumeric);
            if form.len() < SHORTEST_PART && (is_in_word(start.checked_sub(1)) || is_in_word(Some(end))) {
                continue;
            }
            let mut span = start..end;
            while let Some(last) = spans.pop_if(|last| last.end >= span.start) {
                span = last.start.min(span.start)..last.end.max(span.end);
            }
            spans.push(span);
        }
        spans
    }

    /// `None` if it holds no secret.
    pub fn bytes(&self, text: &[u8]) -> Option<Vec<u8>> {
        let spans = Some(self.spans(text)).filter(|spans| !spans.is_empty())?;
        let (mut masked, mut done) = (Vec::with_capacity(text.len()), 0);
        for span in spans {
            masked.extend([&text[done..span.start], MASK.as_bytes()].concat());
            done = span.end;
        }
        masked.extend(&text[done..]);
        Some(masked)
    }

    pub(super) fn plain(&self, text: String) -> String {
        self.bytes(text.as_bytes()).map_or(text, text::lossy)
    }
}

/// All keys of a kind begin alike, so their start must reach past that.
fn start_length(form: &[u8]) -> usize {
    form.len().min(if form.starts_with(b"-----") { 4 * START } else { START })
}
