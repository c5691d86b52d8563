//! `webutil.*`

use super::system::Entry;
use crate::base::{Map, Result, Value};
use crate::engine::{Ctx, functions};
use crate::modules::common::report_of;

functions! {
    struct Who {
        /// The htpasswd file.
        pwfile: String,
        /// The user.
        user: String,
    }

    /// Add a user, or change their password.
    struct Add as "webutil.useradd" => add {
        who: Who,
        /// The password.
        password: String,
        /// htpasswd's letter for a hash, such as `B`.
        opts: String = "",
        /// Who runs htpasswd.
        runas: Option<String> = None,
    }

    /// Tell whether a user has this password.
    struct Verify as "webutil.verify", Reads => verify { like: Add }

    /// Remove a user.
    struct Delete as "webutil.userdel" => delete {
        who: Who,
        /// Who runs htpasswd.
        runas: Option<String> = None,
        /// Return what `cmd.run_all` would.
        all_results: bool = false,
    }
}

impl Who {
    fn entry<'a>(&'a self, runas: Option<&'a str>) -> Entry<'a> {
        Entry { file: &self.pwfile, user: &self.user, runas }
    }
}

fn add(args: Add, cx: &Ctx) -> Result<Map> {
    Ok(report_of(cx, &args.who.entry(args.runas.as_deref()).set(cx.host(), &args.password, &args.opts)?))
}

fn verify(Verify { like }: Verify, _: &Ctx) -> Result<bool> {
    like.who.entry(like.runas.as_deref()).has_password(&like.password)
}

fn delete(args: Delete, cx: &Ctx) -> Result<Value> {
    let reply = args.who.entry(args.runas.as_deref()).remove(cx.host())?;
    let report = report_of(cx, &reply);
    Ok(if args.all_results { report.into() } else { reply.complaint().lines().collect() })
}
