//! `dig.*` and `dnsutil.*`: the addresses of a name.

use crate::engine::{Ctx, Entry, Function, args};
use crate::value::{Error, Result, Value};

pub const FUNCTIONS: &[Entry] = &[Entry::of::<DigV4>(), Entry::of::<DigV6>(), Entry::of::<V4>(), Entry::of::<V6>()];

args! {
    struct Question {
        /// The name.
        host: String,
        /// The server to ask instead of the usual ones.
        nameserver: Option<String> = None,
    }

    /// List a name's IPv4 addresses, as `dig` finds them.
    struct DigV4 as "dig.A" | "dig.a", Reads { question: Question }

    /// List a name's IPv6 addresses, as `dig` finds them.
    struct DigV6 as "dig.AAAA" | "dig.aaaa", Reads { question: Question }

    /// List a name's IPv4 addresses, with `dig` or else the system's resolver.
    struct V4 as "dnsutil.A", Reads { question: Question }

    /// List a name's IPv6 addresses, with `dig` or else the system's resolver.
    struct V6 as "dnsutil.AAAA", Reads { question: Question }
}

impl Question {
    fn answer(&self, cx: &Ctx, ipv6: bool, needs_dig: bool) -> Result<Value> {
        let addresses = if cx.host().which("dig").is_some() {
            cx.host().dig(&self.host, ipv6, self.nameserver.as_deref())
        } else if needs_dig || self.nameserver.is_some() {
            return Err(Error::execution("there is no dig program").hint("install it, or use dnsutil.A"));
        } else {
            let found = cx.host().addresses_of(&self.host, ipv6);
            if found.is_empty() {
                return Ok(format!("Unable to resolve {}", self.host).into());
            }
            found
        };
        Ok(addresses.iter().map(ToString::to_string).collect())
    }
}

macro_rules! questions {
    ($($type:ident: ipv6 $ipv6:literal, needs_dig $needs_dig:literal;)*) => {$(
        impl Function for $type {
            type Output = Value;

            fn call(self, cx: &Ctx) -> Result<Value> {
                self.question.answer(cx, $ipv6, $needs_dig)
            }
        }
    )*};
}

questions! {
    DigV4: ipv6 false, needs_dig true;
    DigV6: ipv6 true, needs_dig true;
    V4: ipv6 false, needs_dig false;
    V6: ipv6 true, needs_dig false;
}
