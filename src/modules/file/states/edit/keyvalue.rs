//! `file.keyvalue`.

use super::{fail, require_absolute};
use crate::base::{Map, Result, Value, map};
use crate::engine::{Check, Ctx, Outcome, Probe, State, Unsupported, states};
use crate::modules::file::functions::edit::{Backup, Edit, end_last_line, lines};
use crate::modules::file::functions::paths::Name;

states! {
    /// Set the values of keys in a file of `key=value` lines.
    ///
    /// Example:
    ///
    ///     /etc/default/app:
    ///       file.keyvalue:
    ///         - key: WORKERS
    ///         - value: '4'
    pub struct KeyValue as "file.keyvalue", Reads {
        /// The file.
        name: Name,
        /// One key.
        key: Option<String> = None,
        /// Its value.
        value: Value = None,
        /// Several keys with their values.
        key_values: Option<Map> = None,
        /// What stands between a key and its value.
        separator: String = "=",
        /// Add missing keys at the end.
        append_if_not_found: bool = false,
        /// Add missing keys at the start.
        prepend_if_not_found: bool = false,
        _search_only: Unsupported = false,
        /// Report the diff.
        show_changes: bool = true,
        /// A missing file is no failure.
        ignore_if_missing: bool = false,
        /// How many lines each key is to have; further ones are removed. -1 keeps all.
        count: i32 = 1,
        /// Comment characters to take off a key's line.
        uncomment: Option<String> = None,
        /// Letter case does not count in keys.
        key_ignore_case: bool = false,
        /// Letter case does not count in values.
        value_ignore_case: bool = false,
        /// Make the file if it is missing.
        create_if_missing: bool = false,
        /// Remove the lines that have none of the keys.
        prune: bool = false,
    }
}

struct Pair<'a> {
    key: String,
    value: &'a Value,
    /// How many more lines it may have.
    room: i32,
    is_found: bool,
    /// Whether a line has it at the margin. The indented ones may then belong to sections such as sshd's `Match`.
    is_at_margin: bool,
    /// Whether a line that is no comment has it.
    is_live: bool,
}

/// The edit, with Salt's own form of diff for this state.
pub struct KeyValuePlan {
    edit: Edit,
    diff: Vec<String>,
    changed: usize,
    deleted: usize,
}

fn folded(text: &str, ignore_case: bool) -> String {
    if ignore_case { text.to_lowercase() } else { text.to_owned() }
}

impl KeyValue {
    fn pairs(&self) -> Result<Vec<Pair<'_>>> {
        let pair = |key: String, value| Pair {
            key,
            value,
            room: self.count,
            is_found: false,
            is_at_margin: false,
            is_live: false,
        };
        match (self.key.as_ref().filter(|_| !self.value.is_null()), &self.key_values) {
            (Some(_), Some(_)) => fail("file.keyvalue can not combine key_values with key and value"),
            (Some(key), None) => Ok(vec![pair(key.clone(), &self.value)]),
            (None, Some(all)) if !all.is_empty() => {
                Ok(all.iter().map(|(key, value)| pair(key.to_string(), value)).collect())
            }
            (None, _) => fail("file.keyvalue key and value not supplied and key_values is empty"),
        }
    }

    fn uncommented<'a>(&self, line: &'a str) -> &'a str {
        let is_mark = |c: char| self.uncomment.as_ref().is_some_and(|marks| marks.contains(c));
        line.trim_start_matches(|c| c == ' ' || c == '\t' || is_mark(c))
    }

    /// A line's key, what stands between that and its value, and the value, if the key is `wanted`.
    fn split<'a>(&self, live: &'a str, wanted: &str) -> Option<[&'a str; 3]> {
        let (key, rest) = live.split_at_checked(wanted.len())?;
        let (mark, blanks) = (self.separator.trim(), [' ', '\t']);
        let value = rest.trim_start_matches(blanks).strip_prefix(mark)?.trim_start_matches(blanks);
        let between = &rest[..rest.len() - value.len()];
        let is_it = folded(key, self.key_ignore_case) == folded(wanted, self.key_ignore_case);
        (is_it && (!between.is_empty() || self.separator.is_empty())).then_some([key, between, value])
    }

    /// What becomes of one line.
    fn rewrite(&self, line: &str, pairs: &mut [Pair], plan: &mut KeyValuePlan) -> String {
        let live = self.uncommented(line);
        let found = pairs.iter_mut().find_map(|pair| Some((self.split(live, pair.key.trim())?, pair)));
        let Some(([key, between, value], pair)) = found else { return line.into() };
        let wanted = pair.value.to_string();
        let is_right = folded(value.trim(), self.value_ignore_case) == folded(wanted.trim(), self.value_ignore_case);
        let (margin, room) = (&line[..line.len() - live.len()], pair.room);
        let is_comment = !margin.trim().is_empty();
        let is_passed_over = match room {
            _ if is_comment => room == 0 || (room < 0 && (pair.is_live || pair.is_found)),
            _ if margin.is_empty() => false,
            0 => self.count != 0 || pair.is_at_margin,
            _ => pair.is_at_margin,
        };
        if is_passed_over {
            return line.into();
        }
        pair.room -= i32::from(room > 0);
        pair.is_found = true;
        if room != 0 && is_right && !is_comment {
            return line.into();
        }
        plan.changed += 1;
        plan.diff.push(format!("- {line}"));
        if room == 0 {
            return String::new();
        }
        let between = if between.starts_with([' ', '\t']) { between } else { &self.separator };
        let new = format!("{}{key}{between}{}", if is_comment { "" } else { margin }, wanted.trim_end_matches('\n'));
        plan.diff.push(match pair.value {
            Value::Bool(_) => format!("+ {new} (from bool type)\n"),
            Value::Int(_) => format!("+ {new} (from int type)\n"),
            Value::Float(_) => format!("+ {new} (from float type)\n"),
            _ => format!("+ {new}\n"),
        });
        new + if line.ends_with("\r\n") { "\r\n" } else { "\n" }
    }

    fn plan(&self, edit: Edit, appends: bool) -> Result<KeyValuePlan> {
        let (mut pairs, old, ending) = (self.pairs()?, edit.old.clone(), edit.line_ending());
        if let Some(pair) = pairs.iter().find(|pair| format!("{}{}", pair.key, pair.value).trim_end().contains('\n')) {
            return fail(format!(
                "The value of {} has a line break, so it would be added again on every run",
                pair.key
            ));
        }
        for pair in &mut pairs {
            let has_it = |text: &str| self.split(text, pair.key.trim()).is_some();
            pair.is_at_margin = lines(&old).any(has_it);
            pair.is_live = lines(&old).any(|line| has_it(line.trim_start()));
        }
        let (mut plan, mut new, mut pruned) =
            (KeyValuePlan { edit, diff: Vec::new(), changed: 0, deleted: 0 }, String::new(), Vec::new());
        for line in lines(&old) {
            if self.prune && !pairs.iter().any(|pair| self.split(self.uncommented(line), pair.key.trim()).is_some()) {
                pruned.push(line);
            } else {
                new += &self.rewrite(line, &mut pairs, &mut plan);
            }
        }
        let missing = pairs.iter().filter(|pair| self.count != 0 && !pair.is_found);
        let mut missing: Vec<_> = missing
            .map(|pair| {
                format!("{}{}{}{ending}", pair.key, self.separator, pair.value.to_string().trim_end_matches('\n'))
            })
            .collect();
        if !missing.is_empty() && (appends || self.prepend_if_not_found) {
            plan.changed += missing.len();
            if !appends {
                missing.reverse();
            }
            let added = missing.iter().map(|line| format!("+ {line}"));
            if appends {
                plan.diff.extend(["- <EOF>\n".into()].into_iter().chain(added).chain(["+ <EOF>\n".into()]));
                end_last_line(&mut new, ending);
                new += &missing.concat();
            } else {
                plan.diff.splice(..0, ["  <SOF>\n".into()].into_iter().chain(added));
                new.insert_str(0, &missing.concat());
            }
        }
        for line in &pruned {
            plan.diff.insert(plan.diff.len().min(1), format!("- {line}"));
        }
        (plan.deleted, plan.edit.new) = (pruned.len(), new);
        Ok(plan)
    }

    fn changes(&self, plan: &KeyValuePlan) -> Map {
        // Without any change to show, nothing that watches this state would run.
        map! { "diff" => if self.show_changes { plan.diff.concat() } else { "<show_changes=False>".into() } }
    }
}

impl State for KeyValue {
    type Plan = KeyValuePlan;

    fn check(&self, probe: &Probe) -> Result<Check<KeyValuePlan>> {
        let name = &self.name;
        require_absolute(name, "keyvalue")?;
        let plan = match probe.host().info(name, true)? {
            Some(_) => self.plan(Edit::open(probe.host(), name)?, self.append_if_not_found)?,
            None if self.create_if_missing => self.plan(Edit::create(name), true)?,
            None if self.ignore_if_missing => return Ok(Check::Satisfied(format!("unable to open {name}"))),
            None => return fail(format!("unable to open {name}")),
        };
        if !plan.edit.changes_text() {
            return Ok(Check::Satisfied(String::new()));
        }
        let mut comment =
            format!("File {name} is set to be changed ({} lines modified, {} deleted)", plan.changed, plan.deleted);
        if self.show_changes {
            comment += &format!("\nPredicted diff:\n\r\t\t{}", plan.diff.join("\r\t\t"));
        }
        let preview = Outcome::pending(comment, self.changes(&plan));
        Ok(Check::Change(plan, preview))
    }

    fn apply(&self, plan: KeyValuePlan, cx: &Ctx, changes: &mut Map) -> Result<String> {
        plan.edit.commit(cx, &Backup::default())?;
        *changes = self.changes(&plan);
        Ok(format!("Changed {}, deleted {} lines", plan.changed, plan.deleted))
    }
}
