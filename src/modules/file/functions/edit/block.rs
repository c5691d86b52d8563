//! `file.blockreplace`.

use super::{Backup, Edit, end_last_line, lines};
use crate::base::pattern::Regex;
use crate::base::{Error, Result, Value};
use crate::engine::{Ctx, functions};
use crate::modules::file::functions::paths::Name;

functions! {
    /// Block options
    pub struct Block {
        /// The line before the block holds this.
        marker_start: String = "#-- start managed zone --",
        /// The block ends where this begins.
        marker_end: String = "#-- end managed zone --",
        /// The block's text.
        pub content: String = "",
        /// If there are no markers, add the block at the end.
        append_if_not_found: bool = false,
        /// If there are no markers, add the block at the start.
        prepend_if_not_found: bool = false,
        /// Keep the old file under its name plus this.
        pub backup: Backup = ".bak",
        /// If there are no markers, add the block before the first line that this regular expression matches.
        insert_before_match: Option<String> = None,
        /// The same, but after that line.
        insert_after_match: Option<String> = None,
        /// Report the diff; else only whether there is one.
        pub show_changes: bool = true,
    }

    /// Replace the text between two markers in a file, and return the diff.
    pub struct BlockReplace as "file.blockreplace" => block_replace {
        /// The file.
        path: Name,
        block: Block,
        /// Only return the diff.
        dry_run: bool = false,
        /// End the text with a newline; `None` does so if it has none.
        append_newline: Option<bool> = false,
    }
}

/// `BEGIN app1` is not found in `BEGIN app10`.
fn find_marker(line: &str, marker: &str) -> Option<usize> {
    let goes_on = |at: usize| {
        marker.ends_with(char::is_alphanumeric) && line[at + marker.len()..].starts_with(char::is_alphanumeric)
    };
    line.match_indices(marker).map(|(at, _)| at).find(|at| !goes_on(*at))
}

impl Block {
    pub fn plan(&self, edit: &mut Edit, content: &str, append_newline: Option<bool>) -> Result<()> {
        let anchors = [&self.insert_before_match, &self.insert_after_match].map(Option::is_some);
        if [self.append_if_not_found, self.prepend_if_not_found]
            .iter()
            .chain(&anchors)
            .filter(|chosen| **chosen)
            .count()
            > 1
        {
            return Err(Error::execution(
                "Only one of append_if_not_found, prepend_if_not_found, insert_before_match, and insert_after_match is permitted",
            ));
        }
        let ending = edit.line_ending();
        if find_marker(content, self.marker_end.trim_end_matches(['\r', '\n'])).is_some() {
            return Err(Error::execution("The content holds marker_end, so the block would grow on every run."));
        }
        let last = if append_newline.unwrap_or(!content.ends_with('\n')) { ending } else { "" };
        let content = content.replace("\r\n", "\n").replace('\n', ending) + last;

        // Inside a block, what precedes `marker_start` on its line.
        let (mut new, mut opening, mut is_found) = (String::new(), None, false);
        for line in lines(&edit.old) {
            let Some(before_start) = opening else {
                opening = find_marker(line, &self.marker_start).map(|start| line[..start].trim());
                new += line;
                continue;
            };
            if let Some(end) = find_marker(line, &self.marker_end) {
                (opening, is_found) = (None, true);
                let is_own_line = ["", before_start].contains(&line[..end].trim());
                let keeps_start = is_own_line && (content.is_empty() || content.ends_with('\n'));
                new.extend([&content, &line[if keeps_start { 0 } else { end }..]]);
            } else if find_marker(line, &self.marker_start).is_some() && !content.contains(&self.marker_start) {
                // All that lies between the two would be lost.
                return Err(Error::execution("Unterminated marked block. marker_start comes again before marker_end."));
            }
        }
        if opening.is_some() {
            return Err(Error::execution("Unterminated marked block. End of file reached before marker_end."));
        }
        if !is_found {
            let rest = new.split_off(self.place_for_new(&edit.old)?);
            end_last_line(&mut new, ending);
            new.extend([
                &self.marker_start,
                ending,
                &content,
                self.marker_end.trim_end_matches(['\r', '\n']),
                ending,
                &rest,
            ]);
        }
        edit.new = new;
        Ok(())
    }

    fn place_for_new(&self, text: &str) -> Result<usize> {
        if self.prepend_if_not_found || self.append_if_not_found {
            return Ok(if self.prepend_if_not_found { 0 } else { text.len() });
        }
        if let Some(pattern) = self.insert_before_match.as_ref().or(self.insert_after_match.as_ref()) {
            let (regex, mut start) = (Regex::new(pattern)?, 0);
            for line in lines(text) {
                if regex.occurs_in(line)? {
                    return Ok(if self.insert_before_match.is_some() { start } else { start + line.len() });
                }
                start += line.len();
            }
        }
        Err(Error::execution("Cannot edit marked block. Markers were not found in file."))
    }
}

fn block_replace(args: BlockReplace, cx: &Ctx) -> Result<Value> {
    let mut edit = Edit::open(cx.host(), &args.path)?;
    args.block.plan(&mut edit, &args.block.content, args.append_newline)?;
    if !args.dry_run {
        edit.commit(cx, &args.block.backup)?;
    }
    Ok(edit.report(args.block.show_changes))
}
