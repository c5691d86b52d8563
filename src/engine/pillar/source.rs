//! The folders and settings that every host's pillar is compiled from.

use std::collections::BTreeSet;
use std::path::{Component, Path, PathBuf};

use indexmap::IndexMap;

use crate::base::config::{MissingRoots, Refusals, Role, Settings, Use};
use crate::base::{Error, Map, Result, Value, map, text};

/// Deeper folders are taken for a loop of links.
pub(super) const MAX_FOLDER_DEPTH: usize = 32;
const ANY_ENVIRONMENT: &str = "__env__";

#[derive(Clone, Debug, Default)]
pub struct Source {
    /// The environments that cannot be read.
    pub missing: MissingRoots,
    pub roots: IndexMap<String, Vec<PathBuf>>,
    /// The master's settings, which templates see as `opts`.
    pub opts: Map,
    pub refusals: Refusals,
    /// With `pillar_opts`, what each pillar holds under `master`.
    pub shown_settings: Option<Map>,
}

impl Source {
    pub fn new(settings: &Settings) -> Result<Self> {
        let mut opts = settings.to_map();
        opts.retain(|key, _| !key.as_str().is_some_and(|key| key.starts_with("ssh_") && key.ends_with("passwd")));
        opts.entry("config_dir".into()).or_insert(settings.config_dir().display().to_string().into());
        let roots = settings.roots("pillar_roots", "pillar")?;
        let listed = |folders: &[PathBuf]| folders.iter().map(|folder| folder.display().to_string()).collect();
        let resolved: Map = roots.iter().map(|(name, folders)| (name.into(), listed(folders))).collect();
        opts.insert("pillar_roots".into(), resolved.into());
        let shown_settings = (settings.is_on("pillar_opts")?).then(|| shown(settings, &opts)).transpose()?;
        let refusals = settings.refusals().stopping();
        Ok(Self { roots, missing: MissingRoots::find(settings, "pillar_roots")?, opts, refusals, shown_settings })
    }

    /// Whether every host's pillar is empty, so that none need send its grains.
    pub fn is_empty(&self) -> bool {
        let holds_something = |root: &PathBuf| root.read_dir().is_ok_and(|mut entries| entries.next().is_some());
        let is_unreadable =
            |root: &PathBuf| root.read_dir().is_err_and(|cause| cause.kind() != std::io::ErrorKind::NotFound);
        !self.opts.get("ext_pillar").is_some_and(Value::is_truthy)
            && self.shown_settings.is_none()
            && self.refusals.admit(&[Use::Pillar]).is_ok()
            && self.missing.is_empty()
            && !self.roots.contains_key(ANY_ENVIRONMENT)
            && !self.roots.values().flatten().any(|root| holds_something(root) || is_unreadable(root))
    }

    /// `base` first. `dynamic` is the name that `__env__` takes.
    pub(super) fn environments(&self, dynamic: &str) -> Vec<String> {
        let named = self.roots.keys().map(|name| if name == ANY_ENVIRONMENT { dynamic } else { name });
        let all: indexmap::IndexSet<_> = std::iter::once("base").chain(named).collect();
        all.into_iter().map(str::to_owned).collect()
    }

    pub(super) fn folders(&self, saltenv: &str, dynamic: &str) -> Vec<PathBuf> {
        if let Some(folders) = self.roots.get(saltenv) {
            return folders.clone();
        }
        // The name comes from the host.
        let is_one_name = matches!(Path::new(saltenv).components().collect::<Vec<_>>()[..], [Component::Normal(_)]);
        let patterns = self.roots.get(ANY_ENVIRONMENT).filter(|_| saltenv == dynamic && is_one_name);
        patterns
            .into_iter()
            .flatten()
            .map(|root| root.to_string_lossy().replace(ANY_ENVIRONMENT, saltenv).into())
            .collect()
    }

    /// A path may be made from a host's grains, so it must stay below the roots.
    pub(super) fn read(&self, saltenv: &str, dynamic: &str, path: &str) -> Result<Option<String>> {
        if !Path::new(path).components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir)) {
            return Err(Error::execution(format!("{path} leads outside pillar_roots")));
        }
        self.missing.refuse(saltenv)?;
        // A file that we may not look at must fail, not count as absent.
        let is_there = |file: &PathBuf| match file.metadata() {
            Ok(info) => info.is_file(),
            Err(cause) => cause.kind() == std::io::ErrorKind::PermissionDenied,
        };
        let found = self.folders(saltenv, dynamic).iter().map(|root| root.join(path)).find(is_there);
        found.map(|file| text::read_file(&file)).transpose()
    }

    /// The dotted name of every SLS file, sorted.
    pub(super) fn names(&self, saltenv: &str, dynamic: &str) -> BTreeSet<String> {
        let mut names = BTreeSet::new();
        self.folders(saltenv, dynamic).iter().for_each(|root| collect_names(root, "", 0, &mut names));
        names
    }
}

/// Every host gets these, so what would let one log in to the others is left out, and so is the command line.
fn shown(settings: &Settings, opts: &Map) -> Result<Map> {
    let text = |path: &Path| path.display().to_string();
    let folders = |(name, folders): (String, Vec<PathBuf>)| (name.into(), folders.iter().map(|it| text(it)).collect());
    let mut shown = map! {
        "saltversion" => crate::engine::grains::SALT_VERSION, "hash_type" => "sha256", "renderer" => "jinja|yaml",
        "state_top" => "top.sls", "transport" => "zeromq", "fileserver_backend" => vec!["roots"],
    };
    if settings.role() == Role::Master {
        shown.extend(map! { "interface" => "0.0.0.0", "publish_port" => 4505, "ret_port" => 4506 });
    }
    shown.extend(opts.clone());
    shown.retain(|key, _| !settings.was_typed(&key.to_string()));
    shown.extend(map! {
        "cachedir" => text(settings.cache_dir()), "pki_dir" => text(settings.pki_dir()),
        "file_roots" => settings.file_roots()?.into_iter().map(folders).collect::<Map>(),
    });
    if let Some(Value::Map(defaults)) = shown.get_mut("roster_defaults") {
        defaults.retain(|key, _| !key.to_string().ends_with("passwd"));
    }
    Ok(shown)
}

fn collect_names(folder: &Path, prefix: &str, depth: usize, names: &mut BTreeSet<String>) {
    for entry in folder.read_dir().into_iter().flatten().flatten() {
        let name = entry.file_name().to_string_lossy().into_owned();
        match name.strip_suffix(".sls") {
            Some("init") if !prefix.is_empty() => drop(names.insert(prefix.trim_end_matches('.').to_owned())),
            Some(stem) => drop(names.insert(format!("{prefix}{stem}"))),
            None if depth < MAX_FOLDER_DEPTH && !name.starts_with('.') => {
                collect_names(&entry.path(), &format!("{prefix}{name}."), depth + 1, names);
            }
            None => {}
        }
    }
}
