//! The settings of `jinja_env`, `jinja_sls_env` and a file's `#jinja2:` line.

use crate::base::{Error, Map, Result, Value};

#[derive(Clone, PartialEq, Eq)]
pub struct Options {
    pub block: [String; 2],
    pub variable: [String; 2],
    pub comment: [String; 2],
    /// Empty if there are no line statements.
    pub line_statement: String,
    pub line_comment: String,
    pub trim_blocks: bool,
    pub lstrip_blocks: bool,
    pub newline: String,
    pub keep_trailing_newline: bool,
}

impl Options {
    pub fn from_settings(settings: &Map, for_sls: bool) -> Result<Self> {
        let mut options = Self {
            block: ["{%", "%}"].map(String::from),
            variable: ["{{", "}}"].map(String::from),
            comment: ["{#", "#}"].map(String::from),
            line_statement: String::new(),
            line_comment: String::new(),
            trim_blocks: false,
            lstrip_blocks: false,
            newline: "\n".into(),
            keep_trailing_newline: false,
        };
        let name = if for_sls { "jinja_sls_env" } else { "jinja_env" };
        if let Some(Value::Map(given)) = settings.get(name) {
            options.update(given).map_err(|error| error.at(name))?;
        }
        options.trim_blocks |= settings.get("jinja_trim_blocks").is_some_and(Value::is_truthy);
        options.lstrip_blocks |= settings.get("jinja_lstrip_blocks").is_some_and(Value::is_truthy);
        Ok(options)
    }

    pub fn update(&mut self, given: &Map) -> Result<()> {
        for (key, value) in given {
            let key = key.to_string().to_lowercase();
            let text = || match value.as_str() {
                Some(text) if !text.is_empty() => Ok(text.to_owned()),
                _ => Err(Error::config(format!("{key} must be text, and not empty")).hint("put it in quotes")),
            };
            let prefix = || if value.is_truthy() { text() } else { Ok(String::new()) };
            match key.as_str() {
                "block_start_string" => self.block[0] = text()?,
                "block_end_string" => self.block[1] = text()?,
                "variable_start_string" => self.variable[0] = text()?,
                "variable_end_string" => self.variable[1] = text()?,
                "comment_start_string" => self.comment[0] = text()?,
                "comment_end_string" => self.comment[1] = text()?,
                "line_statement_prefix" => self.line_statement = prefix()?,
                "line_comment_prefix" => self.line_comment = prefix()?,
                "trim_blocks" => self.trim_blocks = value.is_truthy(),
                "lstrip_blocks" => self.lstrip_blocks = value.is_truthy(),
                "keep_trailing_newline" => self.keep_trailing_newline = value.is_truthy(),
                "newline_sequence" => self.newline = text()?,
                _ => log::warn!("Jinja2 environment {key} is not recognized"),
            }
        }
        if !["\n", "\r\n", "\r"].contains(&self.newline.as_str()) {
            return Err(Error::config(r#"newline_sequence must be "\n", "\r\n" or "\r""#).hint("use double quotes"));
        }
        let [block, variable, comment] = [&self.block[0], &self.variable[0], &self.comment[0]];
        if block == variable || variable == comment || block == comment {
            return Err(Error::config("block, variable and comment start strings must be different"));
        }
        Ok(())
    }
}
