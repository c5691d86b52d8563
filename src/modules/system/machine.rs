//! The pretty name in /etc/machine-info.

use crate::base::Result;
use crate::host::lines::{one_line, with_assignment};
use crate::host::{Host, Observer, TextFile, Tool};

const FILE: &str = "/etc/machine-info";
const VARIABLE: &str = "PRETTY_HOSTNAME";

/// Empty if it has none.
pub fn description(host: &Observer) -> Result<String> {
    let text = TextFile::open(host, FILE)?.text;
    let value = text.lines().rev().find_map(|line| line.trim().strip_prefix(VARIABLE)?.strip_prefix('='));
    Ok(value.and_then(shlex::split).unwrap_or_default().join(" "))
}

pub fn set_description(host: &Host, text: &str) -> Result<()> {
    one_line("A description", text)?;
    if host.runs_systemd() {
        let tool = Tool::new("hostnamectl").args(["set-hostname", "--pretty", "--"]).operands([text]);
        return host.perform(tool)?.checked().map(drop);
    }
    let escaped = ['\\', '"', '$', '`'].into_iter().fold(text.to_owned(), |text, c| text.replace(c, &format!("\\{c}")));
    let file = TextFile::open(host, FILE)?;
    file.save(host, &with_assignment(&file.text, VARIABLE, &format!("\"{escaped}\"")))
}
