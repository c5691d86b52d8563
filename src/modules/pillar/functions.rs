//! `pillar.*`: the data that the master keeps for this host. A job's result shows it masked, unless `unmask` is set.

use std::path::{Component, Path, PathBuf};
use std::rc::Rc;

use crate::base::secrets::MASK;
use crate::base::value::merge;
use crate::base::{Error, Map, Result, Value};
use crate::engine::{Ctx, PillarRequest, Rest, Unsupported, functions};
use crate::modules::grains::functions::choose;
use crate::render::World;

/// Salt's own status for a pillar that did not compile.
const PILLAR_FAILURE: i32 = 5;

functions! {
    /// Tell whether `pillar_roots` holds a file. It is meant for pillar files, which render where those roots are.
    struct FileExists as "pillar.file_exists", Reads => file_exists {
        /// Its path below a root.
        path: PathBuf,
        /// Look in this environment alone.
        saltenv: Option<String> = None,
    }

    /// Pillar options
    struct Choice {
        /// Compile the pillar from this environment alone.
        pillarenv: Option<String> = None,
        /// The same, if `pillarenv_from_saltenv` is set.
        saltenv: Option<String> = None,
        /// Show the values. They are masked in a job's result, and never in a template or state.
        unmask: Option<bool> = None,
    }

    /// Pillar selection
    struct Selection {
        /// Only these keys or paths.
        args: Rest<String>,
        /// Data to merge into the pillar.
        pillar: Option<Map> = None,
        _pillar_enc: Unsupported = None,
        choice: Choice,
    }

    /// Return one value of the pillar.
    ///
    /// Example:
    ///
    ///     natron ssh '*' pillar.get nginx:port default=80
    struct Get as "pillar.get" | "pillar.fetch", Reads => get {
        /// Its key, or a path such as `apache:ports:0`.
        key: String,
        /// What to return if there is none.
        default: Value = "",
        /// Merge the value into `default`, if both are maps or both are lists.
        merge: bool = false,
        /// With `merge`, merge the lists inside too; by default as `pillar_merge_lists` says.
        merge_nested_lists: Option<bool> = None,
        /// Separates the parts of the path.
        delimiter: String = ":",
        choice: Choice,
    }

    /// Return some values of the pillar, as a map.
    struct Item as "pillar.item", Reads => item {
        /// Their keys or paths.
        args: Rest<String>,
        /// The value of those that are missing.
        default: Value = "",
        /// Separates the parts of a path.
        delimiter: String = ":",
        choice: Choice,
    }

    /// Return the whole pillar.
    ///
    /// Example:
    ///
    ///     natron ssh web1 pillar.items
    struct Items as "pillar.items" | "pillar.data", Reads => items { selection: Selection }

    /// Return the pillar's top-level keys.
    struct Ls as "pillar.ls", Reads => ls { selection: Selection }

    /// Return the pillar with the name of its type in place of each value.
    struct Obfuscate as "pillar.obfuscate", Reads => obfuscate { selection: Selection }

    /// Return the pillar, unmasked.
    struct Raw as "pillar.raw", Reads => raw {
        /// Only this top-level key.
        key: Option<String> = None,
        /// Show the values.
        unmask: bool = true,
    }

    /// Return the keys of a map in the pillar.
    struct Keys as "pillar.keys", Reads => keys {
        /// Its key or path.
        key: String,
        /// Separates the parts of the path.
        delimiter: String = ":",
    }

    /// Pick the entry of a map whose key matches a value of the pillar.
    struct FilterBy as "pillar.filter_by", Reads => filter_by {
        /// The choices. Its keys may hold wildcards.
        lookup_dict: Map,
        /// The value's key or path. Of a list, the first item that matches counts.
        pillar: String,
        /// A map to merge into the result.
        merge: Value = None,
        /// The key to use if none matches.
        default: Value = "default",
        /// The key of an entry that the result is merged into.
        base: Value = None,
    }
}

fn is_on(cx: &Ctx, setting: &str) -> bool {
    cx.opts.get(setting).is_some_and(Value::is_truthy)
}

/// A default taken from a broken pillar would pass for the truth.
pub fn intact(pillar: Rc<Value>) -> Result<Rc<Value>> {
    let Some(errors) = pillar.get("_errors").and_then(Value::as_list) else { return Ok(pillar) };
    let errors: Vec<_> = errors.iter().map(Value::to_string).collect();
    Err(Error::execution(format!("Pillar failed to render with the following messages:\n{}", errors.join("\n"))))
}

fn replace_scalars(value: Value, replace: fn(Value) -> Value) -> Value {
    match value {
        Value::Map(map) => {
            Value::Map(map.into_iter().map(|(key, inner)| (key, replace_scalars(inner, replace))).collect())
        }
        Value::List(items) => items.into_iter().map(|item| replace_scalars(item, replace)).collect(),
        scalar => replace(scalar),
    }
}

fn masked_unless(unmask: bool, value: Value) -> Value {
    if unmask { value } else { replace_scalars(value, |scalar| if scalar.is_truthy() { MASK.into() } else { scalar }) }
}

impl Choice {
    fn pillar(&self, cx: &Ctx, overrides: Map) -> Result<Rc<Value>> {
        if self.pillarenv.is_none() && self.saltenv.is_none() && overrides.is_empty() {
            return cx.pillar();
        }
        cx.compile_pillar(PillarRequest {
            saltenv: self.saltenv.clone(),
            pillarenv: self.pillarenv.clone(),
            overrides,
            ..PillarRequest::default()
        })
    }

    fn shown(&self, cx: &Ctx, value: Value) -> Value {
        masked_unless(self.unmask.unwrap_or(!cx.is_called_directly()), value)
    }
}

fn pick(pillar: &Value, paths: &[String], delimiter: &str, default: &Value) -> Value {
    Value::Map(
        paths.iter().map(|path| (path.into(), pillar.traverse(path, delimiter).unwrap_or(default).clone())).collect(),
    )
}

impl Selection {
    fn data(&mut self, cx: &Ctx) -> Result<Value> {
        // The whole pillar is that of now, and not the one that a minion holds.
        if self.args.0.is_empty() && cx.is_called_directly() {
            cx.forget_pillar();
        }
        let pillar = self.choice.pillar(cx, self.pillar.take().unwrap_or_default())?;
        if !self.args.0.is_empty() {
            return Ok(pick(&*intact(pillar)?, &self.args.0, ":", &"".into()));
        }
        if pillar.get("_errors").is_some() {
            cx.set_retcode(PILLAR_FAILURE);
        }
        Ok(Rc::unwrap_or_clone(pillar))
    }
}

fn get(args: Get, cx: &Ctx) -> Result<Value> {
    let pillar = intact(args.choice.pillar(cx, Map::new())?)?;
    let value = match (pillar.traverse(&args.key, &args.delimiter).cloned(), args.default) {
        (Some(Value::Map(found)), Value::Map(mut merged)) if args.merge => {
            let lists = args.merge_nested_lists.unwrap_or(is_on(cx, "pillar_merge_lists"));
            merge::recursive_with(&mut merged, found, lists);
            merged.into()
        }
        (Some(Value::List(found)), Value::List(mut merged)) if args.merge => {
            merge::extend_with_new(&mut merged, found);
            merged.into()
        }
        (Some(found), _) => found,
        (None, Value::Str(default)) if default.is_empty() && is_on(cx, "pillar_raise_on_missing") => {
            return Err(Error::execution(format!("Pillar key not found: {}", args.key)));
        }
        (None, default) => default,
    };
    Ok(args.choice.shown(cx, value))
}

fn item(args: Item, cx: &Ctx) -> Result<Value> {
    let pillar = intact(args.choice.pillar(cx, Map::new())?)?;
    let default = if args.default.is_null() { "".into() } else { args.default };
    Ok(args.choice.shown(cx, pick(&pillar, &args.args.0, &args.delimiter, &default)))
}

fn items(mut args: Items, cx: &Ctx) -> Result<Value> {
    let data = args.selection.data(cx)?;
    let errors = data.get("_errors").cloned();
    let choice = &mut args.selection.choice;
    if args.selection.args.0.is_empty() && cx.opts.get("pillar_mask_output").is_some_and(|flag| !flag.is_truthy()) {
        choice.unmask.get_or_insert(true);
    }
    let mut shown = choice.shown(cx, data);
    if let Value::Map(map) = &mut shown {
        map.extend(errors.map(|errors| ("_errors".into(), errors)));
    }
    Ok(shown)
}

fn ls(mut args: Ls, cx: &Ctx) -> Result<Value> {
    Ok(args.selection.data(cx)?.as_map().into_iter().flat_map(|map| map.keys()).cloned().collect())
}

fn obfuscate(mut args: Obfuscate, cx: &Ctx) -> Result<Value> {
    let data = args.selection.data(cx)?;
    Ok(replace_scalars(args.selection.choice.shown(cx, data), |scalar| {
        Value::from(match scalar {
            Value::Bool(_) => "<bool>",
            Value::Int(_) => "<int>",
            Value::Float(_) => "<float>",
            Value::Bytes(_) => "<bytes>",
            Value::Null => "<NoneType>",
            _ => "<str>",
        })
    }))
}

fn raw(args: Raw, cx: &Ctx) -> Result<Value> {
    let pillar = intact(cx.pillar()?)?;
    let value = match args.key.filter(|key| !key.is_empty()) {
        Some(key) => pillar.get(&key).cloned().unwrap_or_else(|| Map::new().into()),
        None => Rc::unwrap_or_clone(pillar),
    };
    Ok(masked_unless(args.unmask, value))
}

fn keys(args: Keys, cx: &Ctx) -> Result<Value> {
    match intact(cx.pillar()?)?.traverse(&args.key, &args.delimiter) {
        Some(Value::Map(map)) => Ok(map.keys().cloned().collect()),
        Some(_) => Err(Error::execution(format!("Pillar value in key {} is not a dict", args.key))),
        None => Err(Error::execution(format!("Pillar key not found: {}", args.key))),
    }
}

fn filter_by(args: FilterBy, cx: &Ctx) -> Result<Value> {
    let value = intact(cx.pillar()?)?.traverse(&args.pillar, ":").cloned();
    choose(value, &args.lookup_dict, args.merge, &args.default, &args.base)
}

fn file_exists(args: FileExists, cx: &Ctx) -> Result<bool> {
    // The path may be made from a host's grains.
    let stays_below = args.path.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
    let environments = cx.settings().get("pillar_roots").and_then(Value::as_map).into_iter().flatten();
    let chosen = environments.filter(|(name, _)| args.saltenv.is_none() || name.as_str() == args.saltenv.as_deref());
    let mut roots = chosen.filter_map(|(_, roots)| roots.as_list()).flatten().filter_map(Value::as_str);
    Ok(stays_below && roots.any(|root| cx.host().is_file(&Path::new(root).join(&args.path))))
}
