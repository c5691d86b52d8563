//! `gem.*`

use super::system::{Gem, Release};
use crate::base::{Map, Result};
use crate::engine::{Ctx, OneOrMany, Unsupported, functions};
use crate::modules::common::Given;

functions! {
    struct Ruby {
        _ruby: Unsupported = None,
        /// The user who runs gem.
        runas: Given<String> = None,
        /// Another program than `gem`.
        gem_bin: Given<String> = None,
    }

    /// Install gems.
    struct Install as "gem.install" => install { gems: Uninstall, release: Release }

    /// Remove gems, in all their versions.
    struct Uninstall as "gem.uninstall" => uninstall {
        /// Their names.
        gems: OneOrMany<String>,
        ruby: Ruby,
    }

    /// Update gems.
    struct Update as "gem.update" => update { gems: Uninstall }

    /// Return each installed gem's versions.
    struct List as "gem.list", Reads => list {
        /// Only those whose names have this.
        prefix: Given<String> = None,
        ruby: Ruby,
    }

    /// List the servers that gems come from.
    struct Sources as "gem.sources_list", Reads => sources { ruby: Ruby }

    /// Add a server.
    struct AddSource as "gem.sources_add" => add_source {
        /// Its address.
        source_uri: String,
        ruby: Ruby,
    }

    /// Remove a server.
    struct RemoveSource as "gem.sources_remove" => remove_source { source: AddSource }
}

impl Ruby {
    fn gem(&self) -> Result<Gem> {
        Gem::new(&self.gem_bin, &self.runas)
    }
}

impl Uninstall {
    fn names(&self) -> Vec<String> {
        self.gems.0.iter().flat_map(|text| text.split_whitespace()).map(Into::into).collect()
    }
}

fn install(args: Install, cx: &Ctx) -> Result<String> {
    args.gems.ruby.gem()?.install(cx.host(), &args.gems.names(), &args.release)
}

fn uninstall(args: Uninstall, cx: &Ctx) -> Result<String> {
    args.ruby.gem()?.run(cx.host(), &["uninstall", "--all", "--executables"], &args.names())
}

fn update(args: Update, cx: &Ctx) -> Result<String> {
    args.gems.ruby.gem()?.run(cx.host(), &["update"], &args.gems.names())
}

fn list(args: List, _: &Ctx) -> Result<Map> {
    args.ruby.gem()?.list(args.prefix.0.as_deref())
}

fn sources(args: Sources, _: &Ctx) -> Result<Vec<String>> {
    args.ruby.gem()?.sources()
}

fn add_source(args: AddSource, cx: &Ctx) -> Result<String> {
    args.ruby.gem()?.run(cx.host(), &["sources", "--add"], &[args.source_uri])
}

fn remove_source(args: RemoveSource, cx: &Ctx) -> Result<String> {
    args.source.ruby.gem()?.run(cx.host(), &["sources", "--remove"], &[args.source.source_uri])
}
