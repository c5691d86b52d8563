//! `dig.*` and `dnsutil.*`: the addresses of a name.

use crate::base::{Error, Result, Value};
use crate::engine::{Ctx, functions};

functions! {
    struct Question {
        /// The name.
        host: String,
        /// The server to ask instead of the usual ones.
        nameserver: Option<String> = None,
    }

    /// List a name's IPv4 addresses, as `dig` finds them.
    struct DigV4 as "dig.A" | "dig.a", Reads => dig_v4 { question: Question }

    /// List a name's IPv6 addresses, as `dig` finds them.
    struct DigV6 as "dig.AAAA" | "dig.aaaa", Reads => dig_v6 { question: Question }

    /// List a name's IPv4 addresses, with `dig` or else the system's resolver.
    struct V4 as "dnsutil.A", Reads => v4 { question: Question }

    /// List a name's IPv6 addresses, with `dig` or else the system's resolver.
    struct V6 as "dnsutil.AAAA", Reads => v6 { question: Question }
}

#[derive(PartialEq)]
enum Family {
    V4,
    V6,
}

impl Question {
    fn dig(&self, cx: &Ctx, family: Family) -> Result<Value> {
        if cx.host().which("dig").is_none() {
            return Err(Error::execution("there is no dig program").hint("install it, or use dnsutil.A"));
        }
        let found = cx.host().dig(&self.host, family == Family::V6, self.nameserver.as_deref());
        Ok(found.iter().map(ToString::to_string).collect())
    }

    fn resolve(&self, cx: &Ctx, family: Family) -> Result<Value> {
        if self.nameserver.is_some() || cx.host().which("dig").is_some() {
            return self.dig(cx, family);
        }
        Ok(match &cx.host().addresses_of(&self.host, family == Family::V6)[..] {
            [] => format!("Unable to resolve {}", self.host).into(),
            found => found.iter().map(ToString::to_string).collect(),
        })
    }
}

fn dig_v4(args: DigV4, cx: &Ctx) -> Result<Value> {
    args.question.dig(cx, Family::V4)
}

fn dig_v6(args: DigV6, cx: &Ctx) -> Result<Value> {
    args.question.dig(cx, Family::V6)
}

fn v4(args: V4, cx: &Ctx) -> Result<Value> {
    args.question.resolve(cx, Family::V4)
}

fn v6(args: V6, cx: &Ctx) -> Result<Value> {
    args.question.resolve(cx, Family::V6)
}
