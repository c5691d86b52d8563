//! `--update-roster`: appends a host that was named directly to the flat roster.

use std::fs::File;
use std::io::{Read, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::Path;

use super::problems::others_can_read;
use super::{Host, file_path, flat, roster_types, template};
use crate::base::config::{Setting, Settings};
use crate::base::{Context, Error, Result, Value, yaml};
use crate::ssh::Identity;

/// Does nothing if the id is there already.
pub fn update(settings: &Settings, host: &Host) -> Result<()> {
    if !roster_types(settings)?.iter().any(|name| name == "flat") {
        return Err(Error::unsupported("--update-roster works only with the flat roster"));
    }
    let path = file_path(settings)?;
    let writing = || format!("cannot update {}", path.display());
    let (mut file, real_path) = lock(&path).context(writing)?;
    let (text, origin) = (flat::read_text(&real_path)?, path.display().to_string());
    if has_id(&text, &origin, settings, &host.id)? {
        return Ok(());
    }
    let is_private = !others_can_read(&real_path);
    if host.login.password.is_some() && !is_private {
        log::warn!("{origin} can be read by other users, so {} is added without its password", host.id);
    }
    let mut addition = entry(host, is_private);
    if !text.is_empty() && !text.ends_with('\n') {
        addition.insert(0, '\n');
    }
    if !has_id(&(text + &addition), &origin, settings, &host.id).unwrap_or(false) {
        return Err(Error::config(format!("{origin}: its layout does not allow adding {} at the end", host.id))
            .hint("write the roster with one unindented id a line"));
    }
    let mut bytes = Vec::new();
    file.read_to_end(&mut bytes).context(writing)?;
    let has_crlf = bytes.windows(2).any(|pair| pair == b"\r\n");
    bytes.extend(if has_crlf { addition.replace('\n', "\r\n") } else { addition }.bytes());
    replace(&file, &real_path, &bytes).context(writing)
}

fn has_id(text: &str, origin: &str, settings: &Settings, id: &str) -> Result<bool> {
    let document =
        Setting::document("roster", template::load(text, origin, settings, yaml::parse_with_text_keys)?, origin);
    Ok(document.entries()?.iter().any(|host| host.key == id))
}

/// Opens or creates the file behind any links. Another run may replace it while this one waits for the lock.
fn lock(path: &Path) -> std::io::Result<(File, std::path::PathBuf)> {
    path.parent().map_or(Ok(()), std::fs::create_dir_all)?;
    loop {
        let file = File::options().read(true).write(true).create(true).truncate(false).mode(0o600).open(path)?;
        file.lock()?;
        let real_path = path.canonicalize()?;
        if real_path.metadata()?.ino() == file.metadata()?.ino() {
            return Ok((file, real_path));
        }
    }
}

fn replace(old: &File, path: &Path, bytes: &[u8]) -> std::io::Result<()> {
    let old = old.metadata()?;
    let mut new = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(Path::new("/")))?;
    std::os::unix::fs::fchown(new.as_file(), Some(old.uid()), Some(old.gid()))?;
    new.as_file().set_permissions(old.permissions())?;
    new.write_all(bytes)?;
    new.as_file().sync_all()?;
    new.persist(path)?;
    Ok(())
}

fn entry(host: &Host, with_password: bool) -> String {
    let login = &host.login;
    let key_file = match &login.identity {
        Identity::Generated => None,
        Identity::Agent => Some("agent-forwarding".to_owned()),
        Identity::File(path) => Some(std::path::absolute(path).as_ref().unwrap_or(path).display().to_string()),
    };
    let fields = [
        ("host", Some(scalar(&login.host))),
        ("port", login.port.map(|port| port.to_string())),
        ("user", login.user.as_deref().map(scalar)),
        ("priv", key_file.as_deref().map(scalar)),
        ("passwd", login.password.as_ref().filter(|_| with_password).map(|password| scalar(password.expose()))),
        ("sudo", host.sudo.then(|| "true".to_owned())),
    ];
    let lines: String =
        fields.iter().filter_map(|(key, value)| Some(format!("  {key}: {}\n", value.as_ref()?))).collect();
    format!("# Added by natron on {}\n{}:\n{lines}", jiff::Timestamp::now().strftime("%F"), scalar(&host.id))
}

/// Text that both YAML and Jinja leave as it is.
fn scalar(text: &str) -> String {
    let is_simple = |c: char| c.is_ascii_alphanumeric() || "._-/".contains(c);
    if text.chars().all(is_simple) && yaml::parse(text, "").is_ok_and(|node| node.to_value() == Value::from(text)) {
        return text.to_owned();
    }
    let escaped = |c: char| match c {
        '"' | '\\' => format!("\\{c}"),
        ' '..='~' if c != '{' => c.to_string(),
        _ if c.is_ascii() => format!("\\x{:02x}", u32::from(c)),
        _ => format!("\\U{:08x}", u32::from(c)),
    };
    format!("\"{}\"", text.chars().map(escaped).collect::<String>())
}
