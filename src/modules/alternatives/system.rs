//! The links that say which program provides a generic name.

use std::path::Path;

use crate::base::Result;
use crate::host::{Observer, Reply, Tool};

pub enum Change<'a> {
    Install { link: &'a str, path: &'a str, priority: i64 },
    Remove(&'a str),
    Set(&'a str),
    Auto,
}

/// Red Hat's own name for it comes first: there, the other is a link that may be missing.
fn program() -> Tool {
    Tool::new(if Observer.which("alternatives").is_some() { "alternatives" } else { "update-alternatives" })
}

impl Change<'_> {
    pub fn tool(&self, name: &str) -> Tool {
        match *self {
            Self::Install { link, path, priority } => {
                program().args(["--install"]).operands([link, name, path]).args([priority.to_string()])
            }
            Self::Remove(path) => program().args(["--remove"]).operands([name, path]),
            Self::Set(path) => program().args(["--set"]).operands([name, path]),
            Self::Auto => program().args(["--auto"]).operands([name]),
        }
    }
}

impl Observer {
    pub fn display_alternatives(&self, name: &str) -> Result<Reply> {
        self.consult(program().args(["--display"]).operands([name]))
    }

    pub fn chosen_alternative(&self, name: &str) -> Option<String> {
        self.link_target(Path::new(&format!("/etc/alternatives/{name}"))).map(|path| path.display().to_string())
    }

    pub fn has_alternative(&self, name: &str, path: &str) -> Result<bool> {
        let is_it = |line: &str| line.strip_prefix(path).is_some_and(|rest| rest.starts_with(" - "));
        Ok(self.display_alternatives(name)?.stdout.lines().skip(1).any(is_it))
    }

    /// The generic path, such as `/usr/bin/editor`. It is the second line of the name's record.
    pub fn alternative_link(&self, name: &str) -> Option<String> {
        let folders = ["/var/lib/dpkg/alternatives", "/var/lib/alternatives", "/var/lib/rpm/alternatives"];
        let record = folders.iter().filter(|_| !name.contains('/')).find_map(|it| self.peek(format!("{it}/{name}")))?;
        record.lines().nth(1).map(Into::into)
    }
}
