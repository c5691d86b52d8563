//! What a master serves: files, pillar and the mine. Runners use it without a running master.

use std::io::Write;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use super::minion_data::{Bank, MinionData};
use super::{lock, sessions, targeting};
use crate::base::config::{Setting, Settings};
use crate::base::pattern::Regex;
use crate::base::target::{self, Target};
use crate::base::{Error, Map, Result, Value, map};
use crate::engine::extensions::Index;
use crate::engine::fileserver::{Bundle, FileRoots, Listing, Need, Packer, TreeNeeds, Wanted};
use crate::engine::git::{Repository, fetch_all};
use crate::engine::mine::Stored;
use crate::engine::orchestrator::Orchestrator;
use crate::engine::runtime::{self, LocalFiles};
use crate::engine::{Identity, MineAnswer, MineRequest, PeerRequest, PeerRules, PillarRequest, Upstream, pillar};
use crate::pki::KeyStore;

/// For runs that no job of this master started. Each publish drops the listings as well.
const LISTING_LIFETIME: Duration = Duration::from_secs(20);
const FETCH_EVERY: Duration = Duration::from_secs(60);

pub struct Sources {
    pub data: MinionData,
    pub target_options: target::Options,
    pub peers: PeerRules,
    pub peer_runners: PeerRules,
    /// For the runners that a pillar's templates call.
    pub orchestrator: OnceLock<Box<dyn Orchestrator + Send>>,
    settings: Settings,
    files: Mutex<(Arc<FileRoots>, Option<Instant>)>,
    pillar: pillar::Source,
    /// `mine_get`: for the ids that match, the functions that they may read.
    mine_rules: Option<Vec<(Regex, Vec<Regex>)>>,
    changing_mine: Mutex<()>,
}

impl Sources {
    pub fn open(settings: &Settings) -> Result<Self> {
        let read_rule = |rule: Setting| -> Result<_> {
            let compile = |source: &String| Regex::new(source).map_err(|error| rule.fault(&error.message));
            Ok((compile(&rule.key)?, rule.list()?.iter().map(compile).collect::<Result<_>>()?))
        };
        let mine_rules = settings.get("mine_get").map(|rules| rules.entries()?.into_iter().map(read_rule).collect());
        Ok(Self {
            data: MinionData::open(settings)?,
            target_options: target::Options { nodegroups: settings.map("nodegroups")?, ..Default::default() },
            peers: PeerRules::read(settings, "peer")?,
            peer_runners: PeerRules::read(settings, "peer_run")?,
            orchestrator: OnceLock::new(),
            settings: settings.clone(),
            files: (FileRoots::read(settings)?.into(), None).into(),
            pillar: pillar::Source { printed: None, ..pillar::Source::new(settings)? },
            mine_rules: mine_rules.transpose()?,
            changing_mine: Mutex::default(),
        })
    }

    /// `None` unless the master's own settings hold the signing policy.
    pub fn sign(&self, asker: &str, request: &PeerRequest) -> Result<Option<Value>> {
        let is_read_only = super::audit::is_read_only(&self.settings)?;
        crate::engine::runtime::sign_on_master(&self.settings, asker, request, is_read_only)
    }

    pub fn forget_listings(&self) {
        lock(&self.files).1 = None;
    }

    pub fn files(&self) -> Result<Arc<FileRoots>> {
        let (files, since) = &mut *lock(&self.files);
        if since.is_none_or(|since| since.elapsed() > LISTING_LIFETIME) {
            let fresh = FileRoots::read(&self.settings)?;
            (*files, *since) = (fresh.with_hashes_of(files).into(), Some(Instant::now()));
        }
        Ok(files.clone())
    }

    /// `None` sees all. A minion's grains are its own claim, so they open nothing in `file_acl`.
    pub fn files_for(&self, id: Option<&str>) -> Result<Packer> {
        let files = self.files()?;
        let withheld = id.map(|id| files.withheld_from(id, &Map::new())).unwrap_or_default();
        Ok(Packer::new(files, withheld))
    }

    /// With `__env__`, which tells a minion that any name will do.
    pub fn environments(&self) -> Result<Vec<String>> {
        let files = self.files()?;
        Ok(files.environments()?.into_iter().chain(files.takes_any_environment().then(|| "__env__".into())).collect())
    }

    /// Returns at once if there is nothing in git, and else never.
    pub fn keep_fetching(&self) {
        let Ok(files) = self.files() else { return };
        let interval =
            |key| self.settings.seconds(key).ok().flatten().unwrap_or(FETCH_EVERY).max(Duration::from_secs(1));
        let repeat = |all: Vec<&Repository>, interval| {
            while !all.is_empty() {
                fetch_all(all.iter().copied(), Repository::fetch)
                    .unwrap_or_else(|error| log::error!("{}", error.message));
                std::thread::sleep(interval);
            }
        };
        std::thread::scope(|threads| {
            threads.spawn(|| repeat(self.pillar.repositories().collect(), interval("git_pillar_update_interval")));
            repeat(files.git.repositories().collect(), interval("gitfs_update_interval"));
        });
    }

    pub fn tops(&self, id: &str, grains: Map) -> Result<Map> {
        let identity = Identity { id: id.into(), ..Identity::default() };
        runtime::master_tops(&self.pillar, id, &runtime::Reported(grains), &LocalFiles::new(self.files()?, &identity))
    }

    pub fn listing(&self, id: Option<&str>, saltenv: &str) -> Result<Listing> {
        Ok(self.files_for(id)?.answer(saltenv, &Need::Listing { folder: String::new() })?.listing.unwrap_or_default())
    }

    /// `_master_opts`
    pub fn state_settings(&self) -> Result<Map> {
        let roots: Map = self.environments()?.iter().map(|name| (name.into(), Value::List(Vec::new()))).collect();
        let mut opts = map! {
            "renderer" => "jinja|yaml", "state_top" => "top.sls", "state_top_saltenv" => Value::Null,
            "top_file_merging_strategy" => "merge", "env_order" => Value::List(Vec::new()), "default_top" => "base",
            "failhard" => false, "nodegroups" => Map::new(), "state_auto_order" => true, "state_events" => false,
            "state_aggregate" => false, "jinja_env" => Map::new(), "jinja_sls_env" => Map::new(),
            "jinja_lstrip_blocks" => false, "jinja_trim_blocks" => false,
        };
        crate::base::config::adopt_from_master(&mut opts, self.settings.for_hosts());
        Ok(opts.with("file_roots", roots.into()))
    }

    pub fn pillar(&self, id: &str, request: PillarRequest) -> Result<Map> {
        let identity = Identity { id: id.into(), ..Identity::default() };
        let upstream = ForPillar { files: LocalFiles::new(self.files()?, &identity), sources: self, id };
        Ok(runtime::compile_pillar(&self.pillar, id, request, &upstream))
    }

    pub fn pillar_top(&self, id: &str, request: PillarRequest) -> Result<Map> {
        let identity = Identity { id: id.into(), ..Identity::default() };
        let upstream = ForPillar { files: LocalFiles::new(self.files()?, &identity), sources: self, id };
        runtime::pillar_top(&self.pillar, id, request, &upstream)
    }

    pub fn change_mine(&self, id: &str, change: MineRequest) -> Result<()> {
        let _turn = lock(&self.changing_mine);
        let mut entries = self.data.read(Bank::Mine, id)?.unwrap_or_default();
        crate::engine::mine::change(&mut entries, change);
        self.data.store_mine(id, entries)
    }

    /// Reads `tgt`, `tgt_type` and `fun`. Without a `reader`, it is the master's own user who asks.
    pub fn read_mine(&self, reader: Option<&str>, query: &Map) -> Result<Map> {
        let (mut functions, is_nested): (Vec<String>, _) = match query.get("fun") {
            Some(Value::List(names)) => (names.iter().map(Value::to_string).collect(), true),
            Some(Value::Str(names)) => (names.split(',').map(|name| name.trim().into()).collect(), names.contains(',')),
            _ => return Err(Error::invocation("the mine needs the name of a function")),
        };
        functions.retain(|function| reader.is_none_or(|reader| self.may_read(reader, function)));
        // With patterns, a minion could guess another's pillar letter by letter.
        let options = target::Options { is_pillar_exact: reader.is_some(), ..self.target_options.clone() };
        let target = targeting::parse(query, &options)?;
        let exact = target::Options { is_pillar_exact: true, ..options };
        let admits =
            |allowed: &Target| reader.is_none_or(|id| targeting::matches(allowed, id, &self.data) == Ok(Some(true)));
        let mut by_function = Map::new();
        for id in sessions::accepted_ids(&KeyStore::open(self.settings.pki_dir()))? {
            if targeting::matches(&target, &id, &self.data)? != Some(true) {
                continue;
            }
            let entries = self.data.read(Bank::Mine, &id)?.unwrap_or_default();
            for function in &functions {
                if let Some(value) = entries.get(&**function).and_then(|entry| Stored(entry).open_if(&exact, admits))
                    && let Value::Map(by_id) = by_function.entry(function.into()).or_insert_with(|| Map::new().into())
                {
                    by_id.insert((&id).into(), value.clone());
                }
            }
        }
        Ok(match by_function.pop() {
            Some((_, Value::Map(only))) if !is_nested => only,
            last => by_function.into_iter().chain(last).collect(),
        })
    }

    fn may_read(&self, id: &str, function: &str) -> bool {
        let allows = |(ids, functions): &(Regex, Vec<Regex>)| {
            ids.matches_start(id) == Ok(true) && functions.iter().any(|name| name.matches_start(function) == Ok(true))
        };
        self.mine_rules.as_ref().is_none_or(|rules| rules.iter().any(allows))
    }
}

/// The folders of `listing` that hold nothing.
pub fn empty_folders(listing: &Listing) -> Vec<String> {
    let paths = listing.files.iter().chain(&listing.dirs);
    let used: std::collections::HashSet<_> = paths.filter_map(|path| Some(path.rsplit_once('/')?.0)).collect();
    listing.dirs.iter().filter(|folder| !used.contains(folder.as_str())).cloned().collect()
}

/// What a pillar's templates can reach.
struct ForPillar<'a> {
    files: LocalFiles,
    sources: &'a Sources,
    id: &'a str,
}

impl Upstream for ForPillar<'_> {
    fn orchestrator(&self) -> Option<&dyn Orchestrator> {
        self.sources.orchestrator.get().map(|it| &**it as _)
    }

    fn fetch(&self, saltenv: &str, path: &str, sink: &mut dyn Write) -> Result<bool> {
        self.files.fetch(saltenv, path, sink)
    }

    fn gather(&self, wanted: Wanted) -> Result<Bundle> {
        self.files.gather(wanted)
    }

    fn extensions(&self, needs: &TreeNeeds) -> Index {
        self.files.extensions(needs)
    }

    fn mine(&self, request: MineRequest) -> Result<MineAnswer> {
        let MineRequest::Get { target, target_type, function } = request else {
            return Err(Error::unsupported("a pillar file cannot change the mine"));
        };
        let query = map! { "tgt" => target, "tgt_type" => target_type, "fun" => function };
        Ok(MineAnswer { values: self.sources.read_mine(Some(self.id), &query)?, missing: Map::new() })
    }
}
