//! A rule's words, from a state's arguments and in Salt's order.

use super::saved::long_name;
use crate::base::{Error, Map, Result, Value};
use crate::host::lines::one_line;

/// The options of targets, which must follow the jump.
const AFTER_JUMP: &str = "j jump add-set and-mark and-tos checksum-fill clamp-mss-to-pmtu clustermac ctevents ctmask \
    del-set ecn-tcp-remove exist expevents gateway hash-init hashmode helper label local-node log-ip-options log-level \
    log-prefix log-tcp-options log-tcp-sequence log-uid map-set mask mss new nfmask nflog-group nflog-prefix \
    nflog-range nflog-threshold nodst notrack on-ip on-port or-mark or-tos persistent queue-balance queue-bypass \
    queue-num random random-fully rateest-ewmalog rateest-interval rateest-name reject-with restore restore-mark \
    sack-perm save-mark selctx set-class set-dscp set-dscp-class set-mark set-mss set-tos set-xmark strip-options \
    timeout timestamp to to-destination to-ports to-source total-nodes tproxy-mark ttl-dec ttl-inc ttl-set type \
    ulog-cprange ulog-nlgroup ulog-prefix ulog-qthreshold wscale xor-mark xor-tos zone zone-orig zone-reply dst-pfx \
    hl-dec hl-inc hl-set hmark-dport-mask hmark-dst-prefix hmark-mod hmark-offset hmark-proto-mask hmark-rnd \
    hmark-spi-mask hmark-sport-mask hmark-src-prefix hmark-tuple led-always-blink led-delay led-trigger-id \
    queue-cpu-fanout src-pfx to-port addr and-mask delude honeypot or-mask prefix reset reuse set-mac shift static \
    tarpit tname ttl";

#[derive(Clone, Debug, Default)]
pub struct Rule {
    /// What iptables is given.
    pub(super) words: Vec<String>,
    /// What a person is shown: each option with its value.
    parts: Vec<String>,
}

/// Whether a value starts with `!` or `not`, and the rest of it.
fn negation(text: &str) -> (bool, &str) {
    let rest = text.strip_prefix('!').or(text.strip_prefix("not").filter(|it| !it.starts_with(char::is_alphabetic)));
    (rest.is_some(), rest.map_or(text, str::trim_start))
}

fn text(value: &Value) -> String {
    if value.is_null() { String::new() } else { value.to_string() }
}

fn items(value: &Value) -> Vec<String> {
    value.as_list().unwrap_or(std::slice::from_ref(value)).iter().map(text).collect()
}

fn split(text: &str) -> Result<Vec<String>> {
    one_line("A part of a rule", text)?;
    shlex::split(&text.replace(" #", " \\#"))
        .ok_or_else(|| Error::execution(format!("A quote is left open in: {text}")))
}

impl Rule {
    /// A rule as it would be typed after the chain's name.
    pub fn parse(text: &str) -> Result<Self> {
        Ok(Self { words: split(text.trim())?, parts: vec![text.into()] })
    }

    pub fn is_empty(&self) -> bool {
        self.words.is_empty()
    }

    /// iptables takes any unique start of `--modprobe`, even in a check.
    pub fn may_name_a_program(&self) -> bool {
        let is_modprobe = |option: &str| option.starts_with("--mo") && "--modprobe".starts_with(option);
        self.words.iter().any(|word| word.starts_with("-M") || word.split('=').next().is_some_and(is_modprobe))
    }

    pub fn text(&self) -> String {
        self.parts.join(" ")
    }

    /// An option whose value may be several words, such as `SYN,ACK SYN`, but never another option.
    fn push(&mut self, negated: bool, option: &str, value: &str) -> Result<()> {
        let words = split(value)?;
        if words.iter().any(|word| word.starts_with('-') && word.parse::<i64>().is_err()) || value.starts_with('#') {
            return Err(Error::execution(format!("iptables would not take '{value}' as the value of {option}"))
                .hint("give each option as an argument of its own"));
        }
        let lead = [negated.then_some("!"), Some(option)].into_iter().flatten();
        self.parts.push(lead.clone().chain(Some(value).filter(|it| !it.is_empty())).collect::<Vec<_>>().join(" "));
        self.words.extend(lead.map(String::from).chain(words));
        Ok(())
    }

    fn push_negatable(&mut self, option: &str, value: Option<Value>) -> Result<()> {
        let Some(value) = value.as_ref().map(text) else { return Ok(()) };
        let (negated, value) = negation(&value);
        self.push(negated, option, value)
    }

    /// An option whose value is any text.
    fn push_text(&mut self, option: &str, value: &str, is_quoted: bool) -> Result<()> {
        one_line(&format!("The value of {option}"), value)?;
        self.parts.push(if is_quoted { format!("{option} \"{value}\"") } else { format!("{option} {value}") });
        let bare = value.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).filter(|it| !it.contains('"'));
        self.words.extend([option, bare.unwrap_or(value)].map(String::from));
        Ok(())
    }

    fn need_match(&mut self, name: &str) -> Result<()> {
        if self.parts.contains(&format!("-m {name}")) { Ok(()) } else { self.push(false, "-m", name) }
    }

    pub fn build(mut options: Map) -> Result<Self> {
        let mut rule = Self::default();
        if let Some(target) = options.shift_remove("target") {
            options.insert("jump".into(), target);
        }
        rule.push_matches(&mut options)?;
        let after_jump: Vec<_> =
            AFTER_JUMP.split(' ').filter_map(|key| Some((key, options.shift_remove(key)?))).collect();
        for (key, value) in options {
            let key = key.to_string();
            if !key.starts_with(char::is_alphanumeric) || !key.chars().all(|c| c.is_alphanumeric() || "-_".contains(c))
            {
                return Err(Error::execution(format!("'{key}' is not an option of iptables")));
            }
            rule.push_negatable(&format!("{}{key}", if key.len() == 1 { "-" } else { "--" }), Some(value))?;
        }
        for (key, value) in after_jump {
            let (option, value) = (format!("--{key}"), text(&value));
            if value.is_empty() || key.ends_with("-set") {
                rule.push(false, &option, &value)?;
            } else {
                rule.push_text(&option, &value, value.contains(char::is_whitespace))?;
            }
        }
        Ok(rule)
    }

    /// The options that Salt has names of its own for, or that need a module loaded first.
    fn push_matches(&mut self, options: &mut Map) -> Result<()> {
        let is_policy = options.get("match").and_then(Value::as_str) == Some("policy");
        let mut take = |key: &str| options.shift_remove(key);
        self.push_negatable("-i", take("if"))?;
        self.push_negatable("-o", take("of"))?;
        let protocol = if is_policy { take("protocol") } else { take("proto").or(take("protocol")) };
        let has_protocol = protocol.is_some();
        self.push_negatable("-p", protocol)?;
        for name in take("match").iter().flat_map(items).collect::<Vec<_>>().iter().flat_map(|it| it.split(',')) {
            self.push(false, "-m", name)?;
            if matches!(name.trim(), "pknock" | "quota2" | "recent") {
                take("name_").map_or(Ok(()), |name| self.push(false, "--name", &text(&name)))?;
            }
        }
        self.push_negatable("--proto", take("proto"))?;
        for set in take("match-set").iter().flat_map(items) {
            self.push(false, "-m", "set")?;
            self.push_negatable("--match-set", Some(set.into()))?;
        }
        if let Some(states) = take("connstate") {
            self.need_match("state")?;
            self.push_negatable("--state", Some(states))?;
        }
        self.push_negatable("--dport", take("dport"))?;
        self.push_negatable("--sport", take("sport"))?;
        for key in ["dports", "sports"] {
            let Some(ports) = take(key).as_ref().map(items) else { continue };
            if !has_protocol && !self.parts.iter().any(|part| part == "-m multiport") {
                return Err(Error::execution("Error: protocol must be specified"));
            }
            self.need_match("multiport")?;
            let (negated, ports): (Vec<_>, Vec<_>) = ports.iter().map(|port| negation(port)).unzip();
            self.push(negated.contains(&true), &format!("--{key}"), &ports.join(","))?;
        }
        if let Some(comment) = take("comment") {
            self.need_match("comment")?;
            self.push_text("--comment", &comment.to_string(), true)?;
        }
        if options.get("set").is_some_and(Value::is_truthy) {
            self.push_negatable("--match-set", options.shift_remove("set"))?;
        }
        Ok(())
    }
}

/// The chain, and then each option in one spelling and order. `None` if the rule has an option that is not listed
/// here. Two rules with the same form are the same rule.
pub(super) fn plain_form(chain: &str, words: &[String]) -> Option<Vec<String>> {
    const PLAIN: &str = "source destination in-interface out-interface protocol jump match source_port \
        destination_port state comment";
    let mut form = Vec::new();
    for pair in words.chunks(2) {
        let [option, value] = pair else { return None };
        let name = PLAIN.split(' ').find(|name| option.starts_with('-') && *name == long_name(option))?;
        let bare = value.strip_suffix(if value.contains(':') { "/128" } else { "/32" });
        form.push([name, bare.filter(|_| matches!(name, "source" | "destination")).unwrap_or(value)]);
    }
    // A port loads the match of its protocol.
    let has_port = form.iter().any(|[name, _]| name.ends_with("_port"));
    let implied = form.iter().find(|[name, _]| has_port && *name == "protocol").map(|[_, value]| ["match", *value]);
    form.retain(|pair| Some(*pair) != implied);
    form.sort_by_key(|[name, _]| *name);
    Some([chain].into_iter().chain(form.concat()).map(Into::into).collect())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::base::map;
    use crate::base::testing::{any_text, seeded};

    #[test]
    fn each_start_of_modprobe_may_name_a_program() {
        let names = |option: &str| Rule::build(map! { option => "x" }).unwrap().may_name_a_program();
        assert_eq!(["mo", "mod", "modprobe", "mode"].map(names), [true, true, true, false]);
    }

    #[test]
    fn only_spellings_of_one_rule_share_a_plain_form() {
        let form = |text: &str| plain_form("INPUT", &Rule::parse(text).unwrap().words);
        let saved = form("-s 10.0.0.1/32 -p tcp -m tcp --dport 22 -j ACCEPT").unwrap();
        assert_eq!(form("-p tcp --dport 22 --source 10.0.0.1 --jump ACCEPT").unwrap(), saved);
        for other in ["-p tcp --sport 22 -s 10.0.0.1 -j ACCEPT", "-p tcp --dport 22 -d 10.0.0.1 -j ACCEPT"] {
            assert_ne!(form(other).unwrap(), saved);
        }
        assert_ne!(form("-s fd00::/32 -j DROP"), form("-s fd00:: -j DROP"));
        assert_eq!([form("! -s 10.0.0.1 -j DROP"), form("-j REJECT --reject-with tcp-reset")], [None, None]);
    }

    proptest! {
        #![proptest_config(seeded(512))]

        #[test]
        fn a_value_never_becomes_an_option(comment in any_text(), source in any_text()) {
            if let Ok(rule) = Rule::build(map! { "comment" => comment }) {
                prop_assert_eq!(rule.words.len(), 4);
            }
            if let Ok(rule) = Rule::build(map! { "source" => format!("{source} -j DROP") }) {
                prop_assert!(!rule.words.contains(&"-j".into()));
            }
        }
    }
}
