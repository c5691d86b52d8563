//! The `stack` external pillar: a list of YAML files, each of which sees what the earlier ones made.

use std::path::Path;
use std::rc::Rc;

use super::Compiler;
use crate::base::config::matching_paths;
use crate::base::job::Argument;
use crate::base::secrets::Secrets;
use crate::base::{Error, Map, Result, Value, map, text, yaml};
use crate::engine::Ctx;
use crate::render::{Python, Renderer, Template, World};

const TRAVERSE: &str = "stack.traverse";
/// Gives a file, on its first line, the names that Salt's has.
const PRELUDE: &str = "{% set __salt__, __grains__, __opts__ = salt, grains, opts %}\
    {% set __stack__ = {'traverse': salt['stack.traverse'], 'cfg_path': stack_file} %}";

impl Compiler<'_> {
    pub(super) fn stack(&self, setting: &Value, pillar: &Map) -> Result<Map> {
        let mut stack = Map::new();
        let mut settings = self.cx.settings().clone().with("allow_undefined", true.into());
        settings.retain(|key, _| !key.to_string().starts_with("jinja_"));
        for file in self.stack_files(setting, pillar)?.iter().filter(|file| self.cx.host().is_file(file.as_ref())) {
            let folder = Path::new(file).parent().unwrap_or(Path::new("/"));
            let (world, renderer) = (Files { cx: self.cx, folder, settings: &settings }, Renderer::default());
            let render = |path: &Path, stack: &Map| {
                let (origin, text) = (&path.display().to_string(), format!("{PRELUDE}{}", text::read_file(path)?));
                let variables = map! {
                    "stack" => stack.clone(), "pillar" => pillar.clone(), "minion_id" => self.cx.id,
                    "pillarenv" => self.pillarenv(), "stack_file" => file, "ymlpath" => origin,
                };
                // Salt's stack uses Jinja as it comes, which drops the last line break.
                let text = text.strip_suffix("\r\n").or(text.strip_suffix('\n')).unwrap_or(&text);
                renderer.text(&world, "jinja", &Template { text, origin, variables, ..Template::default() })
            };
            let listed = render(file.as_ref(), &stack)?;
            let as_list = yaml::load(&listed, file)
                .ok()
                .and_then(|it| Some(it.as_list()?.iter().map(Value::to_string).collect()));
            let patterns: Vec<String> = as_list.unwrap_or_else(|| listed.lines().map(Into::into).collect());
            for pattern in patterns.iter().map(|pattern| pattern.trim()).filter(|pattern| !pattern.is_empty()) {
                // A grain may be a part of it.
                if pattern.split('/').any(|step| step == "..") {
                    return Err(Error::execution(format!("{file}: {pattern} leads out of its folder")));
                }
                for path in matching_paths(&folder.join(pattern)).iter().filter(|path| self.cx.host().is_file(path)) {
                    if let Value::Map(data) = yaml::load(&render(path, &stack)?, &path.display().to_string())? {
                        merge_maps(&mut stack, data).map_err(|error| error.at(path.display()))?;
                    }
                }
            }
        }
        Ok(stack)
    }

    /// Files, or for each `grains:KEY`, `pillar:KEY` or `opts:KEY` the files by its value.
    fn stack_files(&self, setting: &Value, pillar: &Map) -> Result<Vec<String>> {
        let list = |files: &Value| -> Vec<_> {
            let files = files.as_list().unwrap_or(std::slice::from_ref(files));
            files.iter().map(|file| file.to_string().replace("__env__", self.dynamic_env())).collect()
        };
        let Value::Map(choices) = setting else { return Ok(list(setting)) };
        let mut files = Vec::new();
        for (key, by_value) in choices {
            let value = match key.to_string().split_once(':') {
                Some(("grains", path)) => self.cx.grain(path, ":")?,
                Some(("pillar", path)) => Value::from(pillar.clone()).traverse(path, ":").cloned(),
                Some(("opts", "pillarenv" | "saltenv")) => Some(self.dynamic_env().into()),
                Some(("opts", path)) => Value::from(self.cx.settings().clone()).traverse(path, ":").cloned(),
                _ => return Err(Error::config(format!("'{key}' must start with grains:, pillar: or opts:"))),
            };
            let for_any = by_value.get("__env__").filter(|_| value == Some(self.dynamic_env().into()));
            files.extend(
                for_any.or_else(|| by_value.as_map()?.get(&value.unwrap_or_default())).into_iter().flat_map(list),
            );
        }
        Ok(files)
    }
}

#[derive(PartialEq)]
enum Strategy {
    MergeLast,
    MergeFirst,
    Remove,
    Overwrite,
}

impl Strategy {
    fn named(name: Option<Value>) -> Result<Self> {
        Ok(match name.map(|name| name.to_string()).as_deref() {
            None | Some("merge-last") => Self::MergeLast,
            Some("merge-first") => Self::MergeFirst,
            Some("remove") => Self::Remove,
            Some("overwrite") => Self::Overwrite,
            Some(other) => {
                return Err(Error::config(format!(
                    "'{other}' is not one of merge-last, merge-first, remove and overwrite"
                )));
            }
        })
    }
}

/// Takes the `__` out of a list's first item.
fn take_marker(items: &mut Vec<Value>) -> Option<Value> {
    items.first()?.get("__").cloned().inspect(|_| drop(items.remove(0)))
}

fn without_markers(mut value: Value) -> Value {
    match &mut value {
        Value::Map(map) => {
            map.shift_remove("__");
            map.values_mut().for_each(|inner| *inner = without_markers(std::mem::take(inner)));
        }
        Value::List(items) => drop(take_marker(items)),
        _ => {}
    }
    value
}

fn merge_maps(stack: &mut Map, mut data: Map) -> Result<()> {
    let strategy = Strategy::named(data.shift_remove("__"))?;
    if strategy == Strategy::Overwrite {
        stack.clear();
    }
    for (key, mut new) in data {
        if strategy == Strategy::Remove {
            stack.shift_remove(&key);
            continue;
        }
        let Some(old) = stack.get_mut(&key) else {
            stack.insert(key, without_markers(new));
            continue;
        };
        if strategy == Strategy::MergeFirst {
            new = std::mem::replace(old, without_markers(new));
        }
        match (old, new) {
            (Value::Map(old), Value::Map(new)) => merge_maps(old, new)?,
            (Value::List(old), Value::List(mut new)) => match Strategy::named(take_marker(&mut new))? {
                Strategy::MergeLast => old.extend(new),
                Strategy::MergeFirst => drop(old.splice(..0, new)),
                Strategy::Remove => old.retain(|item| !new.contains(item)),
                Strategy::Overwrite => *old = new,
            },
            (old, new) => *old = without_markers(new),
        }
    }
    Ok(())
}

/// Imports come from the folder of the stack's list.
struct Files<'a> {
    cx: &'a Ctx<'a>,
    folder: &'a Path,
    settings: &'a Map,
}

impl World for Files<'_> {
    fn source(&self, _: &str, path: &str) -> Result<Option<Rc<[u8]>>> {
        let text = self.cx.host().read_text(&self.folder.join(crate::engine::fileserver::normalize(path)?))?;
        Ok(text.map(|text| format!("{PRELUDE}{text}").into_bytes().into()))
    }

    fn has_function(&self, name: &str) -> bool {
        name == TRAVERSE || self.cx.has_function(name)
    }

    fn call_function(&self, name: &str, arguments: Vec<Argument>) -> Result<Value> {
        match &arguments[..] {
            _ if name != TRAVERSE => self.cx.call_function(name, arguments),
            [data, key, rest @ ..] if rest.len() < 3 => {
                let found = data
                    .value
                    .traverse(&key.value.to_string(), rest.get(1).and_then(|it| it.value.as_str()).unwrap_or(":"));
                Ok(found.or(rest.first().map(|default| &default.value)).cloned().into())
            }
            _ => Err(Error::invocation("traverse takes the data, a key, and perhaps a default and a delimiter")),
        }
    }

    fn one_grain(&self, name: &str) -> Result<Option<Value>> {
        self.cx.one_grain(name)
    }

    fn all_grains(&self) -> Result<Map> {
        self.cx.all_grains()
    }

    fn whole_pillar(&self) -> Result<Rc<Value>> {
        self.cx.whole_pillar()
    }

    fn secrets(&self) -> Option<&Secrets> {
        Some(&self.cx.secrets)
    }

    fn settings(&self) -> &Map {
        self.settings
    }

    fn python(&self) -> Option<&dyn Python> {
        Some(self.cx)
    }
}
