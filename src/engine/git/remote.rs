//! One entry of `gitfs_remotes` or of the `git` pillar, with the global settings as its defaults.

use std::sync::Arc;

use indexmap::IndexMap;

use super::login::Login;
use super::repository::{BRANCHES, Refs, Repository, TAGS};
use super::snapshot::Snapshot;
use crate::base::config::{Setting, Settings};
use crate::base::value::Secret;
use crate::base::yaml::Content;
use crate::base::{Result, text};

const COMMON: &str = "base root mountpoint name all_saltenvs fallback ref_types refspecs disable_saltenv_mapping \
    ssl_verify proxy depth user password insecure_auth pubkey privkey passphrase";

#[derive(Clone, Copy, PartialEq)]
pub enum Section {
    Gitfs,
    Pillar,
}

/// What a gitfs remote serves as one environment.
#[derive(Debug, Default)]
pub(super) struct Mapping {
    pub reference: Option<String>,
    pub root: Option<String>,
    pub mountpoint: Option<String>,
}

#[derive(Debug)]
pub struct Remote {
    pub repository: Arc<Repository>,
    /// The ref of the environment `base`.
    pub base: String,
    /// The ref for every environment.
    pub all_saltenvs: Option<String>,
    /// A pillar's own ref and environment.
    pub branch: String,
    pub env: Option<String>,
    /// Whether the remote itself names `base`, and `root`, so that their absence is a mistake.
    pub(super) insists_on: [bool; 2],
    pub(super) fallback: Option<String>,
    pub(super) root: String,
    mountpoint: String,
    pub(super) ref_types: Vec<String>,
    pub(super) maps_refs: bool,
    pub(super) mappings: IndexMap<String, Mapping>,
}

/// Salt writes a map as a list of maps with one key each.
fn entries(setting: &Setting) -> Result<Vec<Setting>> {
    Ok(setting.items().iter().map(Setting::entries).collect::<Result<Vec<_>>>()?.concat())
}

struct Options<'s> {
    own: Vec<Setting>,
    settings: &'s Settings,
    prefix: &'static str,
}

impl Options<'_> {
    fn own(&self, key: &str) -> Option<&Setting> {
        self.own.iter().rfind(|option| option.key == key)
    }

    fn global(&self, key: &str) -> Option<&Setting> {
        self.settings.get(&format!("{}_{key}", self.prefix))
    }

    fn read<T: Default>(&self, key: &str, reader: fn(&Setting) -> Result<T>) -> Result<T> {
        self.own(key).or(self.global(key)).map_or_else(|| Ok(T::default()), reader)
    }

    fn text(&self, key: &str) -> Result<Option<String>> {
        self.read(key, Setting::text)
    }

    fn login(&self, url: &str, entry: &Setting) -> Result<Login> {
        let mut login = Login::new(url);
        if let (None, Some(user), Some(password)) = (&login.user, self.text("user")?, self.text("password")?) {
            if url.starts_with("http://") && self.read("insecure_auth", Setting::flag)? != Some(true) {
                return Err(entry.fault("would send its password without TLS").hint("use https, or set insecure_auth"));
            }
            (login.user, login.password) = (Some(user), Some(Secret::new(password)));
        }
        Ok(Login {
            key: self.read("privkey", Setting::path)?,
            passphrase: self.text("passphrase")?.map(Secret::new),
            skips_verification: self.read("ssl_verify", Setting::flag)? == Some(false),
            proxy: self.text("proxy")?,
            ..login
        })
    }

    /// The remote's own for an environment come before the global ones.
    fn mappings(&self) -> Result<IndexMap<String, Mapping>> {
        let mut mappings = IndexMap::<_, Mapping>::new();
        for listed in [self.global("saltenv"), self.own("saltenv")].into_iter().flatten() {
            for saltenv in entries(listed)? {
                let mapping = mappings.entry(saltenv.key.clone()).or_default();
                for option in entries(&saltenv)? {
                    *match option.key.as_str() {
                        "ref" => &mut mapping.reference,
                        "root" => &mut mapping.root,
                        "mountpoint" => &mut mapping.mountpoint,
                        _ => return Err(option.fault("is not one of ref, root and mountpoint")),
                    } = option.text()?;
                }
            }
        }
        Ok(mappings)
    }
}

impl Remote {
    pub fn read_all(listed: &Setting, section: Section, settings: &Settings) -> Result<Vec<Self>> {
        listed
            .items()
            .iter()
            .filter(|entry| !entry.is_null())
            .map(|entry| Self::read(entry, section, settings))
            .collect()
    }

    fn read(entry: &Setting, section: Section, settings: &Settings) -> Result<Self> {
        let (written, own) = match (&entry.node.content, entry.entries().as_deref()) {
            (Content::Map(_), Ok([remote])) => (remote.key.clone(), entries(remote)?),
            (Content::Scalar { .. }, _) => (entry.text()?.unwrap_or_default(), Vec::new()),
            _ => {
                return Err(entry
                    .fault("has an entry that is not one remote")
                    .hint("indent a remote's options below it"));
            }
        };
        let (prefix, more) =
            if section == Section::Gitfs { ("gitfs", "saltenv update_interval") } else { ("git_pillar", "env") };
        let known = || COMMON.split(' ').chain(more.split(' '));
        if let Some(unknown) = own.iter().find(|option| !known().any(|key| key == option.key)) {
            let mut error = unknown.fault("is not an option of a git remote");
            error.hint = text::nearest(&unknown.key, known()).map(|near| format!("did you mean {near}?"));
            return Err(error);
        }
        let options = Options { own, settings, prefix };
        let named = written.trim().split_once(char::is_whitespace).filter(|_| section == Section::Pillar);
        let (branch, url) = named.map_or((None, written.trim()), |(branch, url)| (Some(branch.to_owned()), url.trim()));
        let (login, refspecs) = (options.login(url, entry)?, options.read("refspecs", Setting::list)?);
        let allows_stale = settings.is_on("git_allow_stale")?;
        let ref_types = Some(options.read("ref_types", Setting::list)?).filter(|types| !types.is_empty());
        Ok(Self {
            repository: Repository::new(login, refspecs, settings.cache_dir(), entry.place(), allows_stale).into(),
            base: options.text("base")?.unwrap_or("master".into()),
            all_saltenvs: options.text("all_saltenvs")?,
            branch: branch.or(options.text("branch")?).unwrap_or("master".into()),
            env: options.text("env")?,
            insists_on: ["base", "root"].map(|key| options.own(key).is_some()),
            fallback: options.text("fallback")?,
            root: options.text("root")?.unwrap_or_default(),
            mountpoint: options.text("mountpoint")?.unwrap_or_default(),
            ref_types: ref_types.unwrap_or_else(|| ["branch", "tag", "sha"].map(Into::into).into()),
            maps_refs: options.read("disable_saltenv_mapping", Setting::flag)? != Some(true),
            mappings: options.mappings()?,
        })
    }

    /// Its branches and tags.
    pub(super) fn ref_names<'r>(&self, refs: &'r Refs) -> impl Iterator<Item = &'r str> {
        let prefixes = self.ref_types.iter().filter_map(|kind| prefix_of(kind));
        prefixes.flat_map(|prefix| refs.keys().filter_map(move |name| name.strip_prefix(prefix)))
    }

    pub(super) fn snapshot_in(&self, refs: &Refs, reference: Option<&str>, at: &Mapping) -> Result<Option<Snapshot>> {
        let find = |name: &str| {
            self.ref_types.iter().find_map(|kind| match prefix_of(kind) {
                Some(prefix) => refs.get(&format!("{prefix}{name}")).cloned(),
                None => self.repository.commit(name),
            })
        };
        let (root, mountpoint) =
            (at.root.as_ref().unwrap_or(&self.root), at.mountpoint.as_ref().unwrap_or(&self.mountpoint));
        let commit = reference.into_iter().chain(self.fallback.as_deref()).find_map(find);
        commit.map(|commit| Snapshot::new(self.repository.clone(), &commit, root, mountpoint)).transpose()
    }

    /// A ref, or else the fallback, as last fetched; `None` if the remote has neither.
    pub fn snapshot(&self, reference: &str) -> Result<Option<Snapshot>> {
        let found = self.snapshot_in(&self.repository.refs()?, Some(reference), &Mapping::default())?;
        found.as_ref().map(|snapshot| self.require_root(snapshot, reference)).transpose().map(|_| found)
    }

    pub(super) fn require_root(&self, snapshot: &Snapshot, reference: &str) -> Result<()> {
        if self.root.is_empty() || snapshot.files().next().is_some() {
            return Ok(());
        }
        Err(self
            .repository
            .fault(format_args!("has no folder {} in {reference}", self.root))
            .hint("correct its `root`"))
    }

    pub fn lacks(&self, reference: &str) -> crate::base::Error {
        self.repository.fault(format_args!("has no branch or tag '{reference}'"))
    }
}

fn prefix_of(ref_type: &str) -> Option<&'static str> {
    [("branch", BRANCHES), ("tag", TAGS)].into_iter().find(|(name, _)| *name == ref_type).map(|(_, prefix)| prefix)
}
