//! The folders and settings that every host's pillar is compiled from.

use std::collections::BTreeSet;
use std::io::Read;
use std::path::{Component, Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use indexmap::IndexMap;

use crate::base::config::{MissingRoots, Refusals, Role, Setting, Settings, Use};
use crate::base::{Context, Error, Map, Result, Value, map, text};
use crate::engine::git::{Remote, Repository, Section, Snapshot};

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
    pub is_masters: bool,
    /// Each `git` of `ext_pillar` as it is written, with its remotes.
    pub git_remotes: Vec<(Value, Arc<[Remote]>)>,
    /// For the `git` pillar's own compile: its commits, in place of folders.
    pub snapshots: Vec<Arc<Snapshot>>,
    /// With `pillar_opts`, what each pillar holds under `master`.
    pub shown_settings: Option<Map>,
    /// The errors that a command has printed. `None` in a master, whose log gets each one every time.
    pub printed: Option<Arc<Mutex<BTreeSet<String>>>>,
}

impl Source {
    pub fn new(settings: &Settings) -> Result<Self> {
        let mut opts = settings.to_opts();
        let roots = settings.roots("pillar_roots", "pillar")?;
        let listed = |folders: &[PathBuf]| folders.iter().map(|folder| folder.display().to_string()).collect();
        let resolved: Map = roots.iter().map(|(name, folders)| (name.into(), listed(folders))).collect();
        opts.insert("pillar_roots".into(), resolved.into());
        let shown_settings = (settings.is_on("pillar_opts")?).then(|| shown(settings, &opts)).transpose()?;
        let refusals = settings.refusals().stopping();
        let external = settings.get("ext_pillar").into_iter().flat_map(Setting::items);
        let git = external.flat_map(|source| source.entries().unwrap_or_default()).filter(|source| source.key == "git");
        let remotes = |listed: Setting| {
            Ok((listed.node.to_value(), Remote::read_all(&listed, Section::Pillar, settings)?.into()))
        };
        Ok(Self {
            missing: MissingRoots::find(settings, "pillar_roots")?,
            is_masters: settings.role() == Role::Master,
            git_remotes: git.map(remotes).collect::<Result<_>>()?,
            snapshots: Vec::new(),
            printed: Some(Arc::default()),
            roots,
            opts,
            refusals,
            shown_settings,
        })
    }

    /// Logs a fault of the host `id`'s pillar. Other hosts often have the same.
    pub fn complain(&self, id: &str, fault: &str) {
        let is_new = |printed: &Arc<Mutex<BTreeSet<String>>>| {
            printed.lock().unwrap_or_else(PoisonError::into_inner).insert(fault.into())
        };
        if self.printed.as_ref().is_none_or(is_new) {
            log::error!("{id}: pillar: {fault}");
        }
    }

    pub fn repositories(&self) -> impl Iterator<Item = &Repository> {
        self.git_remotes.iter().flat_map(|(_, remotes)| remotes.iter()).map(|remote| &*remote.repository)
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
    pub fn environments(&self, dynamic: &str) -> Vec<String> {
        let named = self.roots.keys().map(|name| if name == ANY_ENVIRONMENT { dynamic } else { name });
        let all: indexmap::IndexSet<_> = std::iter::once("base").chain(named).collect();
        all.into_iter().map(str::to_owned).collect()
    }

    pub fn folders(&self, saltenv: &str, dynamic: &str) -> Vec<PathBuf> {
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
    pub fn read(&self, saltenv: &str, dynamic: &str, path: &str) -> Result<Option<String>> {
        if !Path::new(path).components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir)) {
            return Err(Error::execution(format!("{path} leads outside pillar_roots")));
        }
        self.missing.refuse(saltenv)?;
        if let Some((file, _)) =
            self.snapshots.iter().find_map(|snapshot| snapshot.open(path).transpose()).transpose()?
        {
            let mut bytes = Vec::new();
            file.take(text::MAX_FILE_BYTES).read_to_end(&mut bytes).context(|| format!("cannot read {path}"))?;
            return text::decode(bytes, path).map(Some);
        }
        // A file that we may not look at must fail, not count as absent.
        let is_there = |file: &PathBuf| match file.metadata() {
            Ok(info) => info.is_file(),
            Err(cause) => cause.kind() == std::io::ErrorKind::PermissionDenied,
        };
        let found = self.folders(saltenv, dynamic).iter().map(|root| root.join(path)).find(is_there);
        found.map(|file| text::read_file(&file)).transpose()
    }

    /// The dotted name of every SLS file, sorted.
    pub fn names(&self, saltenv: &str, dynamic: &str) -> BTreeSet<String> {
        let name = |path: String| Some(path.strip_suffix("/init.sls").or(path.strip_suffix(".sls"))?.replace('/', "."));
        let mut names: BTreeSet<_> =
            self.snapshots.iter().flat_map(|snapshot| snapshot.files()).filter_map(name).collect();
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
    let has_login = |key: &str| ["git", "vault", "nacl.", "ext_pillar"].iter().any(|start| key.starts_with(start));
    shown.retain(|key, _| !settings.was_typed(&key.to_string()) && !has_login(&key.to_string()));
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
