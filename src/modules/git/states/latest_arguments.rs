//! The arguments of `git.latest`.

use super::Checkout;
use crate::base::{Result, Value};
use crate::engine::{FromArgument, states};

#[derive(Clone, Copy, PartialEq)]
pub enum Reset {
    Never,
    Always,
    OnRemoteChanges,
}

impl FromArgument for Reset {
    const KIND: &'static str = "boolean";

    fn from_argument(value: Value, _: Option<String>) -> Result<Self, String> {
        if value.as_str() == Some("remote-changes") {
            return Ok(Self::OnRemoteChanges);
        }
        let flag = bool::from_argument(value, None).map_err(|_| "must be one of True, False, or 'remote-changes'")?;
        Ok(if flag { Self::Always } else { Self::Never })
    }
}

states! {
    /// Have a repository cloned, and at a revision of its remote.
    ///
    /// Example:
    ///
    ///     https://example.com/app.git:
    ///       git.latest:
    ///         - target: /srv/app
    ///         - rev: main
    pub struct Latest as "git.latest" {
        pub(super) checkout: Checkout,
        /// A branch, a tag or a commit.
        pub rev: String = "HEAD",
        /// If false, fetch but leave what is checked out.
        pub update_head: bool = true,
        /// Discard local changes to switch to `branch`.
        pub force_checkout: bool = false,
        /// Empty a `target` that is no repository.
        pub force_clone: bool = false,
        /// Fetch branches whose history was rewritten.
        pub force_fetch: bool = false,
        /// Discard local changes and commits. With `remote-changes`, only when the revision has to move.
        pub force_reset: Reset = false,
        /// Check out submodules too.
        pub submodules: bool = false,
        /// Without a working tree.
        pub bare: bool = false,
        /// Bare, and with all of the remote's refs.
        pub mirror: bool = false,
        /// The remote's name.
        pub remote: String = "origin",
        /// Fetch all tags.
        pub fetch_tags: bool = true,
        /// Delete local tags that the remote lacks.
        pub sync_tags: bool = true,
        /// Clone only this many commits. `rev` must be a branch or a tag.
        pub depth: Option<u32> = None,
        /// A glob for the branches to fetch.
        pub refspec_branch: String = "*",
        /// A glob for the tags to fetch.
        pub refspec_tag: String = "*",
    }
}
