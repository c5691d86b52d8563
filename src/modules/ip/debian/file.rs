//! The text of an interfaces file.

/// In Salt's order. Salt accepts those of the last line too, but leaves them out.
pub const OPTIONS: &str = "autoconf privext dhcp hwaddress vlan-raw-device address netmask metric gateway pointopoint \
    scope hostname media leasehours leasetime vendor client bootfile server mode endpoint dstaddr local ttl mtu \
    provider unit options bond-master dns-nameservers wireless-mode wpa-ap-scan wpa-conf wpa-driver wpa-group \
    wpa-key-mgmt wpa-pairwise wpa-proto wpa-psk wpa-roam wpa-ssid accept_ra up down pre-up post-up pre-down post-down \
    dns-search broadcast network wireless-essid preferred-lifetime dad-attempts dad-interval";

pub fn is_in(words: &str, word: &str) -> bool {
    words.split(' ').any(|it| it == word)
}

/// Where an option goes in a stanza. `None` for one that a state cannot write.
fn rank(key: &str) -> Option<usize> {
    let ethtool = is_in("link-speed link-duplex ethernet-autoneg", key) || key.starts_with("offload-");
    let group = [ethtool, key.starts_with("bond-"), key.starts_with("bridge_")].iter().position(|is_it| *is_it);
    OPTIONS.split(' ').position(|known| known == key).or(group.map(|group| OPTIONS.len() + group))
}

/// What the files say of one interface.
#[derive(Default)]
pub struct Definition {
    pub is_auto: bool,
    pub is_hotplug: bool,
    pub stanzas: Vec<Stanza>,
}

pub struct Stanza {
    /// What follows the name, such as `inet static`.
    pub header: String,
    pub options: Vec<(String, String)>,
}

#[derive(PartialEq)]
enum Role {
    /// An `auto` or `allow-hotplug` line that names the interface, perhaps among others.
    Start,
    Header,
    Option,
    Other,
}

/// Each line as it is written, then joined with its continuations, and what it is to the interface.
fn lines<'t>(text: &'t str, name: &str) -> Vec<(&'t str, String, Role)> {
    let (mut all, mut start, mut end, mut is_inside) = (Vec::new(), 0, 0, false);
    for piece in text.split_inclusive('\n') {
        end += piece.len();
        let written = &text[start..end];
        if piece.ends_with("\\\n") && end < text.len() && !written.trim_start().starts_with('#') {
            continue;
        }
        start = end;
        let line = written.replace("\\\n", "").trim().to_owned();
        let mut words = line.split_whitespace();
        let first = words.next().unwrap_or("#");
        let keywords =
            ["iface", "auto", "mapping", "source", "source-directory", "rename", "no-auto-down", "no-scripts"];
        is_inside &= !keywords.contains(&first) && !first.starts_with("allow-");
        let role = match first {
            "auto" | "allow-auto" | "allow-hotplug" if words.any(|word| word == name) => Role::Start,
            "iface" if words.next() == Some(name) => Role::Header,
            _ if is_inside && !first.starts_with('#') => Role::Option,
            _ => Role::Other,
        };
        is_inside |= role == Role::Header;
        all.push((written, line, role));
    }
    all
}

/// What the text includes, and whether that is a folder.
pub fn sources(text: &str) -> Vec<(bool, String)> {
    let mut all = Vec::new();
    for (_, line, _) in lines(text, "") {
        let mut words = line.split_whitespace();
        if let Some(keyword @ ("source" | "source-directory")) = words.next() {
            all.extend(words.map(|path| (keyword != "source", path.into())));
        }
    }
    all
}

/// The text with `new` in place of the interface's own lines, or else at its end.
pub fn replaced(text: &str, name: &str, new: &str) -> String {
    let (mut result, mut new) = (String::new(), Some(new).filter(|new| !new.is_empty()));
    for (written, line, role) in lines(text, name) {
        let others: Vec<_> = line.split_whitespace().filter(|word| *word != name).collect();
        match role {
            Role::Other => result += written,
            Role::Header => result += new.take().unwrap_or_default(),
            Role::Start if others.len() > 1 => result += &(others.join(" ") + "\n"),
            Role::Start | Role::Option => {}
        }
    }
    if let Some(new) = new {
        if !result.is_empty() && !result.ends_with('\n') {
            result.push('\n');
        }
        // A last line that asks to be continued must not swallow the stanza.
        result = result.clone() + if result.ends_with("\\\n") { "\n" } else { "" } + new;
    }
    result
}

impl Definition {
    pub fn read(&mut self, text: &str, name: &str) {
        for (_, line, role) in lines(text, name) {
            let words: Vec<_> = line.split_whitespace().collect();
            match role {
                Role::Start if words[0] == "allow-hotplug" => self.is_hotplug = true,
                Role::Start => self.is_auto = true,
                Role::Header => self.stanzas.push(Stanza { header: words[2..].join(" "), options: Vec::new() }),
                Role::Option => {
                    let key = words[0].replacen("bond_", "bond-", 1).replacen("bridge-", "bridge_", 1);
                    let option = (key, line[words[0].len()..].trim_start().to_owned());
                    self.stanzas.last_mut().into_iter().for_each(|stanza| stanza.options.push(option.clone()));
                }
                Role::Other => {}
            }
        }
    }

    /// ifupdown fails on a second `address` in a stanza, so each further one gets a stanza of its own.
    pub fn separate_addresses(&mut self) {
        let mut further = Vec::new();
        for stanza in &mut self.stanzas {
            let header = format!("{} static", stanza.family().unwrap_or_default());
            let netmask = stanza.options.iter().find(|(key, _)| key == "netmask").cloned();
            let mut has_address = stanza.header != header;
            stanza.options.retain(|option| {
                let moves = option.0 == "address" && std::mem::replace(&mut has_address, true);
                if moves {
                    let netmask = netmask.clone().filter(|_| !option.1.contains('/'));
                    let options = [option.clone()].into_iter().chain(netmask).collect();
                    further.push(Stanza { header: header.clone(), options });
                }
                !moves
            });
        }
        self.stanzas.extend(further);
    }

    /// Carries over the options that no state could have written.
    pub fn keep_foreign_options(&mut self, old: &Self) {
        for old in &old.stanzas {
            if let Some(new) = self.stanzas.iter_mut().find(|new| new.family() == old.family()) {
                new.options.extend(old.options.iter().filter(|(key, _)| rank(key).is_none()).cloned());
            }
        }
    }

    /// In Salt's layout and order, so that two which mean the same are the same.
    pub fn text(&self, name: &str) -> String {
        let starts = [("auto", self.is_auto), ("allow-hotplug", self.is_hotplug)];
        let mut text: String = starts.iter().filter(|it| it.1).map(|(word, _)| format!("{word} {name}\n")).collect();
        let mut stanzas: Vec<_> = self.stanzas.iter().collect();
        stanzas.sort_by_key(|stanza| stanza.family());
        for stanza in stanzas {
            text += &format!("iface {name} {}\n", stanza.header);
            let mut options: Vec<_> = stanza.options.iter().collect();
            options.sort_by_key(|(key, _)| rank(key).map_or((usize::MAX, ""), |rank| (rank, key.as_str())));
            text.extend(options.iter().map(|(key, value)| format!("    {key} {value}").trim_end().to_owned() + "\n"));
        }
        text
    }
}

impl Stanza {
    fn family(&self) -> Option<&str> {
        self.header.split(' ').next()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::base::testing::seeded;

    fn read(text: &str, name: &str) -> String {
        let mut definition = Definition::default();
        definition.read(text, name);
        definition.text(name)
    }

    #[test]
    fn only_the_interfaces_own_lines_are_replaced() {
        let text = "auto lo a\n# mine\niface a inet dhcp\nmtu \\\n 9000\n\n# next\niface b inet manual\n\tvrf red";
        assert_eq!(read(text, "a"), "auto a\niface a inet dhcp\n    mtu 9000\n");
        assert_eq!(replaced(text, "a", "new\n"), "auto lo\n# mine\nnew\n\n# next\niface b inet manual\n\tvrf red");
    }

    proptest! {
        #![proptest_config(seeded(256))]

        #[test]
        fn replacing_one_interface_leaves_another(
            text in r"((auto|allow-hotplug)( [ab]){1,2}\n|iface [ab] inet6? dhcp\n([ \t]?(mtu|up|é) (\\\n )?[0-9]\n){0,3}|#.?\n|\n|source x\n){0,12}",
        ) {
            let new = "auto a\niface a inet static\n    address 10.0.0.1\n";
            let after = replaced(&text, "a", new);
            prop_assert_eq!(read(&after, "a"), new);
            prop_assert_eq!(read(&after, "b"), read(&text, "b"));
            prop_assert_eq!(after.matches('#').count(), text.matches('#').count());
        }
    }
}
