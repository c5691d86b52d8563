//! `config.*`: one look-up through the settings, the grains and the pillar.

use crate::base::job::Argument;
use crate::base::pattern::glob_matches;
use crate::base::value::merge::Strategy;
use crate::base::{Error, Map, Result, Value, map};
use crate::engine::{Ctx, functions, sdb};
use crate::modules::pillar::functions::intact;
use crate::render::World;

functions! {
    /// Return the first value found in the settings, the grains, the pillar, and the pillar's `master` key.
    struct Get as "config.get", Reads => get {
        /// A name, or a path such as `nginx:port`.
        key: String,
        /// What to return if it is nowhere.
        default: Value = "",
        /// What separates the steps of the path.
        delimiter: String = ":",
        /// `recurse` or `overwrite`: merge all the places before looking.
        merge: Option<String> = None,
        /// Leave the settings out.
        omit_opts: bool = false,
        /// Leave the pillar out.
        omit_pillar: bool = false,
        /// Leave the pillar's `master` key out.
        omit_master: bool = false,
        /// Leave the grains out.
        omit_grains: bool = false,
    }

    /// Return a top-level key from the same places as `config.get`.
    struct Setting as "config.option", Reads => setting {
        /// The key.
        value: String,
        /// What to return if it is nowhere.
        default: Value = None,
        /// Leave the settings out.
        omit_opts: bool = false,
        /// Leave the grains out.
        omit_grains: bool = false,
        /// Leave the pillar out.
        omit_pillar: bool = false,
        /// Leave the pillar's `master` key out.
        omit_master: bool = false,
        /// Leave all four out.
        omit_all: bool = false,
        /// Take the key for a glob, and return a map of all that match.
        wildcard: bool = false,
    }

    /// Join the maps or lists that a key has in the settings, the pillar's `master` key and the pillar.
    struct Merge as "config.merge", Reads => merge {
        /// The key.
        value: String,
        /// What to return if it is nowhere.
        default: Value = "",
        /// Leave the settings out.
        omit_opts: bool = false,
        /// Leave the pillar's `master` key out.
        omit_master: bool = false,
        /// Leave the pillar out.
        omit_pillar: bool = false,
    }

    /// Return the settings.
    struct Items as "config.items", Reads => items {}

    /// Return the settings whose names start with a word and a dot.
    struct DotVals as "config.dot_vals", Reads => dot_vals {
        /// The word.
        value: String,
    }

    /// Return the argument, or else the `backup_mode` setting.
    struct BackupMode as "config.backup_mode", Reads => backup_mode {
        /// A mode that overrides the setting.
        backup: Value = "",
    }

    /// Return a file mode as four digits.
    struct ManageMode as "config.manage_mode", Reads => manage_mode {
        /// The mode, such as 644.
        mode: Option<String>,
    }

    /// Tell whether a URL has a scheme that Salt fetches files by.
    struct ValidFileproto as "config.valid_fileproto", Reads => valid_fileproto {
        /// The URL.
        uri: String,
    }
}

#[derive(Clone, Copy)]
enum Place {
    Settings,
    Grains,
    Pillar,
    Master,
    Defaults,
}

fn defaults() -> Map {
    map! {
        "test.foo" => "unconfigured",
        "ca.cert_base_path" => "/etc/pki",
        "hosts.file" => "/etc/hosts",
        "aliases.file" => "/etc/aliases",
    }
}

impl Place {
    /// In the order of search, less those that are left out.
    fn all_but([settings, grains, pillar, master]: [bool; 4]) -> impl DoubleEndedIterator<Item = Self> {
        let places = [Self::Settings, Self::Grains, Self::Pillar, Self::Master, Self::Defaults];
        places
            .into_iter()
            .zip([settings, grains, pillar, master, false])
            .filter(|(_, omit)| !omit)
            .map(|(place, _)| place)
    }

    /// With an empty delimiter, the path is one key.
    fn find(self, cx: &Ctx, path: &str, delimiter: &str) -> Result<Option<Value>> {
        let split = path.split_once(delimiter).filter(|_| !delimiter.is_empty());
        let (name, below) = split.map_or((path, None), |(name, below)| (name, Some(below)));
        let descend = |top: Option<&Value>| below.map_or(top, |below| top?.traverse(below, delimiter)).cloned();
        Ok(match (self, name, below) {
            // Salt's settings hold these two as well.
            (Self::Settings, "grains", Some(below)) => Self::Grains.find(cx, below, delimiter)?,
            (Self::Settings, "pillar", Some(below)) => Self::Pillar.find(cx, below, delimiter)?,
            (Self::Settings, "grains", None) => Some(Self::Grains.whole(cx)?.into()),
            (Self::Settings, "pillar", None) => Some(Self::Pillar.whole(cx)?.into()),
            (Self::Settings, ..) => descend(cx.settings().get(name)),
            (Self::Grains, ..) => descend(cx.grains.get(name)?.as_ref()),
            (Self::Pillar, ..) => intact(cx.pillar()?)?.traverse(path, delimiter).cloned(),
            (Self::Master, ..) => descend(intact(cx.pillar()?)?.get("master").and_then(|master| master.get(name))),
            (Self::Defaults, ..) => descend(defaults().get(name)),
        })
    }

    fn whole(self, cx: &Ctx) -> Result<Map> {
        Ok(match self {
            Self::Settings => cx.settings().clone(),
            Self::Grains => cx.grains.all()?,
            Self::Pillar => intact(cx.pillar()?)?.as_map().cloned().unwrap_or_default(),
            Self::Master => intact(cx.pillar()?)?.get("master").and_then(Value::as_map).cloned().unwrap_or_default(),
            Self::Defaults => defaults(),
        })
    }
}

fn first(cx: &Ctx, omitted: [bool; 4], path: &str, delimiter: &str) -> Result<Option<Value>> {
    Place::all_but(omitted).find_map(|place| place.find(cx, path, delimiter).transpose()).transpose()
}

fn get(args: Get, cx: &Ctx) -> Result<Value> {
    if args.delimiter.is_empty() {
        return Err(Error::invocation("the delimiter cannot be empty"));
    }
    let omitted = [args.omit_opts, args.omit_grains, args.omit_pillar, args.omit_master];
    let found = match &args.merge {
        None => first(cx, omitted, &args.key, &args.delimiter)?,
        Some(strategy) => args.merged(cx, strategy)?,
    };
    if let Some(address) = found.as_ref().and_then(Value::as_str).filter(|text| text.starts_with(sdb::SCHEME)) {
        return cx.call("sdb.get", vec![Argument::positional(address)]);
    }
    Ok(found.unwrap_or(args.default))
}

impl Get {
    /// As in Salt, the `omit_` arguments do not apply here.
    fn merged(&self, cx: &Ctx, strategy: &str) -> Result<Option<Value>> {
        if !["recurse", "overwrite"].contains(&strategy) {
            log::warn!("Unsupported merge strategy '{strategy}'. Falling back to 'recurse'.");
        }
        let strategy = if strategy == "overwrite" { Strategy::Overwrite } else { Strategy::Recurse };
        let merge_lists = cx.opts.get("pillar_merge_lists").is_some_and(Value::is_truthy);
        let (name, mut all) = (self.key.split(&self.delimiter).next().unwrap_or_default(), Map::new());
        for place in Place::all_but([false; 4]).rev() {
            if let Some(value) = place.find(cx, name, "")? {
                strategy.merge(&mut all, map! { name => value }, merge_lists);
            }
        }
        Ok(Value::Map(all).traverse(&self.key, &self.delimiter).cloned())
    }
}

fn setting(args: Setting, cx: &Ctx) -> Result<Value> {
    let omitted =
        [args.omit_opts, args.omit_grains, args.omit_pillar, args.omit_master].map(|omit| omit || args.omit_all);
    let default = Some(args.default).filter(|default| !default.is_null());
    if !args.wildcard {
        return Ok(first(cx, omitted, &args.value, "")?.or(default).unwrap_or_else(|| "".into()));
    }
    let mut found = Map::new();
    for place in Place::all_but(omitted).rev() {
        found.extend(place.whole(cx)?.into_iter().filter(|(key, _)| glob_matches(&args.value, &key.to_string())));
    }
    Ok(default.filter(|_| found.is_empty()).unwrap_or(found.into()))
}

fn merge(args: Merge, cx: &Ctx) -> Result<Value> {
    let places = [
        (Place::Settings, args.omit_opts),
        (Place::Master, args.omit_master),
        (Place::Pillar, args.omit_pillar),
        (Place::Defaults, false),
    ];
    let mut joined = Value::Null;
    for (place, _) in places.into_iter().filter(|(_, omit)| !omit) {
        joined = match (joined, place.find(cx, &args.value, "")?.unwrap_or_default()) {
            (Value::Null, found) => found,
            (Value::Map(earlier), Value::Map(found)) => Value::Map(found.into_iter().chain(earlier).collect()),
            (Value::List(earlier), Value::List(found)) => [earlier, found].concat().into(),
            (earlier, _) => earlier,
        };
    }
    Ok(if joined.is_null() { args.default } else { joined })
}

fn items(_: Items, cx: &Ctx) -> Result<Map> {
    Place::Settings.whole(cx)
}

fn dot_vals(args: DotVals, cx: &Ctx) -> Result<Map> {
    let prefix = args.value + ".";
    let all = Place::Master.whole(cx)?.into_iter().chain(Place::Settings.whole(cx)?);
    Ok(all.filter(|(key, _)| key.as_str().is_some_and(|key| key.starts_with(&prefix))).collect())
}

fn backup_mode(args: BackupMode, cx: &Ctx) -> Result<Option<Value>> {
    if args.backup.is_truthy() { Ok(Some(args.backup)) } else { first(cx, [false; 4], "backup_mode", "") }
}

fn manage_mode(args: ManageMode, _: &Ctx) -> Result<Option<String>> {
    let digits = |mode: &str| mode.replace("0o", "0").trim_matches(['"', '\'']).trim_start_matches('0').to_owned();
    Ok(args.mode.map(|mode| format!("{:0>4}", digits(&mode))))
}

fn valid_fileproto(args: ValidFileproto, _: &Ctx) -> Result<bool> {
    let scheme = args.uri.split_once(':').unwrap_or_default().0.to_lowercase();
    Ok(["salt", "file", "http", "https", "ftp", "swift", "s3"].contains(&scheme.as_str()))
}
