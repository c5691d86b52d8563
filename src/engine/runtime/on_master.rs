//! Work that is done with a machine's own settings, and is no job: pillars, tops, runners, rosters and `sdb://` values.

use super::{job_host, with_context};
use crate::base::config::{Role, Setting, Settings, Sources};
use crate::base::job::Request;
use crate::base::{Error, Map, Result, Value};
use crate::engine::fileserver::{Bundle, Wanted};
use crate::engine::grains::HostGrains;
use crate::engine::{Ctx, GrainChange, Grains, Identity, PillarRequest, Upstream, pillar, sdb, tops};
use crate::host::Host;

/// A context with a host's id and grains, whose functions run on this machine.
fn for_host<T>(
    source: &pillar::Source,
    id: &str,
    mut grains: Map,
    upstream: &dyn Upstream,
    work: impl FnOnce(&Ctx) -> T,
) -> T {
    // A host may report any grains, but not another's id.
    grains.insert("id".into(), id.into());
    let mut identity = Identity { id: id.into(), opts: source.opts.clone(), ..Identity::default() };
    (identity.policy.refusals, identity.policy.is_on_master) = (source.refusals.clone(), source.is_masters);
    identity.opts.insert("id".into(), id.into());
    work(&Ctx::new(&Request::own("pillar.items"), &identity, &Reported(grains), upstream, job_host(&identity.policy)))
}

/// One host's pillar, with what went wrong under `_errors`. `upstream` is for `salt://` files. This may block.
pub fn compile_pillar(source: &pillar::Source, id: &str, mut query: PillarRequest, upstream: &dyn Upstream) -> Map {
    for_host(source, id, std::mem::take(&mut query.grains), upstream, |cx| pillar::compile(source, &query, cx))
}

/// See [`pillar::merged_top`].
pub fn pillar_top(source: &pillar::Source, id: &str, mut query: PillarRequest, upstream: &dyn Upstream) -> Result<Map> {
    for_host(source, id, std::mem::take(&mut query.grains), upstream, |cx| pillar::merged_top(source, &query, cx))
}

/// See [`Upstream::tops`].
pub fn master_tops(source: &pillar::Source, id: &str, grains: &dyn Grains, upstream: &dyn Upstream) -> Result<Map> {
    if !source.opts.get("master_tops").is_some_and(Value::is_truthy) {
        return Ok(Map::new());
    }
    for_host(source, id, grains.all()?, upstream, |cx| {
        cx.set_pillar(Map::new());
        tops::find(cx)
    })
}

/// A context for this machine, with no pillar.
pub fn with_settings<T>(
    settings: &Settings,
    request: &Request,
    upstream: &dyn Upstream,
    work: impl FnOnce(&Ctx) -> Result<T>,
) -> Result<T> {
    with_settings_as(false, settings, request, upstream, work)
}

/// The same, perhaps in read-only mode.
pub fn with_settings_as<T>(
    is_read_only: bool,
    settings: &Settings,
    request: &Request,
    upstream: &dyn Upstream,
    work: impl FnOnce(&Ctx) -> Result<T>,
) -> Result<T> {
    let mut identity = Identity { opts: settings.to_opts(), ..Identity::default() };
    identity.policy.read_only = is_read_only;
    identity.id = identity.opts.get("id").map_or("master".into(), Value::to_string);
    (identity.policy.has_no_pillar, identity.policy.is_on_master) = (true, settings.role() == Role::Master);
    with_context(request, &identity, &HostGrains::new(&identity), upstream, |cx| {
        cx.set_pillar(Map::new());
        work(cx)
    })
}

/// Signs for a host with a policy of these settings; `None` if they lack the one that it names.
#[cfg(feature = "controller")]
pub fn sign_on_master(
    settings: &Settings,
    asker: &str,
    request: &crate::engine::PeerRequest,
    is_read_only: bool,
) -> Result<Option<Value>> {
    let mut identity = Identity { id: "controller".into(), opts: settings.to_opts(), ..Identity::default() };
    (identity.policy.has_no_pillar, identity.policy.read_only) = (true, is_read_only);
    identity.published = Some(Map::new().with("id", asker.into()));
    let job = request.to_request();
    let sign = |cx: &Ctx| {
        cx.set_pillar(Map::new());
        cx.call_built_in(&job.function, job.arguments.clone())
    };
    request
        .has_policy_in(settings)
        .then(|| with_context(&job, &identity, &HostGrains::new(&identity), &NoFiles, sign))
        .transpose()
}

/// [`Settings::load`], and then their `sdb://` values.
pub fn load_settings(sources: &Sources) -> Result<Settings> {
    let mut settings = Settings::load(sources)?;
    let written = settings.clone();
    settings.written_mut().try_for_each(|setting| fill_from_sdb(setting, &written, false))?;
    Ok(settings)
}

/// An address whose profile the settings lack stays, since `config.get` may find that in the pillar. With `must_exist`,
/// one without a value is an error.
pub fn fill_from_sdb(setting: &mut Setting, settings: &Settings, must_exist: bool) -> Result<()> {
    setting.replace_texts(&|text| {
        let profile = text.strip_prefix(sdb::SCHEME).and_then(|rest| settings.get(rest.split('/').next()?));
        let found = profile.map(|_| with_settings(settings, &Request::own("sdb.get"), &NoFiles, |cx| cx.sdb_get(text)));
        match found.transpose()? {
            Some(Value::Null) if must_exist => {
                Err(Error::config(format!("{text} has no value")).hint("correct its key"))
            }
            found => Ok(found),
        }
    })
}

/// For work that comes before the tree can be read.
pub struct NoFiles;

impl Upstream for NoFiles {
    fn fetch(&self, _: &str, _: &str, _: &mut dyn std::io::Write) -> Result<bool> {
        Err(Error::unsupported("there are no salt:// files here"))
    }

    fn gather(&self, _: Wanted) -> Result<Bundle> {
        Err(Error::unsupported("there are no salt:// files here"))
    }
}

/// The grains of another machine.
pub struct Reported(pub Map);

impl Grains for Reported {
    fn get(&self, name: &str) -> Result<Option<Value>> {
        Ok(self.0.get(name).cloned())
    }

    fn all(&self) -> Result<Map> {
        Ok(self.0.clone())
    }

    fn store(&self, _: &Host, _: &mut dyn FnMut() -> Result<Vec<GrainChange>>) -> Result<()> {
        Err(Error::unsupported("a pillar file cannot set grains"))
    }
}
