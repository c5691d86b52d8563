//! The `.repo` files of yum, dnf and zypper.

use std::ops::Range;
use std::path::{Path, PathBuf};

use super::{Edit, files_in, joined, lines, readable};
use crate::base::{Error, Map, Result, Value};
use crate::host::Observer;

pub const ZYPPER_FOLDER: &str = "/etc/zypp/repos.d";
const COMMENTS: &str = "comments";

pub struct RepoFile {
    pub path: PathBuf,
    lines: Vec<Vec<u8>>,
}

struct Section {
    id: String,
    lines: Range<usize>,
    /// Each key in lower case, its value and its lines.
    settings: Vec<(String, String, Range<usize>)>,
    comments: Vec<(String, usize)>,
}

impl Observer {
    pub fn repo_files(&self, folders: &[String]) -> Result<Vec<RepoFile>> {
        folders.iter().flat_map(|folder| files_in(folder, &[".repo"])).map(|path| self.repo_file(&path)).collect()
    }

    /// Empty if there is no such file.
    pub fn repo_file(&self, path: &Path) -> Result<RepoFile> {
        Ok(RepoFile { path: path.into(), lines: lines(&self.read(path)?.unwrap_or_default()) })
    }

    /// The folders that yum or dnf reads.
    pub fn yum_folders(&self) -> Result<Vec<String>> {
        let places = ["/etc/yum/yum.conf", "/etc/yum.conf", "/etc/dnf/dnf.conf", "/etc/tdnf/tdnf.conf"];
        let main =
            places.iter().find(|path| self.exists(path)).map(|path| self.repo_file(path.as_ref())).transpose()?;
        let named = main.and_then(|file| file.repos().get("main")?.get("reposdir").map(Value::to_string));
        let folders = named.as_deref().unwrap_or("/etc/yum/repos.d,/etc/yum.repos.d").split([',', ' ', '\n']);
        Ok(folders.filter(|folder| !folder.is_empty()).map(Into::into).collect())
    }
}

/// A value as a file holds it. `None` stands for no such setting.
pub fn setting_text(value: &Value) -> Option<String> {
    let text = match value {
        Value::Null => return None,
        Value::Bool(flag) => u8::from(*flag).to_string(),
        Value::List(items) => items.iter().map(Value::to_string).collect::<Vec<_>>().join("\n"),
        other => other.to_string(),
    };
    let lines: Vec<_> = text.split(['\n', '\r']).map(str::trim).filter(|line| !line.is_empty()).collect();
    (!lines.is_empty()).then(|| lines.join("\n"))
}

impl RepoFile {
    fn sections(&self) -> Vec<Section> {
        let mut all = Vec::<Section>::new();
        for (index, line) in self.lines.iter().map(|line| readable(line)).enumerate() {
            let text = line.trim_start();
            let open = all.last_mut().and_then(|it| it.settings.last_mut()).filter(|_| text.len() < line.len());
            if let Some((_, value, lines)) = open.filter(|_| !text.starts_with(['#', ';'])) {
                (*value, lines.end) = (format!("{value}\n{text}").trim().into(), index + 1);
            } else if let Some((id, _)) = text.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
                all.push(Section { id: id.into(), lines: index..index, settings: Vec::new(), comments: Vec::new() });
            } else if let Some(section) = all.last_mut() {
                if let Some(comment) = text.strip_prefix('#') {
                    section.comments.push((comment.trim_start().into(), index));
                } else if let Some((key, value)) = text.split_once('=').filter(|_| !text.starts_with(';')) {
                    section.settings.push((key.trim().to_lowercase(), value.trim().into(), index..index + 1));
                }
            }
            if let Some(section) = all.last_mut() {
                section.lines.end = index + 1;
            }
        }
        all
    }

    fn section(&self, id: &str) -> Option<Section> {
        self.sections().into_iter().rfind(|section| section.id == id)
    }

    /// Each repository's settings as text, and its `comments` if it has any.
    pub fn repos(&self) -> Map {
        let described = |Section { id, settings, comments, .. }| {
            let mut all: Map = settings.into_iter().map(|(key, value, _)| (key.into(), value.into())).collect();
            if !comments.is_empty() {
                all.insert(COMMENTS.into(), comments.into_iter().map(|(text, _)| text).collect());
            }
            (id.into(), all.into())
        };
        self.sections().into_iter().map(described).collect()
    }

    /// The repository's section, which is added if need be.
    fn opened(&mut self, id: &str) -> Result<Section> {
        let is_plain = !id.is_empty() && !id.contains(|c: char| c.is_control() || "[]/".contains(c));
        if is_plain && self.section(id).is_none() {
            self.lines.extend([format!("[{id}]\n").into(), b"\n".into()]);
        }
        let refusal = || Error::execution(format!("{id:?} cannot be a repository's id"));
        self.section(id).ok_or_else(|| refusal().hint("leave out slashes, square brackets and line breaks"))
    }

    /// `value` comes from [`setting_text`].
    pub fn set(&mut self, id: &str, key: &str, value: Option<&str>) -> Result<()> {
        if key.is_empty() || !key.chars().all(|c| c.is_ascii_alphanumeric() || "_-.".contains(c)) {
            return Err(Error::execution(format!("{key:?} cannot be the name of a repository's setting")));
        }
        if value.is_some_and(|value| value.contains("\n#") || value.contains("\n;") || value.contains('\0')) {
            return Err(Error::execution(format!("A line of '{key}' would not be read as a part of its value")));
        }
        let section = self.opened(id)?;
        let end = section.settings.last().map_or(section.lines.start + 1, |it| it.2.end);
        let mut new = value.map(|value| lines(format!("{key}={}\n", value.replace('\n', "\n ")).as_bytes()));
        for (_, _, old) in section.settings.into_iter().rev().filter(|it| it.0.eq_ignore_ascii_case(key)) {
            self.lines.splice(old, new.take().unwrap_or_default());
        }
        if let Some(new) = new {
            self.lines.splice(end..end, new);
        }
        Ok(())
    }

    pub fn set_comments(&mut self, id: &str, comments: &[String]) -> Result<()> {
        for (_, index) in self.opened(id)?.comments.into_iter().rev() {
            self.lines.remove(index);
        }
        let section = self.opened(id)?;
        let end = section.settings.last().map_or(section.lines.start + 1, |it| it.2.end);
        self.lines.splice(end..end, comments.iter().map(|line| format!("# {line}\n").into()));
        Ok(())
    }

    pub fn remove(&mut self, id: &str) {
        while let Some(section) = self.section(id) {
            self.lines.drain(section.lines);
        }
    }

    /// For a new file in zypper's own form, which has no blank line at its end.
    pub fn trim(&mut self) {
        self.lines.pop_if(|last| last == b"\n");
    }

    /// A file without a repository is removed.
    pub fn into_edit(self) -> Edit {
        Edit { content: (!self.sections().is_empty()).then(|| joined(&self.lines)), path: self.path }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::base::map;
    use crate::base::testing::{any_text, seeded};

    fn file(content: &[u8]) -> RepoFile {
        RepoFile { path: "a.repo".into(), lines: lines(content) }
    }

    #[test]
    fn only_the_setting_changes() {
        let mut repos = file(b"\xef\xbb\xbf[a]\r\nName = caf\xe9\r\ngpgkey=one\n  two\n#x=1\n\n[b]\nenabled=1");
        assert_eq!(repos.repos()["a"].get("gpgkey"), Some(&"one\ntwo".into()));
        repos.set("a", "gpgkey", Some("three")).unwrap();
        repos.set("b", "cost", Some("5")).unwrap();
        let expected = b"\xef\xbb\xbf[a]\r\nName = caf\xe9\r\ngpgkey=three\n#x=1\n\n[b]\nenabled=1\ncost=5\n";
        assert_eq!(repos.into_edit().content.unwrap(), expected);
    }

    proptest! {
        #![proptest_config(seeded(400))]

        #[test]
        fn a_value_is_refused_or_stays_one_setting(id in any_text(), value in any_text()) {
            let (mut repos, value) = (file(b""), setting_text(&format!("x{value}").into()).unwrap());
            if repos.set(&id, "key", Some(&value)).is_ok() {
                let read = file(&repos.into_edit().content.unwrap()).repos();
                prop_assert_eq!(read, map! { id => map! { "key" => value } });
            }
        }
    }
}
