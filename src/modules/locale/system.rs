//! The system's locale, and the locales that have been generated.

use crate::base::pattern::Regex;
use crate::base::{Error, Result};
use crate::host::lines::{assigned, joined, with_assignment};
use crate::host::{Aspect, Follow, Host, Observer, Reply, TextFile, Tool};

/// The grains that decide where the settings are.
pub struct Platform {
    pub os: String,
    pub family: String,
    pub release: u32,
}

/// `language_TERRITORY.codeset@modifier charmap`.
struct Name<'n> {
    base: &'n str,
    codeset: &'n str,
    modifier: &'n str,
    charmap: &'n str,
}

impl<'n> Name<'n> {
    fn parse(text: &'n str) -> Self {
        let split = |text: &'n str, mark| text.split_once(mark).unwrap_or((text, ""));
        let (rest, charmap) = split(text, ' ');
        let (rest, modifier) = split(rest, '@');
        let (base, codeset) = split(rest, '.');
        Self { base, codeset, modifier, charmap }
    }

    /// As `locale -a` spells it.
    fn normalized(&self) -> String {
        let (language, territory) = self.base.split_once('_').unwrap_or((self.base, ""));
        let codeset = self.codeset.to_lowercase().replace('-', "");
        [language, &part('_', &territory.to_uppercase()), &part('.', &codeset), &part('@', self.modifier)].concat()
    }
}

fn part(mark: char, text: &str) -> String {
    if text.is_empty() { String::new() } else { format!("{mark}{text}") }
}

/// Shell scripts read the files that a name goes into.
pub fn check_name(name: &str) -> Result<()> {
    let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || "_.@- ".contains(c));
    if is_plain && name.starts_with(|c: char| c.is_ascii_alphabetic()) {
        return Ok(());
    }
    Err(Error::execution(format!("'{name}' is not the name of a locale")).hint("write it like en_US.UTF-8"))
}

pub fn available(host: &Observer) -> Result<Vec<String>> {
    Ok(host.consult(Tool::new("locale").args(["-a"]))?.checked()?.lines().map(Into::into).collect())
}

pub fn is_available(host: &Observer, name: &str) -> Result<bool> {
    let wanted = Name::parse(name).normalized();
    Ok(available(host)?.iter().any(|name| Name::parse(name).normalized() == wanted))
}

/// The `NAME=value` lines of systemd's locale, if it answers.
fn systemd_settings(host: &Observer, platform: &Platform) -> Option<Vec<String>> {
    if !host.runs_systemd() || (platform.family == "Suse" && platform.release == 12) {
        return None;
    }
    let status = host.consult(Tool::new("localectl").args(["status"])).and_then(Reply::checked).ok()?;
    let lines = status.split_once("System Locale:")?.1.lines().map(str::trim).take_while(|line| !line.contains(": "));
    Some(lines.filter(|line| line.contains('=')).map(Into::into).collect())
}

impl Platform {
    /// The file that holds the locale, and the variable.
    fn setting(&self, host: &Observer) -> (&'static str, &'static str) {
        match self.family.as_str() {
            "Debian" => ("/etc/default/locale", "LANG"),
            "Suse" if self.release == 12 || !host.runs_systemd() => ("/etc/sysconfig/language", "RC_LANG"),
            "RedHat" if self.release < 7 => ("/etc/sysconfig/i18n", "LANG"),
            "Gentoo" if !host.runs_systemd() => ("/etc/env.d/02locale", "LANG"),
            _ => ("/etc/locale.conf", "LANG"),
        }
    }
}

/// Empty if none is set.
pub fn current(host: &Observer, platform: &Platform) -> Result<String> {
    let (text, variable) = match (systemd_settings(host, platform), platform.setting(host)) {
        (Some(settings), _) => (settings.join("\n"), "LANG"),
        (None, (path, variable)) => (TextFile::open(host, path)?.text, variable),
    };
    Ok(assigned(&text, variable).unwrap_or_default().into())
}

pub fn set(host: &Host, platform: &Platform, name: &str) -> Result<()> {
    check_name(name)?;
    let is_debian = platform.family == "Debian";
    // From Debian 13 on, localectl may only read.
    let settings = systemd_settings(host, platform).filter(|_| !is_debian || platform.release < 13);
    let is_set = match settings {
        Some(mut settings) => {
            settings.retain(|setting| !setting.starts_with("LANG="));
            let tool = Tool::new("localectl").args(["set-locale", &format!("LANG={name}")]).operands(settings);
            for file in ["/etc/default/locale", "/etc/locale.conf", "/etc/locale.gen"] {
                host.note_file(file.as_ref(), Follow::Trusted, Aspect::Whole)?;
            }
            // It also tells systemd, and may generate the locale.
            host.perform(tool)?.succeeded()
        }
        None => false,
    };
    if !is_set {
        if is_debian && host.which("update-locale").is_some() {
            // It makes the file. It fails while the old locale is invalid, which is about to be cured.
            host.note_file("/etc/default/locale".as_ref(), Follow::Trusted, Aspect::Whole)?;
            host.without_notes(|| host.perform(Tool::new("update-locale")))?;
        }
        let (path, variable) = platform.setting(host);
        let file = TextFile::open(host, path)?;
        file.save_with_backup(host, &with_assignment(&file.text, variable, &format!("\"{name}\"")))?;
    }
    match current(host, platform)? {
        now if now == name => Ok(()),
        now => Err(Error::execution(format!("the system still reports the locale '{now}'"))),
    }
}

/// `None` if the system has no definition of the locale.
pub fn generate(host: &Host, platform: &Platform, name: &str) -> Result<Option<Reply>> {
    check_name(name)?;
    let (parts, is_ubuntu) = (Name::parse(name), platform.os == "Ubuntu");
    let line =
        if parts.charmap.is_empty() && !is_ubuntu { name.to_owned() + &part(' ', parts.codeset) } else { name.into() };
    let missing = || {
        Error::execution(format!("Locale \"{line}\" is not available."))
            .hint("install the locales' definitions: the package locales, or glibc-locale-source")
    };
    let is_defined = if platform.os == "Debian" || platform.family == "Gentoo" {
        host.peek("/usr/share/i18n/SUPPORTED").ok_or_else(missing)?.lines().any(|supported| supported == line)
    } else {
        let defined =
            host.list(if platform.family == "Suse" { "/usr/share/locale" } else { "/usr/share/i18n/locales" });
        Some(defined).filter(|all| !all.is_empty()).ok_or_else(missing)?.iter().any(|it| it == parts.base)
    };
    if !is_defined {
        return Ok(None);
    }
    if host.exists("/etc/locale.gen") {
        let file = TextFile::open(host, "/etc/locale.gen")?;
        file.save_with_backup(host, &enabled(&file.text, &line)?)?;
    }
    let tool = if host.which("locale-gen").is_some() {
        let locale = if is_ubuntu { parts.normalized() } else { line };
        Tool::new("locale-gen").flag("--generate", platform.family == "Gentoo").operands([locale])
    } else {
        let charmap = [parts.charmap, parts.codeset].into_iter().find(|it| !it.is_empty());
        let source = parts.base.to_owned() + &part('@', parts.modifier);
        let tool = Tool::new("localedef").args(["--force", "--quiet", "-i", &source]).option("-f", charmap);
        tool.operands(name.split(' ').next())
    };
    host.perform(tool).map(Some)
}

/// locale.gen with this line in force. The blank line after it is Salt's.
fn enabled(text: &str, line: &str) -> Result<String> {
    let commented = Regex::new(&format!(r"(?m)^\s*#\s*{}\s*$", line.replace('.', r"\.")))?;
    Ok(if text.lines().any(|old| old.trim() == line) {
        text.into()
    } else if commented.occurs_in(text)? {
        commented.replace_all(text, &format!("{line}\n"))?
    } else {
        joined(text.lines().chain([line, ""]))
    })
}
