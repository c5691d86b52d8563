//! `saltutil.sync_*`: copies of a tree's extensions. A minion runs its copies. Any other job reads the tree itself, and
//! the copies only tell what has changed.

use std::path::{Path, PathBuf};

use indexmap::IndexMap;

use crate::base::{Error, Map, Result, Value, map};
use crate::engine::compile::top;
use crate::engine::compile::tree::Tree;
use crate::engine::extensions::{KINDS, Kind, Side, TreeExtensions, synced_folder};
use crate::engine::files::cache::cache_folder;
use crate::engine::fileserver::FileInfo;
use crate::engine::{Ctx, Ignored, Refresh, Url, Words, functions};
use crate::host::{Follow, Ownership};

macro_rules! sync_functions {
    ($($type:ident $call:ident $($name:literal)|+ $kind:ident,)*) => {$(
        functions! {
            /// Copy the tree's extensions of one kind, and list those that are new or changed.
            struct $type as $($name)|+ => $call { syncing: Syncing }
        }

        fn $call(args: $type, cx: &Ctx) -> Result<Value> {
            args.syncing.one(cx, Kind::$kind)
        }
    )*};
}

sync_functions! {
    SyncModules modules "saltutil.sync_modules" Modules,
    SyncStates states "saltutil.sync_states" States,
    SyncGrains grains "saltutil.sync_grains" Grains,
    SyncUtils utils "saltutil.sync_utils" Utils,
    SyncRenderers renderers "saltutil.sync_renderers" Renderers,
    SyncSerializers serializers "saltutil.sync_serializers" Serializers,
    SyncReturners returners "saltutil.sync_returners" Returners,
    SyncBeacons beacons "saltutil.sync_beacons" Beacons,
    SyncSdb sdb "saltutil.sync_sdb" Sdb,
    SyncPillar pillar "saltutil.sync_pillar" Pillar,
    SyncTops tops "saltutil.sync_tops" Tops,
    SyncClouds clouds "saltutil.sync_clouds" Clouds,
    SyncEngines engines "saltutil.sync_engines" Engines,
    SyncExecutors executors "saltutil.sync_executors" Executors,
    SyncLogHandlers log_handlers "saltutil.sync_log_handlers" LogHandlers,
    SyncMatchers matchers "saltutil.sync_matchers" Matchers,
    SyncOutput output "saltutil.sync_output" | "saltutil.sync_outputters" Output,
    SyncProxy proxy "saltutil.sync_proxymodules" Proxy,
    SyncResources resources "saltutil.sync_resources" Resources,
    SyncThorium thorium "saltutil.sync_thorium" Thorium,
    SyncWrapper wrapper "saltutil.sync_wrapper" Wrapper,
}

functions! {
    /// Arguments of the functions that copy extensions
    struct Syncing {
        /// The environments to look in, with commas between them. On a minion, by default those that the top file gives it.
        saltenv: Words = None,
        _refresh: Ignored = true,
        /// Copy only these modules: names, or names by kind.
        extmod_whitelist: Value = None,
        /// Leave these out.
        extmod_blacklist: Value = None,
        _refresh_pillar: Ignored = true,
        _clean_pillar_cache: Ignored = false,
    }

    /// Copy the tree's extensions, and list by kind those that are new or changed.
    struct SyncAll as "saltutil.sync_all" => sync_all { syncing: Syncing }

    /// List the extensions that this host has, by kind.
    struct ListExtmods as "saltutil.list_extmods", Reads => list_extmods {}

    /// Load the extensions anew, for the rest of this job. Every job loads them for itself.
    struct RefreshModules as "saltutil.refresh_modules" | "saltutil.refresh_matchers" | "saltutil.refresh_beacons", Reads => refresh_modules {
        _async: Ignored = true,
    }
}

/// Each file's source, by its path below the kind's folder.
type Files = IndexMap<String, Url>;

fn is_minion(cx: &Ctx) -> bool {
    cx.identity.extensions == TreeExtensions::Synced
}

/// The tree's files by kind. Of two environments with one file, the later counts.
fn served(cx: &Ctx, saltenvs: &[String]) -> Result<IndexMap<Kind, Files>> {
    let mut all = IndexMap::<_, Files>::new();
    if !is_minion(cx) {
        let index = cx.whole_index();
        index.fault.clone().map_or(Ok(()), Err)?;
        for file in index.files.iter().filter(|file| !file.saltenv.is_empty()) {
            all.entry(file.kind).or_default().insert(file.path.clone(), Url::parse(&file.origin, &file.saltenv)?);
        }
        return Ok(all);
    }
    for saltenv in if saltenvs.is_empty() { usual_saltenvs(cx)? } else { saltenvs.to_vec() } {
        for path in cx.files.listing(&saltenv)?.files_with_prefix("_") {
            let Some((kind, below)) = Kind::of_file(path) else { continue };
            all.entry(kind).or_default().insert(below.into(), Url::salt(&saltenv, path)?);
        }
    }
    Ok(all)
}

fn usual_saltenvs(cx: &Ctx) -> Result<Vec<String>> {
    let (tree, mut saltenvs) = (Tree::new(cx), vec!["base".to_owned()]);
    if cx.saltenv() != "base" {
        saltenvs.push(cx.saltenv());
    } else if tree.environments()?.len() > 1 {
        // The top file may need the very modules that are yet to be copied.
        saltenvs.extend(top::matches(&tree, None, None).unwrap_or_default().into_keys().filter(|name| name != "base"));
    }
    Ok(saltenvs)
}

fn copies_in(cx: &Ctx, folder: &Path) -> Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    for (path, info) in if cx.host().is_dir(folder) { cx.host().children(folder)? } else { Vec::new() } {
        found.extend(if info.is_dir() { copies_in(cx, &path)? } else { vec![path] });
    }
    Ok(found)
}

/// Returns those that were new or changed, as Salt names them.
fn copy(cx: &Ctx, kind: Kind, files: &Files) -> Result<Vec<String>> {
    let (host, folder) = (cx.host(), synced_folder(&cache_folder(cx.identity)?).join(kind.name()));
    let private = |mode| Ownership { mode: Some(mode), ..Ownership::default() };
    let (mut changed, mut has_removed) = (Vec::new(), false);
    for (path, source) in files {
        let (copy, gone) = (folder.join(path), || Error::execution(format!("{source} is gone")).hint("run it again"));
        if host.read(&copy)?.map(|old| FileInfo::of_bytes(&old, 0).sha256)
            != Some(cx.files.hash(source)?.ok_or_else(gone)?.sha256)
        {
            host.make_folders(copy.parent().unwrap_or(&folder), Follow::Trusted, private(0o700))?;
            host.write_file(&copy, Follow::Trusted, private(0o600), &cx.files.load(source)?.ok_or_else(gone)?)?;
            changed.push(format!("{}.{}", kind.name(), path.trim_end_matches(".py").replace('/', ".")));
        }
    }
    if cx.opts.get("clean_dynamic_modules").is_none_or(Value::is_truthy) {
        let is_wanted =
            |copy: &PathBuf| copy.strip_prefix(&folder).is_ok_and(|path| files.contains_key(&*path.to_string_lossy()));
        for copy in copies_in(cx, &folder)?.iter().filter(|copy| !is_wanted(copy)) {
            has_removed |= host.remove(copy)?;
        }
    }
    if is_minion(cx) && (has_removed || !changed.is_empty()) {
        cx.extensions.reload();
        if kind == Kind::Grains {
            cx.grains.forget();
            cx.forget_pillar();
            cx.upstream.refresh(Refresh { grains: true, pillar: true, clean_cache: false })?;
        }
    }
    Ok(changed)
}

fn not_run(files: &Files) -> Option<String> {
    files.first().map(|(_, source)| format!("natron does not run extensions of the kind of {source}"))
}

/// Grains come last, since gathering them may need the others.
fn for_hosts() -> impl Iterator<Item = Kind> {
    KINDS
        .iter()
        .map(|row| row.0)
        .filter(|kind| kind.side() == Side::Host && *kind != Kind::Grains)
        .chain([Kind::Grains])
}

/// A minion's state run starts with this, so that it has the modules that belong to its states.
pub fn before_states(cx: &Ctx) -> Result<()> {
    let is_wanted = cx.opts.get("autoload_dynamic_modules").is_none_or(Value::is_truthy);
    if !is_minion(cx) || !is_wanted || !cx.is_called_directly() || cx.is_read_only() {
        return Ok(());
    }
    let (syncing, all) = (Syncing::usual(), served(cx, &[])?);
    for_hosts().try_for_each(|kind| copy(cx, kind, &syncing.chosen(cx, kind, &all)).map(drop))
}

impl Syncing {
    fn usual() -> Self {
        let (extmod_whitelist, extmod_blacklist) = Default::default();
        Self {
            saltenv: Words(Vec::new()),
            _refresh: Ignored,
            extmod_whitelist,
            extmod_blacklist,
            _refresh_pillar: Ignored,
            _clean_pillar_cache: Ignored,
        }
    }

    fn chosen(&self, cx: &Ctx, kind: Kind, all: &IndexMap<Kind, Files>) -> Files {
        let list = |key: &str, given: &Value| match given {
            Value::Null => cx.opts.get(key).cloned().unwrap_or_default(),
            Value::Str(names) => map! { kind.name() => names.split(',').map(str::trim).collect::<Value>() }.into(),
            Value::List(_) => map! { kind.name() => given.clone() }.into(),
            by_kind => by_kind.clone(),
        };
        let given = [("extmod_whitelist", &self.extmod_whitelist), ("extmod_blacklist", &self.extmod_blacklist)];
        let lists = given.into_iter().map(|(key, given)| (key.into(), list(key, given))).collect();
        let mut files = all.get(&kind).cloned().unwrap_or_default();
        files.retain(|path, _| kind.admits(path, &lists));
        files
    }

    fn one(&self, cx: &Ctx, kind: Kind) -> Result<Value> {
        let files = self.chosen(cx, kind, &served(cx, &self.saltenv.0)?);
        match kind.side() {
            Side::Nowhere => not_run(&files).map_or(Ok(Value::List(Vec::new())), |why| Err(Error::unsupported(why))),
            Side::Master if is_minion(cx) => Err(Error::execution("only the master runs these, and it needs no copy")),
            _ => copy(cx, kind, &files).map(Into::into),
        }
    }
}

fn sync_all(args: SyncAll, cx: &Ctx) -> Result<Map> {
    let all = served(cx, &args.syncing.saltenv.0)?;
    let masterless = [Kind::Pillar, Kind::Tops].into_iter().filter(|_| !is_minion(cx));
    let mut report = Map::new();
    for kind in for_hosts().chain(masterless) {
        let name = if kind == Kind::Proxy { "proxymodules" } else { kind.name() };
        report.insert(name.into(), copy(cx, kind, &args.syncing.chosen(cx, kind, &all))?.into());
    }
    for (kind, name, ..) in
        KINDS.iter().filter(|row| row.3 == Side::Nowhere && !(row.0 == Kind::Wrapper && is_minion(cx)))
    {
        all.get(kind).and_then(not_run).inspect(|why| log::warn!("{why}"));
        report.insert((*name).into(), Value::List(Vec::new()));
    }
    Ok(report)
}

fn list_extmods(_: ListExtmods, cx: &Ctx) -> Result<Map> {
    let (index, mut by_kind) = (cx.whole_index(), IndexMap::<_, Vec<_>>::new());
    index.fault.clone().map_or(Ok(()), Err)?;
    for file in index.files.iter().filter(|file| file.kind.side() != Side::Nowhere && !file.modules.is_empty()) {
        by_kind.entry(file.kind.name()).or_default().push(file.stem());
    }
    Ok(by_kind.into_iter().map(|(kind, names)| (kind.into(), names.into())).collect())
}

fn refresh_modules(_: RefreshModules, cx: &Ctx) -> Result<bool> {
    cx.extensions.reload();
    Ok(true)
}
