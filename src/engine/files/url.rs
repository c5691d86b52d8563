//! Where a source file is.

use std::fmt;
use std::path::PathBuf;

use crate::base::{Error, Result};
use crate::engine::fileserver::normalize;

/// It prints without its environment or credentials.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Url {
    Salt {
        saltenv: String,
        path: String,
    },
    /// On the host itself.
    Local(PathBuf),
    /// http or https.
    Web(String),
}

impl Url {
    /// Reads `salt://path`, `salt://path?saltenv=name`, `file:///path`, `/path` or `http(s)://...`.
    pub fn parse(text: &str, usual_saltenv: &str) -> Result<Self> {
        let is_scheme = |name: &str| name.chars().all(|c| c.is_ascii_alphanumeric() || "+-.".contains(c));
        let (scheme, rest) = text.split_once("://").filter(|(name, _)| is_scheme(name)).unwrap_or(("file", text));
        let error = match scheme.to_ascii_lowercase().as_str() {
            "salt" => {
                // Salt drops the retired `?env=`. A leading `|` is its mark for a path to be taken literally.
                let rest = rest.split_once("?env=").map_or(rest, |(path, _)| path);
                let (path, saltenv) = rest.split_once("?saltenv=").unwrap_or((rest, ""));
                return Self::salt(
                    if saltenv.is_empty() { usual_saltenv } else { saltenv },
                    path.trim_start_matches('|'),
                );
            }
            "http" | "https" => return Ok(Self::Web(text.into())),
            "file" if rest.starts_with('/') => return Ok(Self::Local(rest.into())),
            "file" => Error::execution(format!("The source '{text}' is not an absolute path")),
            _ => Error::unsupported(format!("natron does not support {scheme}:// sources")),
        };
        Err(error.hint("use salt://, http://, https://, file:// or an absolute path"))
    }

    pub fn salt(saltenv: &str, path: &str) -> Result<Self> {
        Ok(Self::Salt { saltenv: saltenv.into(), path: normalize(path.trim_start_matches('/'))? })
    }

    /// The last part of the path.
    pub fn file_name(&self) -> &str {
        let path = match self {
            Self::Salt { path, .. } => path,
            Self::Local(path) => path.to_str().unwrap_or_default(),
            Self::Web(address) => {
                address.split(['?', '#']).next().unwrap_or_default().splitn(4, '/').nth(3).unwrap_or("")
            }
        };
        path.rsplit('/').next().unwrap_or_default()
    }
}

impl fmt::Display for Url {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Salt { path, .. } => write!(f, "salt://{path}"),
            Self::Local(path) => write!(f, "{}", path.display()),
            Self::Web(address) => f.write_str(&crate::host::web::redact(address)),
        }
    }
}
