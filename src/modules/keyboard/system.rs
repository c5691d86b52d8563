//! Where a layout is kept.

use crate::base::{Error, Result};
use crate::host::{Host, Observer, TextFile, Tool, lines};

/// Each with its variable. Debian's localectl cannot set the console's layout, so its file comes first.
const FILES: [(&str, &str); 3] =
    [("/etc/default/keyboard", "XKBLAYOUT"), ("/etc/sysconfig/keyboard", "LAYOUT"), ("/etc/conf.d/keymaps", "keymap")];

#[derive(Clone, Copy)]
pub enum Keyboard {
    Console,
    X,
}

fn file() -> Result<Option<(TextFile, &'static str)>> {
    let found = FILES.into_iter().find(|(path, _)| Observer.exists(path));
    found.map(|(path, variable)| Ok((TextFile::open(&Observer, path)?, variable))).transpose()
}

fn field(tool: Tool, title: &str) -> Result<String> {
    let printed = Observer.consult(tool)?.checked()?;
    Ok(printed.lines().find_map(|line| line.trim().strip_prefix(title)).unwrap_or_default().trim().into())
}

impl Keyboard {
    pub fn layout(self) -> Result<String> {
        match (self, file()?) {
            (Self::X, _) => field(Tool::new("setxkbmap").args(["-query"]), "layout:"),
            (_, Some((file, variable))) => {
                Ok(lines::assigned(&file.text, variable).unwrap_or_default().trim_matches('"').into())
            }
            _ => field(Tool::new("localectl").args(["status"]), "VC Keymap:"),
        }
    }

    pub fn set_layout(self, host: &Host, layout: &str) -> Result<()> {
        // A shell reads the files.
        if layout.is_empty() || !layout.chars().all(|c| c.is_ascii_alphanumeric() || "-_,./".contains(c)) {
            return Err(Error::invocation(format!("{layout:?} is no keyboard layout")));
        }
        let tool = match (self, file()?) {
            (Self::X, _) => Tool::new("setxkbmap"),
            (_, Some((file, variable))) => {
                return file.save(host, &lines::with_assignment(&file.text, variable, layout));
            }
            _ => Tool::new("localectl").args(["set-keymap"]),
        };
        host.perform(tool.operands([layout]))?.checked().map(drop)
    }
}
