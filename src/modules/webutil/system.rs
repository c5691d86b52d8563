//! htpasswd, which reads the password from its input.

use crate::base::{Error, Result};
use crate::host::{Host, Observer, Reply, TextFile, Tool, lines};

pub struct Entry<'a> {
    pub file: &'a str,
    pub user: &'a str,
    pub runas: Option<&'a str>,
}

impl Entry<'_> {
    fn tool(&self, letters: &str, password: &str) -> Result<Tool> {
        lines::one_line("a user", self.user).and(lines::one_line("a password", password))?;
        let tool = Tool::new("htpasswd").args([format!("-{letters}")]).operands([self.file, self.user]).stdin(password);
        self.runas.map_or(Ok(tool.clone()), |user| tool.run_by(user))
    }

    pub fn exists(&self) -> Result<bool> {
        Ok(TextFile::open(&Observer, self.file)?.text.lines().any(|line| line.split(':').next() == Some(self.user)))
    }

    pub fn has_password(&self, password: &str) -> Result<bool> {
        Ok(self.exists()? && Observer.consult(self.tool("iv", password)?)?.succeeded())
    }

    /// `letters` choose the hash. Others, such as `c`, could empty the file.
    pub fn set(&self, host: &Host, password: &str, letters: &str) -> Result<Reply> {
        if let Some(letter) = letters.chars().find(|letter| !"-mBdsp25".contains(*letter)) {
            return Err(Error::unsupported(format!("natron does not support htpasswd's option '{letter}'"))
                .hint("name only a hash"));
        }
        let create = if host.exists(self.file) { "" } else { "c" };
        host.perform(self.tool(&format!("i{}{create}", letters.replace('-', "")), password)?)
    }

    pub fn remove(&self, host: &Host) -> Result<Reply> {
        host.perform(self.tool("D", "")?)
    }
}
