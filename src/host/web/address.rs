//! The text of http and https addresses.

/// The scheme, any `user:password`, and what follows that.
fn split(address: &str) -> (&str, Option<&str>, &str) {
    let (scheme, rest) = address.split_once("://").unwrap_or(("", address));
    let authority = &rest[..rest.find(['/', '?', '#']).unwrap_or(rest.len())];
    // A password may hold a bare `/`; then what follows the `:` is no port.
    let has_bad_port =
        authority.rsplit_once(':').is_some_and(|(_, port)| !port.ends_with(']') && port.parse::<u16>().is_err());
    match authority.rfind('@').or_else(|| rest.find('@').filter(|_| has_bad_port)) {
        Some(end) => (scheme, Some(&rest[..end]), &rest[end + 1..]),
        None => (scheme, None, rest),
    }
}

/// The address with `<redacted>` for its user and password, as Salt shows it.
pub fn redact(address: &str) -> String {
    match split(address) {
        (scheme, Some(_), rest) => format!("{scheme}://<redacted>@{rest}"),
        _ => address.into(),
    }
}

fn without_dot_segments(path: &str) -> String {
    let (path, query) = path.split_at(path.find('?').unwrap_or(path.len()));
    let mut kept = Vec::new();
    for segment in path.split('/').skip(1) {
        match segment {
            "." => {}
            ".." => drop(kept.pop()),
            _ => kept.push(segment),
        }
    }
    kept.extend((path.ends_with("/.") || path.ends_with("/..")).then_some(""));
    format!("/{}{query}", kept.join("/"))
}

#[derive(Clone, Debug, PartialEq)]
pub struct Address {
    /// In lower case.
    pub scheme: String,
    pub login: Option<Vec<u8>>,
    /// With any port.
    pub authority: String,
    /// With any query, and without a fragment.
    pub path: String,
}

impl Address {
    pub fn parse(address: &str) -> Self {
        let (scheme, login, rest) = split(address.trim());
        let rest = rest.split('#').next().unwrap_or_default();
        let (authority, path) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
        let login = login.map(|login| if login.contains(':') { login.into() } else { format!("{login}:") });
        Self {
            scheme: scheme.to_ascii_lowercase(),
            login: login.map(|login| percent_encoding::percent_decode_str(&login).collect()),
            authority: authority.into(),
            path: if path.starts_with('/') { path.into() } else { format!("/{path}") },
        }
    }

    /// Without the login.
    pub fn to_send(&self) -> String {
        const UNSAFE: &percent_encoding::AsciiSet =
            &percent_encoding::CONTROLS.add(b' ').add(b'"').add(b'<').add(b'>').add(b'`');
        format!("{}://{}{}", self.scheme, self.authority, percent_encoding::utf8_percent_encode(&self.path, UNSAFE))
    }

    /// Where a `Location` header leads. The login goes along only to the same server.
    pub fn follow(&self, location: &str) -> Self {
        let Self { scheme, authority, path, .. } = self;
        let path = path.split('?').next().unwrap_or_default();
        let has_scheme = location.split_once("://").is_some_and(|(name, _)| !name.contains(['/', '?']));
        let mut next = Self::parse(&match location.as_bytes() {
            _ if has_scheme => location.into(),
            [b'/', b'/', ..] => format!("{scheme}:{location}"),
            [b'/', ..] => format!("{scheme}://{authority}{location}"),
            [b'?', ..] => format!("{scheme}://{authority}{path}{location}"),
            _ => format!("{scheme}://{authority}{}/{location}", path.rsplit_once('/').unwrap_or_default().0),
        });
        next.path = without_dot_segments(&next.path);
        if next.authority == *authority && (next.scheme == *scheme || next.scheme == "https") {
            next.login = next.login.or(self.login.clone());
        }
        next
    }

    /// Whether a `no_proxy` list names this host, a domain above it, or a network that holds it.
    pub fn is_listed_in(&self, list: &str) -> bool {
        let authority = self.authority.to_ascii_lowercase();
        let host = authority.rsplit_once(':').filter(|(_, port)| !port.ends_with(']')).map_or(&*authority, |it| it.0);
        let host = host.trim_matches(['[', ']']);
        list.to_ascii_lowercase().split([',', ' ']).filter(|item| !item.is_empty()).any(|item| {
            if let (Ok(network), Ok(address)) = (item.parse::<ipnet::IpNet>(), host.parse::<std::net::IpAddr>()) {
                return network.contains(&address);
            }
            let domain = item.trim_start_matches(['*', '.']);
            item == "*" || item == authority || host == domain || host.ends_with(&format!(".{domain}"))
        })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::base::testing;

    #[test]
    fn a_redirect_keeps_the_login_only_on_its_server() {
        let start = Address::parse("HTTPS://me:p%40ss@a.test/x/y?q#f");
        assert_eq!(start.login.as_deref(), Some(&b"me:p@ss"[..]));
        for (location, expected, keeps_login) in [
            ("z z", "https://a.test/x/z%20z", true),
            ("/z?to=http://b", "https://a.test/z?to=http://b", true),
            ("../../v2/./f?a=/..", "https://a.test/v2/f?a=/..", true),
            ("?r", "https://a.test/x/y?r", true),
            ("//b.test", "https://b.test/", false),
            ("http://a.test/x", "http://a.test/x", false),
        ] {
            let next = start.follow(location);
            assert_eq!((next.to_send().as_str(), next.login.is_some()), (expected, keeps_login));
        }
    }

    #[test]
    fn no_proxy_names_hosts_domains_and_networks() {
        let list = "Localhost, .corp.test,10.0.0.0/8,::1";
        for (host, listed) in [
            ("localhost:80", true),
            ("a.corp.test", true),
            ("acorp.test", false),
            ("10.1.2.3", true),
            ("[::1]:8", true),
        ] {
            assert_eq!(Address::parse(&format!("http://{host}/")).is_listed_in(list), listed, "{host}");
        }
    }

    proptest! {
        #![proptest_config(testing::seeded(256))]

        #[test]
        fn a_password_is_neither_shown_nor_sent_in_the_address(password in "[a-z][a-z0-9/?#%]{0,9}x/", text: String) {
            let address = format!("http://me:{password}@a.test:81/p@1");
            prop_assert_eq!(redact(&address), "http://<redacted>@a.test:81/p@1");
            prop_assert_eq!(Address::parse(&address).to_send(), "http://a.test:81/p@1");
            prop_assert!(Address::parse(&text).follow(&text).path.starts_with('/'));
        }
    }
}
