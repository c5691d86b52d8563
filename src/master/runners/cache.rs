//! `cache.*`: the grains, pillars and mine that the master remembers of its minions.

use super::{Entry, Run, Runner};
use crate::base::{Map, Result, Value, map};
use crate::engine::{Ignored, args};
use crate::master::minion_data::Bank;
use crate::master::sources::Sources;
use crate::master::{audit, sessions, targeting};
use crate::pki::KeyStore;

pub(super) const RUNNERS: &[Entry] = &[
    Entry::of::<Grains>(),
    Entry::of::<Pillar>(),
    Entry::of::<CachedPillar>(),
    Entry::of::<ClearGitLock>(),
    Entry::of::<Mine>(),
    Entry::of::<ClearGrains>(),
    Entry::of::<ClearPillar>(),
    Entry::of::<ClearMine>(),
    Entry::of::<ClearMineFunction>(),
    Entry::of::<ClearAll>(),
];

args! {
    struct Minions {
        /// Which minions.
        tgt: Value,
        /// The kind of target.
        tgt_type: String = "glob",
    }

    /// Return the grains that minions last reported.
    struct Grains as "cache.grains" { minions: Minions }

    /// Return their last pillars, with secrets masked.
    struct Pillar as "cache.pillar" { minions: Minions }

    /// The same, without those that have none.
    struct CachedPillar as "pillar.show_pillar_cache" {
        /// A glob for their ids.
        minion: String = "*",
    }

    /// Say that there are no locks to clear: one lasts only as long as its fetch.
    struct ClearGitLock as "cache.clear_git_lock" { _role: Ignored = None, _remote: Ignored = None, _type: Ignored = None }

    /// Return what they have put into the mine.
    struct Mine as "cache.mine" { minions: Minions }

    /// Forget their grains.
    struct ClearGrains as "cache.clear_grains" { minions: Minions }

    /// Forget their pillars.
    struct ClearPillar as "cache.clear_pillar" | "pillar.clear_pillar_cache" { minions: Minions }

    /// Forget what they have put into the mine.
    struct ClearMine as "cache.clear_mine" { minions: Minions }

    /// Forget one entry of that.
    struct ClearMineFunction as "cache.clear_mine_func" {
        minions: Minions,
        /// Its name.
        clear_mine_func_flag: String,
    }

    /// Forget all three.
    struct ClearAll as "cache.clear_all" { minions: Minions }
}

impl Minions {
    fn select(self, run: &Run) -> Result<(Sources, Vec<String>)> {
        let sources = Sources::open(&run.settings)?;
        let target =
            targeting::parse(&map! { "tgt" => self.tgt, "tgt_type" => self.tgt_type }, &sources.target_options)?;
        let accepted = sessions::accepted_ids(&KeyStore::open(run.settings.pki_dir()))?;
        let ids = targeting::select(&target, &accepted, &sources.data)?.certain;
        Ok((sources, ids))
    }

    fn read(self, run: &Run, bank: Bank) -> Result<Map> {
        let (sources, ids) = self.select(run)?;
        let entry = |id: String| Ok((Value::from(&id), sources.data.read(bank, &id)?.unwrap_or_default().into()));
        ids.into_iter().map(entry).collect()
    }

    fn change(self, run: &Run, change: impl Fn(&Sources, &str) -> Result<()>) -> Result<Value> {
        audit::refuse_if_read_only(&run.settings, "a change to the cache")?;
        let (sources, ids) = self.select(run)?;
        ids.iter().try_for_each(|id| change(&sources, id)).map(|()| true.into())
    }

    fn clear(self, run: &Run, banks: &[Bank]) -> Result<Value> {
        self.change(run, |sources, id| banks.iter().try_for_each(|bank| sources.data.clear(*bank, id)))
    }
}

runners! {
    Grains(it, run) => it.minions.read(run, Bank::Grains),
    Pillar(it, run) => it.minions.read(run, Bank::Pillar),
    CachedPillar(it, run) => Minions { tgt: it.minion.into(), tgt_type: "glob".into() }
        .read(run, Bank::Pillar)
        .map(|all| all.into_iter().filter(|(_, pillar)| pillar.is_truthy()).collect::<Map>()),
    ClearGitLock(_, _) => Result::Ok("No locks were removed"),
    Mine(it, run) => it.minions.read(run, Bank::Mine),
    ClearGrains(it, run) => it.minions.clear(run, &[Bank::Grains]),
    ClearPillar(it, run) => it.minions.clear(run, &[Bank::Pillar]),
    ClearMine(it, run) => it.minions.clear(run, &[Bank::Mine]),
    ClearAll(it, run) => it.minions.clear(run, &[Bank::Grains, Bank::Pillar, Bank::Mine]),
    ClearMineFunction(it, run) => it.minions.change(run, |sources, id| {
        sources.change_mine(id, crate::engine::MineRequest::Delete { function: it.clear_mine_func_flag.clone() })
    }),
}
