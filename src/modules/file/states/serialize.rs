//! `file.serialize`.

use super::content::Content;
use super::update::{Update, Writing};
use super::{configparser, fail, require_absolute, toml};
use crate::base::job::Argument;
use crate::base::value::merge;
use crate::base::yaml::dump::{self, Flow};
use crate::base::{Error, Map, Result, Value, json, map, yaml};
use crate::engine::{Check, Ctx, Keywords, OneOrMany, Outcome, Probe, State, states};
use crate::modules::file::functions::changes::HIDDEN;
use crate::modules::file::functions::encoding::encode;
use crate::modules::file::functions::owner::{Mode, Owner};
use crate::modules::file::functions::paths::Name;

states! {
    /// Write data to a file as YAML, JSON, TOML or INI.
    ///
    /// Example:
    ///
    ///     /etc/app.json:
    ///       file.serialize:
    ///         - dataset: {port: 8080}
    ///         - serializer: json
    pub struct Serialize as "file.serialize", Reads {
        /// The file.
        name: Name,
        /// The data.
        dataset: Value = None,
        /// The pillar key that holds the data.
        dataset_pillar: Option<String> = None,
        /// yaml, json, toml, configparser, or one of the tree's `_serializers`; yaml unless given.
        serializer: Option<String> = None,
        /// Another name for `serializer`.
        formatter: Option<String> = None,
        /// Any of indent, sort_keys, default_flow_style, allow_unicode, explicit_start, explicit_end, ensure_ascii;
        /// for configparser, defaults.
        serializer_opts: OneOrMany<Map> = None,
        /// Merge the data into the YAML, JSON or INI that the file holds.
        merge_if_exists: bool = false,
        /// The owner's name or id.
        user: Value = None,
        /// The group's name or id.
        group: Value = None,
        /// The file's mode.
        mode: Mode = None,
        /// If false, a file that is missing stays so.
        create: bool = true,
        /// If false, a file that exists keeps its content.
        replace: bool = true,
        writing: Writing,
        /// Options for reading the file with `merge_if_exists`: configparser's `defaults`.
        deserializer_opts: OneOrMany<Map> = None,
        /// Ignored, as in Salt.
        _kwargs: Keywords,
    }
}

impl State for Serialize {
    type Plan = Update;

    fn check(&self, probe: &Probe) -> Result<Check<Update>> {
        let (name, host) = (&self.name, probe.host());
        require_absolute(name, "serialize")?;
        if !self.create && !host.is_file(name) {
            return Ok(Check::Satisfied(format!("File {name} is not present and is not set for creation")));
        }
        let format = match (&self.serializer, &self.formatter) {
            (Some(_), Some(_)) => return fail("Only one of serializer and formatter are allowed"),
            (one, other) => one.as_ref().or(other.as_ref()).map_or("yaml".into(), |format| format.to_lowercase()),
        };
        let mut data = match &self.dataset_pillar {
            Some(_) if self.dataset.is_truthy() => {
                return fail("Only one of 'dataset' and 'dataset_pillar' is permitted");
            }
            Some(key) => probe.pillar()?.traverse(key, ":").cloned().ok_or_else(|| {
                probe.note_failure(|| crate::engine::notes::suggest_key(&*probe.pillar().ok()?, key, ":"));
                Error::execution(format!("Pillar {key} does not exist"))
            })?,
            None => self.dataset.clone(),
        };
        if data.is_null() {
            return fail("Neither 'dataset' nor 'dataset_pillar' was defined");
        }
        let (old, dates) = self.old_data(probe, &format)?;
        if old.as_ref().is_some_and(|old| old.as_map().is_none() || data.as_map().is_none()) {
            return fail(format!("Cannot merge into {name}: both the file and the dataset must be maps"));
        }
        if let (Some(Value::Map(old)), Value::Map(new)) = (&old, &mut data) {
            let update = std::mem::replace(new, old.clone());
            merge::recursive(new, update);
        }
        let is_kept = old.as_ref() == Some(&data) || (!self.replace && host.is_file(name));
        let unquote = |text: String, date: &String| text.replace(&format!("'{date}'"), date);
        let text = dates.iter().fold(self.text(probe, &format, &data)? + "\n", unquote);
        let Writing { encoding, encoding_errors, show_changes, .. } = &self.writing;
        let content = Content::of(encode(text, encoding.as_deref(), encoding_errors)?);
        let owner = Owner::new(host, &self.user, &self.group, self.mode.bits);
        let mut update = self.writing.compare(probe, name, owner, Some(content).filter(|_| !is_kept))?;
        let is_right = format!("The file {name} is in the correct state");
        if is_kept && !update.is_needed() {
            return Ok(Check::Satisfied(is_right));
        }
        if let (Some(Value::Map(old)), Value::Map(new), true) = (&old, &data, *show_changes && !is_kept) {
            update.changes.insert("diff".into(), differences(old, new).into());
        }
        let mut preview =
            Outcome::pending(format!("Dataset will be serialized and stored into {name}"), update.preview());
        if !update.is_needed() {
            preview = Outcome::settled(true, is_right, Map::new());
        } else if !show_changes {
            preview.changes.insert("diff".into(), HIDDEN.into());
        }
        Ok(match update.lack(probe) {
            Some(why) => Check::Unmet { why, preview },
            None => Check::Change(update, preview),
        })
    }

    fn apply(&self, update: Update, cx: &Ctx, changes: &mut Map) -> Result<String> {
        if update.is_needed() {
            update.perform(cx, changes)
        } else {
            Ok(format!("File {} is in the correct state", self.name))
        }
    }

    fn extra_keys(&self) -> Map {
        if self.merge_if_exists || self.deserializer_opts.0.is_empty() {
            return Map::new();
        }
        map! { "warnings" => vec!["The 'deserializer_opts' option is ignored unless merge_if_exists is set to True."] }
    }
}

impl Serialize {
    /// What the file holds, and the dates in it.
    fn old_data(&self, probe: &Probe, format: &str) -> Result<(Option<Value>, Vec<String>)> {
        if !self.merge_if_exists || !probe.host().is_file(&self.name) {
            return Ok((None, Vec::new()));
        }
        let text = probe.host().read_text(&self.name)?.unwrap_or_default();
        let mut options: Map = self.deserializer_opts.0.iter().flat_map(Map::clone).collect();
        let arguments = with_options(text.as_str().into(), &options);
        if let Some(data) = probe.call_serializer(&format!("{format}.deserialize"), &arguments)? {
            return Ok((Some(data), Vec::new()));
        }
        let data = match format {
            "yaml" => yaml::load_standard(&text, &self.name.0),
            "json" => json::parse(&text).map(|data| (data, Vec::new())),
            "configparser" => configparser::parse(&text, &take_defaults(&mut options)?).map(|data| (data, Vec::new())),
            _ => {
                return Err(Error::unsupported(format!(
                    "merge_if_exists is not supported for the {format} serializer"
                )));
            }
        };
        refuse_leftovers(format, &options)?;
        data.map(|(data, dates)| (Some(data).filter(|data| !data.is_null()), dates))
            .map_err(|error| error.at("Failed to deserialize existing data"))
    }

    /// Without the last newline.
    fn text(&self, probe: &Probe, format: &str, data: &Value) -> Result<String> {
        let mut options: Map = self.serializer_opts.0.iter().flat_map(Map::clone).collect();
        let arguments = with_options(data.clone(), &options);
        if let Some(text) = probe.call_serializer(&format!("{format}.serialize"), &arguments)? {
            return text.as_str().map(Into::into).ok_or_else(|| Error::unsupported("a serializer must return text"));
        }
        let mut take = |key: &str, usual: Value| options.shift_remove(key).unwrap_or(usual);
        let beyond_ascii: fn(char) -> bool = |c| !c.is_ascii();
        let text = match format {
            "json" => {
                let (indent, sort_keys) = (
                    take("indent", 2.into()).as_int::<u8>().map(Into::into),
                    take("sort_keys", true.into()).is_truthy(),
                );
                let escape = take("ensure_ascii", false.into()).is_truthy().then_some(beyond_ascii);
                json::to_string(data, &json::Style { indent, sort_keys, escape, finite_only: false })
            }
            "yaml" => {
                let flow = match take("default_flow_style", false.into()) {
                    Value::Null => Flow::Innermost,
                    flag if flag.is_truthy() => Flow::Always,
                    _ => Flow::Never,
                };
                let (indent, sort_keys) =
                    (take("indent", 2.into()).as_int().unwrap_or(2), take("sort_keys", true.into()).is_truthy());
                let escape = (!take("allow_unicode", self.writing.encoding.is_some().into()).is_truthy())
                    .then_some(beyond_ascii);
                let text = dump::to_string(data, &dump::Style { flow, indent, sort_keys, escape })?;
                let text = text.strip_suffix("\n...\n").or(text.strip_suffix('\n')).unwrap_or(&text);
                // Salt cuts the end marker off again.
                take("explicit_end", Value::Null);
                let is_block = flow != Flow::Always
                    && !text.starts_with(['{', '['])
                    && (data.as_map().is_some() || data.as_list().is_some());
                let start = if is_block { "---\n" } else { "--- " };
                format!("{}{text}", if take("explicit_start", false.into()).is_truthy() { start } else { "" })
            }
            "configparser" => configparser::document(data, &take_defaults(&mut options)?)
                .ok_or_else(|| Error::execution("configparser needs a map of sections, each a map"))?,
            "toml" => data.as_map().and_then(toml::document).ok_or_else(|| {
                Error::execution("toml needs a map, without binary data and without empty items in its lists")
            })?,
            "msgpack" | "yamlex" => {
                return Err(Error::unsupported(format!("natron does not support the {format} serializer")));
            }
            _ => {
                return fail(format!(
                    "The {format} serializer could not be found. It either does not exist or its prerequisites are not installed."
                ));
            }
        };
        refuse_leftovers(format, &options).map(|()| text)
    }
}

/// configparser's one option.
fn take_defaults(options: &mut Map) -> Result<Map> {
    match options.shift_remove("defaults") {
        None | Some(Value::Null) => Ok(Map::new()),
        Some(Value::Map(defaults)) => Ok(defaults),
        Some(_) => fail("The option 'defaults' must be a map"),
    }
}

fn refuse_leftovers(format: &str, options: &Map) -> Result<()> {
    let Some((option, _)) = options.first() else { return Ok(()) };
    Err(Error::unsupported(format!("natron does not support the {format} option '{option}'")))
}

fn with_options(first: Value, options: &Map) -> Vec<Argument> {
    let named = options.iter().map(|(name, value)| Argument::named(&name.to_string(), value.clone()));
    [Argument::positional(first)].into_iter().chain(named).collect()
}

/// Each value that is new or changed, as `old` and `new`.
fn differences(old: &Map, new: &Map) -> Map {
    let difference = |(key, new): (&Value, &Value)| {
        let difference = match (old.get(key), new) {
            (Some(old), new) if old == new => return None,
            (Some(Value::Map(old)), Value::Map(new)) => differences(old, new),
            (old, new) => map! { "new" => new.clone(), "old" => old.cloned().unwrap_or("<_null_>".into()) },
        };
        Some((key.clone(), difference.into()))
    };
    new.iter().filter_map(difference).collect()
}
