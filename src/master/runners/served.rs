//! `fileserver.*`, `pillar.show_pillar` and `mine.get`: what a minion would be served.

use super::{Entry, Run, Runner};
use crate::base::{Error, Map, Result, Value, map};
use crate::engine::fileserver::{FileRoots, Listing};
use crate::engine::git::{Remote, Repository, fetch_all};
use crate::engine::{Keywords, OneOrMany, PillarRequest, Unsupported, Words, args, pillar};
use crate::master::bus::Event;
use crate::master::bus::sockets::EventSender;
use crate::master::masking::Masking;
use crate::master::minion_data::Bank;
use crate::master::sources::{self, Sources};
use crate::pki;

/// The tag that has a running master list its files anew.
pub const FILES_CHANGED: &str = "salt/fileserver/roots/update";

pub(super) const RUNNERS: &[Entry] = &[
    Entry::of::<Environments>(),
    Entry::of::<Files>(),
    Entry::of::<Folders>(),
    Entry::of::<EmptyFolders>(),
    Entry::of::<Links>(),
    Entry::of::<Update>(),
    Entry::of::<UpdatePillar>(),
    Entry::of::<ClearLists>(),
    Entry::of::<ClearCache>(),
    Entry::of::<Lock>(),
    Entry::of::<ClearLock>(),
    Entry::of::<ShowPillar>(),
    Entry::of::<ShowTop>(),
    Entry::of::<MineGet>(),
];

args! {
    struct Backend {
        /// `roots` or `gitfs`. Whichever is named, all that the settings serve counts.
        backend: Option<OneOrMany<String>> = None,
    }

    struct Tree {
        /// The environment.
        saltenv: String = "base",
        source: Backend,
    }

    /// List the environments.
    struct Environments as "fileserver.envs" { source: Backend, _sources: Unsupported = false }

    /// List an environment's files.
    struct Files as "fileserver.file_list" { tree: Tree }

    /// List an environment's folders.
    struct Folders as "fileserver.dir_list" { tree: Tree }

    /// List an environment's empty folders.
    struct EmptyFolders as "fileserver.empty_dir_list" { tree: Tree }

    /// List an environment's links, with what they hold.
    struct Links as "fileserver.symlink_list" { tree: Tree }

    /// Fetch `gitfs_remotes` now, and have a running master list its files anew. A remote that fails fails the command.
    struct Update as "fileserver.update" {
        source: Backend,
        /// Only the remotes with one of these in their address.
        remotes: Words = None,
    }

    /// Fetch the remotes of the `git` pillar now, and say for each whether it has changed.
    struct UpdatePillar as "git_pillar.update" {
        /// Only the remotes of this branch.
        branch: Option<String> = None,
        /// Only the remote with this address.
        repo: Option<String> = None,
    }

    /// Have a running master list its files anew, for all environments whichever is named.
    struct ClearLists as "fileserver.clear_file_list_cache" { _saltenv: crate::engine::Ignored = None, source: Backend }

    /// Say that nothing was cleared: a fetch keeps git's copies right.
    struct ClearCache as "fileserver.clear_cache" { source: Backend }

    /// Say that nothing was locked.
    struct Lock as "fileserver.lock" { source: Backend, _remote: Unsupported = None }

    /// Say that there are no locks to clear: one lasts only as long as its fetch.
    struct ClearLock as "fileserver.clear_lock" { source: Backend, _remote: Unsupported = None }

    /// Compile a minion's pillar, with the grains that it last reported. A fault in it fails the command.
    struct ShowPillar as "pillar.show_pillar" {
        /// Its id.
        minion: String = "*",
        /// `saltenv`, `pillarenv`, `unmask=True` to show its secrets, and grains to set.
        kwargs: Keywords,
    }

    /// Show the pillar's top files, rendered and merged.
    struct ShowTop as "pillar.show_top" {
        /// The minion whose last grains they are rendered with.
        minion: String = "*",
        /// The environment.
        saltenv: String = "base",
    }

    /// Return what minions publish under a name of their `mine_functions`.
    struct MineGet as "mine.get" {
        /// Which minions.
        tgt: Value,
        /// The name, or several.
        fun: Value,
        /// The kind of target.
        tgt_type: String = "glob",
    }
}

impl Backend {
    fn check(self) -> Result<()> {
        match self
            .backend
            .into_iter()
            .flat_map(|names| names.0)
            .find(|name| !["roots", "git", "gitfs"].contains(&&**name))
        {
            Some(other) => Err(Error::unsupported(format!("the backend {other} is not supported"))
                .hint("only file_roots and git are served")),
            None => Ok(()),
        }
    }

    fn refresh(self, run: &Run) -> Result<()> {
        self.check()?;
        EventSender::connect(&run.settings.socket_dir()?)
            .fire(&Event::new(FILES_CHANGED, map! { "backend" => "roots" }));
        Ok(())
    }
}

impl Tree {
    fn listing(self, run: &Run) -> Result<Listing> {
        self.source.check()?;
        Sources::open(&run.settings)?.listing(None, &self.saltenv)
    }
}

runners! {
    Files(it, run) => it.tree.listing(run).map(|listing| listing.files),
    Folders(it, run) => it.tree.listing(run).map(|listing| listing.dirs),
    EmptyFolders(it, run) => it.tree.listing(run).map(|listing| sources::empty_folders(&listing)),
    Links(it, run) => it.tree.listing(run).map(|listing| listing.symlinks),
    ClearLists(it, run) => it.source.refresh(run).and_then(|()| environments(run)).map(|names| map! { "roots" => names }),
    Environments(it, run) => it.source.check().and_then(|()| environments(run)),
    ClearCache(it, _) => it.source.check().map(|()| "No cache was cleared"),
    Lock(it, _) => it.source.check().map(|()| "No locks were set"),
    ClearLock(it, _) => it.source.check().map(|()| "No locks were removed"),
    MineGet(it, run) => Sources::open(&run.settings)?.read_mine(None, &map! { "tgt" => it.tgt, "tgt_type" => it.tgt_type, "fun" => it.fun }),
}

fn environments(run: &Run) -> Result<Vec<String>> {
    let mut names = Sources::open(&run.settings)?.environments()?;
    names.sort();
    Ok(names)
}

impl Runner for Update {
    fn run(self, run: &mut Run) -> Result<Value> {
        let (files, only) = (FileRoots::read(&run.settings)?, &self.remotes.0);
        let is_meant = |it: &&Repository| only.is_empty() || only.iter().any(|part| it.login.url.contains(part));
        if !only.is_empty() && !files.git.repositories().any(|it| is_meant(&it)) {
            return Err(Error::invocation(format!("no remote has {} in its address", only.join(" or "))));
        }
        let fetched = fetch_all(files.git.repositories().filter(is_meant), Repository::fetch);
        self.source.refresh(run).and(fetched).map(|()| true.into())
    }
}

impl Runner for UpdatePillar {
    fn run(self, run: &mut Run) -> Result<Value> {
        let (source, mut changes) = (pillar::Source::new(&run.settings)?, Map::new());
        let fits = |wanted: &Option<String>, own: &String| wanted.as_ref().is_none_or(|wanted| wanted == own);
        let remotes = || {
            let all = source.git_remotes.iter().flat_map(|(_, remotes)| remotes.iter());
            all.filter(|it| fits(&self.branch, &it.branch) && fits(&self.repo, &it.repository.login.url))
        };
        let before = remotes().map(|remote| remote.repository.refs()).collect::<Result<Vec<_>>>()?;
        fetch_all(remotes().map(|remote| &*remote.repository), Repository::fetch)?;
        for (Remote { branch, repository, .. }, before) in remotes().zip(before) {
            changes.insert(format!("{branch} {}", repository.login.url).into(), (repository.refs()? != before).into());
        }
        if changes.is_empty() {
            Err(Error::invocation("no remote of the `git` pillar is meant"))
        } else {
            Ok(changes.into())
        }
    }
}

impl Runner for ShowPillar {
    fn run(self, run: &mut Run) -> Result<Value> {
        pki::check_id(&self.minion)?;
        let (sources, mut given) = (Sources::open(&run.settings)?, self.kwargs.into_map());
        sources.orchestrator.get_or_init(|| Box::new(run.clone()));
        let unmask = given.shift_remove("unmask").is_some_and(|flag| flag.is_truthy());
        let mut take = |key: &str| given.shift_remove(key).filter(|name| !name.is_null()).map(|name| name.to_string());
        let (saltenv, pillarenv) = (take("saltenv"), take("pillarenv"));
        let mut grains: Map =
            sources.data.read(Bank::Grains, &self.minion)?.unwrap_or_else(|| map! { "fqdn" => &self.minion });
        grains.extend(given);
        let mut pillar =
            sources.pillar(&self.minion, PillarRequest { grains, saltenv, pillarenv, ..PillarRequest::default() })?;
        run.has_failed = pillar.contains_key("_errors");
        let masked = Masking::default().note_pillar(&self.minion, &mut pillar);
        Ok(if unmask { pillar } else { masked }.into())
    }
}

impl Runner for ShowTop {
    fn run(self, run: &mut Run) -> Result<Value> {
        pki::check_id(&self.minion)?;
        let sources = Sources::open(&run.settings)?;
        sources.orchestrator.get_or_init(|| Box::new(run.clone()));
        let grains = sources.data.read(Bank::Grains, &self.minion)?.unwrap_or_default();
        let request = PillarRequest { grains, saltenv: Some(self.saltenv), ..PillarRequest::default() };
        sources.pillar_top(&self.minion, request).map(Into::into)
    }
}
