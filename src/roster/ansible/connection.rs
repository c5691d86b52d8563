//! A host's Ansible variables, as the keys of a flat roster.

use indexmap::IndexMap;

use super::VAULT_HEADER;
use crate::base::config::Setting;
use crate::base::yaml::{Content, Node};
use crate::base::{Error, ErrorKind, Result, Value};
use crate::roster::{Entry, Problems, Severity};

/// Each roster key, and its variables without `ansible_`. As in Ansible, the first that is set wins at any level.
const KEYS: [(&str, &[&str]); 10] = [
    ("host", &["ssh_host", "host"]),
    ("port", &["ssh_port", "port"]),
    ("user", &["ssh_user", "user"]),
    ("passwd", &["ssh_password", "ssh_pass", "password"]),
    ("priv", &["ssh_private_key_file", "private_key_file"]),
    ("priv_passwd", &["ssh_private_key_passphrase", "private_key_passphrase"]),
    ("timeout", &["ssh_timeout", "timeout"]),
    ("sudo", &["become", "sudo"]),
    ("sudo_user", &["sudo_user", "become_user"]),
    ("sudo_passwd", &["sudo_pass", "become_pass", "become_password"]),
];
const SSH_ARGUMENTS: [&str; 3] = ["ssh_args", "ssh_common_args", "ssh_extra_args"];

/// Variables that natron cannot follow, with the values that ask for nothing special.
const LIMITS: [(&str, &[&str]); 6] = [
    ("connection", &["ssh", "smart", "paramiko", "paramiko_ssh"]),
    ("shell_type", &["sh", "csh", "fish"]),
    ("ssh_executable", &["ssh", "/usr/bin/ssh"]),
    ("ssh_pkcs11_provider", &[]),
    ("private_key", &[]),
    ("ssh_private_key", &[]),
];
const BECOME_LIMITS: [(&str, &[&str]); 5] = [
    ("become_method", &["sudo"]),
    ("become_exe", &["sudo", "/usr/bin/sudo"]),
    ("sudo_exe", &["sudo", "/usr/bin/sudo"]),
    ("become_flags", &["-H -S -n", "-H -S", "-H"]),
    ("sudo_flags", &["-H -S -n", "-H -S", "-H"]),
];

struct Variables<'a>(&'a IndexMap<&'a str, &'a Setting>);

pub fn entry(id: &str, place: &str, variables: &IndexMap<&str, &Setting>, problems: &mut Problems) -> Entry {
    variables.values().for_each(|variable| note_if_misspelled(variable, problems));
    let mut entry = Entry { id: id.to_owned(), place: place.to_owned(), ..Entry::default() };
    match Variables(variables).fields(place) {
        Ok(fields) => entry.fields = fields,
        Err(refusal) if refusal.kind == ErrorKind::Unsupported => entry.refusal = Some(refusal),
        Err(error) => problems.add(Severity::Fatal, error),
    }
    entry
}

impl<'a> Variables<'a> {
    /// The first of these variables that has a value.
    fn first(&self, names: &[&str]) -> Result<Option<&'a Setting>> {
        let get = |name: &&str| self.0.get(format!("ansible_{name}").as_str()).copied();
        let Some(variable) = names.iter().filter_map(get).find(|variable| !variable.is_null()) else { return Ok(None) };
        match variable.text()?.unwrap_or_default() {
            text if text.starts_with(VAULT_HEADER) => {
                Err(refuse(variable, "is encrypted, and Ansible Vault is not supported")
                    .hint("decrypt it, or remove it"))
            }
            text if text.contains("{{") || text.contains("{%") => {
                Err(refuse(variable, "is a template, and Ansible's templates are not supported")
                    .hint("write its value out"))
            }
            _ => Ok(Some(variable)),
        }
    }

    fn fields(&self, place: &str) -> Result<Vec<Setting>> {
        self.require(&LIMITS)?;
        // Salt takes `ansible_sudo_pass` as a wish for sudo.
        let implied = self.0.get("ansible_sudo_pass").filter(|password| password.node.to_value().is_truthy());
        let stated = self.first(&["become", "sudo"])?.map(Setting::flag).transpose()?.flatten();
        let becomes = stated.unwrap_or(implied.is_some());
        let mut fields = Vec::from_iter(implied.filter(|_| stated.is_none()).map(|by| by.beside("sudo", &true.into())));
        if becomes {
            self.require(&BECOME_LIMITS)?;
        }
        for (key, names) in KEYS {
            match self.first(names) {
                // Playbooks often turn `become` on by themselves, with a password from the vault.
                Err(_) if key == "sudo_passwd" && !becomes => {}
                found => fields.extend(found?.map(|variable| Setting { key: key.into(), ..variable.clone() })),
            }
        }
        fields.extend(self.ssh_options()?);
        fields.push(self.minion_opts(place));
        Ok(fields)
    }

    fn require(&self, limits: &[(&str, &[&str])]) -> Result<()> {
        for (name, allowed) in limits {
            let Some(variable) = self.first(&[name])? else { continue };
            let Some(value) = variable.text()? else { continue };
            match allowed.first() {
                _ if allowed.contains(&value.trim().trim_start_matches("ansible.builtin.")) => {}
                Some(usual) => {
                    return Err(refuse(
                        variable,
                        &format!("is '{}', and only '{usual}' is supported", value.escape_debug()),
                    ));
                }
                None => return Err(refuse(variable, "is not supported")),
            }
        }
        Ok(())
    }

    fn ssh_options(&self) -> Result<Option<Setting>> {
        let (mut options, mut source) = (Vec::new(), None);
        for name in SSH_ARGUMENTS {
            let Some(variable) = self.first(&[name])? else { continue };
            options.extend(options_in(variable)?);
            source = Some(variable);
        }
        if let Some(variable) = self.first(&["ssh_host_key_checking", "host_key_checking"])?
            && variable.flag()? == Some(false)
        {
            options.push("StrictHostKeyChecking=no".to_owned());
            source = Some(variable);
        }
        Ok(source.map(|variable| variable.beside("ssh_options", &options.into())))
    }

    /// Salt hands the other variables to the target. Ansible's own stay here, for some are passwords.
    fn minion_opts(&self, place: &str) -> Setting {
        let pair = |variable: &&Setting| {
            let name = Content::Scalar { value: Value::from(&variable.key), spelling: variable.key.clone() };
            (Node { line: 0, content: name }, variable.node.clone())
        };
        let others = self.0.values().filter(|variable| !variable.key.to_lowercase().starts_with("ansible_"));
        Setting::document("minion_opts", Node { line: 0, content: Content::Map(others.map(pair).collect()) }, place)
    }
}

fn refuse(variable: &Setting, complaint: &str) -> Error {
    variable.fault(complaint).of_kind(ErrorKind::Unsupported)
}

/// Flags of the ssh program, as options.
fn options_in(variable: &Setting) -> Result<Vec<String>> {
    let words = shlex::split(&variable.text()?.unwrap_or_default());
    let mut words = words.ok_or_else(|| variable.fault("has a quote that is not closed"))?.into_iter();
    let mut options = Vec::new();
    while let Some(word) = words.next() {
        let (flag, attached) = word.split_at_checked(2).unwrap_or((&word, ""));
        let mut value = || match attached {
            "" => words.next().ok_or_else(|| variable.fault(format_args!("lacks the value of {flag}"))),
            _ => Ok(attached.to_owned()),
        };
        options.push(match (flag, attached) {
            ("-o", _) => value()?,
            ("-J", _) => format!("ProxyJump={}", value()?),
            ("-i", _) => format!("IdentityFile=\"{}\"", value()?),
            ("-l", _) => format!("User={}", value()?),
            ("-p", _) => format!("Port={}", value()?),
            ("-4", "") => "AddressFamily=inet".to_owned(),
            ("-6", "") => "AddressFamily=inet6".to_owned(),
            ("-A", "") => "ForwardAgent=yes".to_owned(),
            ("-C", "") => "Compression=yes".to_owned(),
            ("-q" | "-v" | "-x", "" | "v" | "vv") => continue,
            _ => {
                let complaint = format!("has '{}', which is not supported", flag.escape_debug());
                return Err(refuse(variable, &complaint).hint("write it as -o Name=value"));
            }
        });
    }
    Ok(options)
}

fn note_if_misspelled(variable: &Setting, problems: &mut Problems) {
    let known = || KEYS.iter().flat_map(|(_, names)| *names).chain(&SSH_ARGUMENTS).chain(&["connection"]);
    let typed = variable.key.to_lowercase();
    let Some((prefix, stem)) = typed.split_once(['_', '-']) else { return };
    if strsim::osa_distance(prefix, "ansible") > 1 {
        return;
    }
    let stem = if stem == "pass" { "password" } else { stem };
    let nearest = known().map(|name| (strsim::osa_distance(stem, name), format!("ansible_{name}"))).min();
    if let Some((_, name)) = nearest.filter(|(distance, name)| *distance <= 1 && *name != variable.key) {
        let error = variable.fault("is not a variable of Ansible's").hint(format!("did you mean `{name}`?"));
        problems.add(Severity::Mistake, error);
    }
}
