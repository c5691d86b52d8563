//! What the targets in `fuzz/` run. Each takes any bytes, and panics if a parser breaks one of its promises.
//!
//! Only a fuzzer's build and the unit tests have this module.

pub use crate::base::target::fuzzing::targets;
pub use crate::render::fuzzing::jinja;
pub use crate::thin::fuzzing::{frames, json, yaml};

pub use crate::ssh::fuzzing::{known_hosts, ssh_config};
pub use crate::transport::fuzzing::envelopes;

#[cfg(test)]
mod tests {
    use std::fs;
    use std::path::Path;

    fn replay(name: &str, target: fn(&[u8])) {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/seeds").join(name);
        let seeds: Vec<_> = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
        assert!(!seeds.is_empty());
        for path in seeds {
            let input = fs::read(&path).unwrap();
            assert!(std::panic::catch_unwind(|| target(&input)).is_ok(), "{}", path.display());
        }
    }

    macro_rules! replays {
        ($($target:ident),*) => {$(
            #[test]
            fn $target() {
                replay(stringify!($target), super::$target);
            }
        )*};
    }
    replays!(envelopes, frames, jinja, json, known_hosts, ssh_config, targets, yaml);
}
