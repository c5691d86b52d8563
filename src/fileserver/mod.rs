//! Resolves `salt://` paths inside `file_roots`. No other place does.

use std::fs::File;
use std::io::ErrorKind::{NotADirectory, NotFound};
use std::path::{Component, Path, PathBuf};

use indexmap::IndexMap;

use crate::value::{Context, Error, Result};

/// Each environment's folders, in the order in which they are searched.
#[derive(Clone, Debug, Default)]
pub struct FileRoots(pub IndexMap<String, Vec<PathBuf>>);

impl FileRoots {
    /// Opens `path`, which comes from an untrusted host; `None` if no root of `saltenv` has it.
    pub fn open(&self, saltenv: &str, path: &str) -> Result<Option<File>> {
        let relative = Path::new(path);
        if path.contains('\0') || !relative.components().all(|c| matches!(c, Component::Normal(_) | Component::CurDir))
        {
            return Err(Error::execution(format!("salt://{path} leads outside file_roots")));
        }
        let roots = self.0.get(saltenv).map(Vec::as_slice).unwrap_or_default();
        for root in roots {
            let real = match root.join(relative).canonicalize() {
                Err(cause) if matches!(cause.kind(), NotFound | NotADirectory) => continue,
                found => found.context(|| format!("cannot read salt://{path}"))?,
            };
            if !roots.iter().filter_map(|root| root.canonicalize().ok()).any(|root| real.starts_with(root)) {
                return Err(Error::execution(format!("salt://{path} is a link that leads outside file_roots"))
                    .hint("add the folder that it points into to file_roots"));
            }
            if real.is_file() {
                return File::open(&real).map(Some).context(|| format!("cannot read salt://{path}"));
            }
        }
        Ok(None)
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn serves_the_first_root_that_has_the_file_and_nothing_outside() {
        let scratch = tempfile::tempdir().unwrap();
        let [first, second] = ["first", "second"].map(|name| scratch.path().join(name));
        for (folder, name) in [(&first, "both"), (&second, "both"), (&second, "only")] {
            fs::create_dir_all(folder).unwrap();
            fs::write(folder.join(name), folder.file_name().unwrap().as_encoded_bytes()).unwrap();
        }
        fs::write(scratch.path().join("secret"), "").unwrap();
        std::os::unix::fs::symlink("../secret", first.join("escape")).unwrap();
        std::os::unix::fs::symlink("../second/only", first.join("across")).unwrap();
        let roots = FileRoots([("base".to_owned(), vec![first, second])].into());
        let read = |env, path| roots.open(env, path).map(|file| file.map(|f| std::io::read_to_string(f).unwrap()));

        assert_eq!(read("base", "both"), Ok(Some("first".into())));
        assert_eq!(read("base", "only"), Ok(Some("second".into())));
        assert_eq!(read("base", "across"), Ok(Some("second".into())));
        for (env, path) in [("base", "none"), ("base", "both/below"), ("base", ""), ("..", "secret")] {
            assert_eq!(read(env, path), Ok(None), "{env} {path}");
        }
        for path in ["../secret", "/etc/passwd", "escape", "a\0b"] {
            assert!(read("base", path).unwrap_err().message.contains("outside file_roots"), "{path}");
        }
    }
}
