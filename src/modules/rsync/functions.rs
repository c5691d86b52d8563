//! `rsync.*`

use super::system::Transfer;
use crate::base::{Error, Map, Result};
use crate::engine::{Ctx, functions};
use crate::host::Tool;
use crate::modules::common::report_of;

functions! {
    /// Copy files, and return what `cmd.run_all` would.
    struct Rsync as "rsync.rsync" => rsync {
        /// A path, a remote one, or a `salt://` one.
        src: String,
        /// Where they go.
        dst: String,
        transfer: Transfer,
    }

    /// Return rsync's version.
    struct Version as "rsync.version", Reads => version {}

    /// Return the text of the daemon's configuration.
    struct Config as "rsync.config", Reads => config {
        /// Its file.
        conf_path: String = "/etc/rsyncd.conf",
    }
}

fn rsync(args: Rsync, cx: &Ctx) -> Result<Map> {
    Ok(report_of(cx, &args.transfer.run(cx, &args.src, &args.dst, false)?))
}

fn version(_: Version, cx: &Ctx) -> Result<Option<String>> {
    Ok(cx.host().query(Tool::new("rsync").args(["--version"]))?.checked()?.split_whitespace().nth(2).map(Into::into))
}

fn config(Config { conf_path }: Config, cx: &Ctx) -> Result<String> {
    cx.host().read_text(conf_path.as_ref())?.ok_or_else(|| Error::execution(format!("{conf_path} does not exist")))
}
