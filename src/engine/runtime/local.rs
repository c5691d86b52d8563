//! The [`Upstream`] of a machine that has no master.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::base::target::{self, KnownGrains};
use crate::base::{Context, Error, Map, Result, Value, msgpack};
use crate::engine::extensions::Index;
use crate::engine::fileserver::{Bundle, FileRoots, Packer, TreeNeeds, Wanted};
use crate::engine::grains::HostGrains;
use crate::engine::mine::Stored;
use crate::engine::progress::RunProgress;
use crate::engine::{Grains, Identity, MineAnswer, MineRequest, PROGRESS, PillarRequest, RUN, Upstream, pillar};
use crate::host::Observer;

/// Where Salt keeps a masterless mine: a key in a file of the cache folder.
const DATA_FILE: &str = "datastore";
const MINE_KEY: &str = "mine_cache";

/// Serves `salt://` from this machine's own folders.
pub struct LocalFiles(Packer);

impl LocalFiles {
    pub fn new(roots: Arc<FileRoots>, identity: &Identity) -> Self {
        let withheld = roots.withheld_from(&identity.id, &identity.grains);
        Self(Packer::new(roots, withheld))
    }

    /// Nothing is withheld from a master's own work.
    pub fn of_master(roots: Arc<FileRoots>) -> Self {
        Self(Packer::new(roots, Default::default()))
    }
}

impl Upstream for LocalFiles {
    fn fetch(&self, saltenv: &str, path: &str, sink: &mut dyn Write) -> Result<bool> {
        let Some(mut file) = self.0.open(saltenv, path)? else { return Ok(false) };
        std::io::copy(&mut file, sink).map(|_| true).context(|| format!("cannot copy salt://{path}"))
    }

    fn gather(&self, wanted: Wanted) -> Result<Bundle> {
        Ok(Bundle { is_local: true, ..self.0.answer(&wanted.saltenv, &wanted.need)? })
    }

    fn extensions(&self, needs: &TreeNeeds) -> Index {
        self.0.extensions(needs)
    }
}

pub struct Masterless {
    files: LocalFiles,
    pillar: pillar::Source,
    identity: Identity,
    data_file: PathBuf,
    pub on_progress: fn(&Value),
    pub progress: RunProgress,
}

impl Masterless {
    pub fn new(roots: FileRoots, pillar: pillar::Source, identity: Identity, cache_dir: &Path) -> Self {
        Self {
            files: LocalFiles::new(roots.into(), &identity),
            pillar,
            identity,
            data_file: cache_dir.join(DATA_FILE),
            on_progress: |_| {},
            progress: RunProgress::default(),
        }
    }

    fn read_data(&self) -> Result<Map> {
        let Some(bytes) = Observer.read(&self.data_file)? else { return Ok(Map::new()) };
        msgpack::read(&bytes).ok().and_then(|data| data.as_map().cloned()).ok_or_else(|| {
            Error::execution(format!("{} is damaged", self.data_file.display())).hint("remove it, and run mine.update")
        })
    }

    fn write_data(&self, data: Map) -> std::io::Result<()> {
        let folder = self.data_file.parent().unwrap_or(Path::new("/"));
        std::fs::create_dir_all(folder)?;
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        msgpack::write(&mut file, &data.into())?;
        Ok(file.persist(&self.data_file).map(drop)?)
    }

    fn is_meant(&self, expression: &Value, kind: &str, options: &target::Options) -> Result<bool> {
        let (target, id) = (crate::engine::mine::target(expression, kind, options)?, &self.identity.id);
        if let Some(verdict) = target.matches(id, &KnownGrains { values: &Map::new(), complete: false })? {
            return Ok(verdict);
        }
        let grains = HostGrains::new(&self.identity).all()?;
        let pillar = self.pillar(PillarRequest { grains: grains.clone(), ..PillarRequest::default() })?;
        let known = |values| KnownGrains { values, complete: true };
        Ok(target.matches_with_pillar(id, &known(&grains), &known(&pillar))? == Some(true))
    }
}

impl Upstream for Masterless {
    fn fetch(&self, saltenv: &str, path: &str, sink: &mut dyn Write) -> Result<bool> {
        self.files.fetch(saltenv, path, sink)
    }

    fn gather(&self, wanted: Wanted) -> Result<Bundle> {
        self.files.gather(wanted)
    }

    fn extensions(&self, needs: &TreeNeeds) -> Index {
        self.files.extensions(needs)
    }

    fn tops(&self, grains: &dyn Grains) -> Result<Map> {
        super::master_tops(&self.pillar, &self.identity.id, grains, &self.files)
    }

    fn pillar(&self, request: PillarRequest) -> Result<Map> {
        Ok(super::compile_pillar(&self.pillar, &self.identity.id, request, &self.files))
    }

    fn event(&self, tag: &str, data: Value) {
        match tag {
            PROGRESS => (self.on_progress)(&data),
            RUN => self.progress.note(&data),
            _ => {}
        }
    }

    fn mine(&self, request: MineRequest) -> Result<MineAnswer> {
        let mut data = self.read_data()?;
        let mut entries = data.get(MINE_KEY).and_then(Value::as_map).cloned().unwrap_or_default();
        let mut answer = MineAnswer::default();
        if let MineRequest::Get { target, target_type, function } = &request {
            let nodegroups = self.identity.opts.get("nodegroups").and_then(Value::as_map).cloned().unwrap_or_default();
            let options = target::Options { nodegroups, ..Default::default() };
            if self.is_meant(target, target_type, &options)? {
                let value = entries.get(&**function).and_then(|entry| Stored(entry).open_to(&self.identity, &options));
                answer.values.extend(value.map(|value| (Value::from(&self.identity.id), value.clone())));
            }
        } else {
            crate::engine::mine::change(&mut entries, request);
            data.insert(MINE_KEY.into(), entries.into());
            self.write_data(data).context(|| format!("cannot write {}", self.data_file.display()))?;
        }
        Ok(answer)
    }
}
