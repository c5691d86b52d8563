//! Lets a route travel to the keeper. The command has resolved it, with its own files, variables and folder.

use std::ffi::OsString;
use std::net::IpAddr;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;
use std::time::Duration;

use crate::ssh::algorithms::{self, Algorithms};
use crate::ssh::auth::{Credentials, Method};
use crate::ssh::forward::Forwarding;
use crate::ssh::host_keys::HostKeyRules;
use crate::ssh::route::{TcpRules, Via};
use crate::ssh::wire::command::Surroundings;
use crate::ssh::{HostKeyPolicy, Route};
use crate::thin::protocol::{Wire, wire_struct, wire_variants};
use crate::value::{Secret, Value};

wire_struct!(Route {
    host,
    port,
    user,
    keepalive,
    timeout,
    via,
    algorithms,
    host_keys,
    credentials,
    forwarding,
    has_forwards,
    environment,
    ssh_arguments,
    config_digest
});
wire_struct!(TcpRules { ipv4, ipv6, bind, attempts });
wire_struct!(Algorithms { kex, ciphers, macs, host_keys, user_keys, authorities, compress });
wire_struct!(HostKeyRules { policy, host, name, user_files, system_files, hash_names, least_rsa_bits });
wire_struct!(Credentials {
    methods,
    own_key,
    generates_key,
    key_files,
    default_key_files,
    borrowed_key,
    certificate_files,
    agent,
    identities_only,
    passphrase,
    password
});
wire_struct!(Surroundings { variables, folder });
wire_variants!(HostKeyPolicy { Strict, AcceptNew, Ignore, Off });
wire_variants!(Method { Key, Password, Interactive });

/// Implements [`Wire`] for a type by way of another.
macro_rules! wire_as {
    ($($type:ty as $form:ty: $to:expr, $from:expr;)*) => {$(
        impl Wire for $type {
            fn pack(self) -> Value {
                let to: fn(Self) -> $form = $to;
                to(self).pack()
            }

            fn unpack(value: Value) -> Option<Self> {
                let from: fn($form) -> Option<Self> = $from;
                from(Wire::unpack(value)?)
            }
        }
    )*};
}

wire_as! {
    Duration as (u64, u32): |span| (span.as_secs(), span.subsec_nanos()),
        |(seconds, nanos)| Self::from_secs(seconds).checked_add(Self::from_nanos(nanos.into()));
    Secret as String: |secret| secret.expose().into(), |text| Some(Self::new(text));
    IpAddr as String: |address| address.to_string(), |text| text.parse().ok();
    OsString as Vec<u8>: OsStringExt::into_vec, |bytes| Some(Self::from_vec(bytes));
    // The keeper has another working folder.
    PathBuf as OsString: |path| std::path::absolute(&path).unwrap_or(path).into(), |text| Some(text.into());
    // Only the names of algorithms are static text.
    &'static str as String: str::to_owned, |name| algorithms::known(&name);
    // A route with forwards is not kept.
    Forwarding as bool: |_| false, |_| Some(Self::default());
}

impl Wire for Via {
    fn pack(self) -> Value {
        match self {
            Self::Tcp(rules) => (0_u16, rules).pack(),
            Self::Command(command) => (1_u16, command).pack(),
            Self::Jump(route) => (2_u16, route).pack(),
        }
    }

    fn unpack(value: Value) -> Option<Self> {
        match <(u16, Value)>::unpack(value)? {
            (0, rules) => Wire::unpack(rules).map(Self::Tcp),
            (1, command) => Wire::unpack(command).map(Self::Command),
            (2, route) => Wire::unpack(route).map(Self::Jump),
            _ => None,
        }
    }
}

impl<T: Wire> Wire for Box<T> {
    fn pack(self) -> Value {
        (*self).pack()
    }

    fn unpack(value: Value) -> Option<Self> {
        T::unpack(value).map(Box::new)
    }
}

impl<A: Wire, B: Wire> Wire for (A, B) {
    fn pack(self) -> Value {
        Value::List(vec![self.0.pack(), self.1.pack()])
    }

    fn unpack(value: Value) -> Option<Self> {
        let [first, second] = Vec::<Value>::unpack(value)?.try_into().ok()?;
        A::unpack(first).zip(B::unpack(second))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::ssh::{Client, ClientSettings, Login, Transport};
    use crate::thin::protocol::{self, HEADER_BYTES};
    use crate::value::testing;

    const OPTIONS: [&str; 7] = [
        "ProxyJump=me@one:2,two",
        "ProxyCommand=nc %h %p",
        "BindAddress=::1",
        "Ciphers=+aes128-cbc",
        "SetEnv=A=b",
        "StrictHostKeyChecking=accept-new",
        "PreferredAuthentications=password",
    ];

    proptest! {
        #![proptest_config(testing::seeded(128))]

        #[test]
        fn a_route_arrives_as_it_was_sent(
            options in proptest::sample::subsequence(&OPTIONS[..], 0..7),
            password: Option<String>,
            port in 1..u16::MAX,
            nanos in 1..u64::MAX,
            is_native: bool,
        ) {
            let settings = ClientSettings { config_file: Some("/dev/null".into()), generated_key: "/key".into(), prompt: None };
            let login = Login {
                host: "web1".into(),
                port: Some(port),
                password: password.map(Secret::new),
                timeout: Some(Duration::from_nanos(nanos)),
                options: options.into_iter().map(Into::into).collect(),
                transport: if is_native { Transport::Native } else { Transport::OpenSsh },
                ..Login::default()
            };
            let (route, mut frame) = (Client::new(settings).unwrap().route(&login).unwrap(), Vec::new());
            protocol::write_frame(&mut frame, route.clone()).unwrap();
            prop_assert_eq!(protocol::decode(&frame[HEADER_BYTES..]), Ok(route));
        }
    }
}
