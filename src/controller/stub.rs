//! The two `sh` scripts that start the thin: a short one that finds it, and an installer that the first one reads
//! when it is not there. Each is one line, for csh's sake.
//!
//! Both enter a folder before they check who owns it, so that it cannot be exchanged between check and use.

use super::payload::{self, Payload};
use super::shell::quote;
use crate::thin::{CACHED_PREFIX, UPLOAD_PREFIX};

/// Where a thin may live, best first. `{}` is the folder's name.
const PLACES: [&str; 6] =
    ["/var/tmp/{}", r#""$HOME"/.{}"#, "/tmp/{}", r#""${XDG_RUNTIME_DIR:-/run}"/{}"#, "/dev/shm/{}", "/var/cache/{}"];
/// BusyBox's xz, which has no `--version`, may lack the filter for machine code.
const IS_FIT: &str = r#"{ [ "$z" = gzip ] || xz --version >/dev/null 2>&1; }"#;
/// Sets `p` to the part of the path `$d` that is there already, and `q` to the whole.
const NOTE_WHAT_EXISTS: &str = r#"q=$d; p=$d; while [ ! -d "$p" ] && [ "$p" != "${p%/*}" ]; do p=${p%/*}; done; "#;
const ENTER_OWN_FOLDER: &str = r#"cd "$d" 2>/dev/null && [ -O . ] && [ ! -h "$d" ]"#;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Caching {
    #[default]
    Keep,
    /// `-t`: upload even if a copy is there.
    Replace,
    /// `-w`: remove the thin, cached or not.
    Wipe,
    /// `-W`: upload to a folder of this run's own, and leave any cached copy alone.
    Private,
}

pub struct Stub<'a> {
    /// The thin, or another payload that can act as one.
    pub program: &'static str,
    /// Who the thin runs as.
    pub user: &'a str,
    pub thin_dir: Option<&'a str>,
    pub caching: Caching,
    /// An earlier attempt failed, so neither the cached copy nor the host's unpackers are trusted.
    pub retrying: bool,
    /// The thin waits for later commands.
    pub stays: bool,
    /// After this many seconds without input, the script removes what it has made, and ends.
    pub patience: Option<u64>,
}

impl Stub<'_> {
    /// Runs the cached thin, or says `absent` with the host's system and runs the next line of input. It knows only
    /// the embedded thins; the installer finds a bundle's.
    pub fn finder(&self) -> String {
        let mut script = format!("w=$PWD; p={}; ", self.thin_dir_word().filter(|_| self.wipes()).unwrap_or_default());
        if self.may_use_cache() {
            let folders = self.chosen_folder().map_or_else(|| self.usual_folders(), |folder| vec![folder]);
            let starts: String = payload::builds(self.program).map(|thin| self.start_if_cached(thin)).collect();
            script += &format!("for d in {}; do {ENTER_OWN_FOLDER} || continue; {starts}done; ", folders.join(" "));
        }
        let (guard, unguard) = self.guard_calls();
        script += &self.patience.map(guard_functions).unwrap_or_default();
        script + &format!(r#"{guard}echo; echo "$1:absent $(uname -sm 2>/dev/null)"; read -r s; {unguard}eval "$s""#)
    }

    fn guard_calls(&self) -> (&str, &str) {
        if self.patience.is_some() { ("guard; ", "unguard; ") } else { ("", "") }
    }

    /// Finds a folder that allows execution, says `send xz`, `gzip` or `plain`, reads a line with a length and then
    /// that many bytes, and runs them. On failure it says why, and exits.
    pub fn installer(&self, thin: &Payload, packed: bool) -> String {
        let folders: Vec<String> = self.chosen_folder().into_iter().chain(self.usual_folders()).collect();
        let own = if self.wipes() { r#"d=$d-$1; "# } else { "" };
        let make_thin_dir = self.thin_dir_word().map_or_else(String::new, |thin_dir| {
            format!(r#"d={thin_dir}; {NOTE_WHAT_EXISTS}e=$(umask 077; mkdir -p "$d" 2>&1) || fail "$e"; chosen=1; "#)
        });
        let cached = if self.may_use_cache() { self.start_if_cached(thin) } else { String::new() };
        let unpackers: Vec<_> = thin.packings().map(|(name, _)| name).filter(|_| packed && !self.retrying).collect();
        let (name, sha256, start) = (file_name(thin), &thin.sha256, self.start(thin));
        let (guard, unguard) = self.guard_calls();
        let installed = if self.wipes() { name.as_str() } else { "" };
        [
            &format!(r#"t={UPLOAD_PREFIX}$1; why=; chosen=; inside=; q=; "#),
            &format!(r#"leave() {{ [ -z "$inside" ] || {{ rm -f "$t" {installed}; cd /; rmdir "$d" 2>/dev/null; inside=; }}; }}; "#),
            r#"tidy() { leave; while [ ${#q} -gt ${#p} ]; do rmdir "$q" 2>/dev/null; q=${q%/*}; done; }; "#,
            &format!("fail() {{ {unguard}"),
            r#"tidy; trap - 1 13 15; echo "$1"; exit 1; }; trap 'fail interrupted' 1 13 15; "#,
            // A thin_dir that cannot be written is the user's to mend; one that is only noexec is passed over.
            r#"pass() { why="$why $d: $1."; [ -z "$chosen" ] || fail "$why"; leave; }; "#,
            &make_thin_dir,
            &format!("for d in {}; do {own}", folders.join(" ")),
            r#"e=$(mkdir -m 700 "$d" 2>&1); "#,
            &format!(r#"{ENTER_OWN_FOLDER} || {{ [ -d "$d" ] && e="not this user's own"; pass "${{e##*: }}"; continue; }}; "#),
            &format!("inside=1; {cached}"),
            // Without its first line, the probe would be killed by sudo's log_subcmds.
            r#"e=$({ echo '#!/bin/sh' >"$t" && chmod 700 . "$t"; } 2>&1) || { pass "${e##*: }"; continue; }; "#,
            r#"chosen=; ./"$t" 2>/dev/null && break; pass "mounted noexec"; done; "#,
            r#"[ -n "$inside" ] || fail "no folder can hold it:$why"; "#,
            r#"take() { if head -c 1 </dev/null >/dev/null 2>&1; then head -c "$n"; else dd bs=1 count="$n" 2>/dev/null; fi; }; "#,
            &format!(r#"for z in {} ''; do command -v "$z" >/dev/null 2>&1 && {IS_FIT} && break; done; "#, unpackers.join(" ")),
            guard,
            r#"if [ -n "$z" ]; then echo "$1:send $z"; read -r n; e=$({ take | "$z" -dc >"$t"; } 2>&1); "#,
            r#"else echo "$1:send plain"; read -r n; e=$(take 2>&1 >"$t"); fi || fail "cannot write it in $d: ${e##*: }"; "#,
            unguard,
            // A program that is cut short would crash, and perhaps dump core.
            r#"[ -z "$z" ] && [ $(wc -c <"$t") -lt "$n" ] 2>/dev/null && fail "it arrived incomplete"; "#,
            &format!(r#"e=$(./"$t" install {sha256} {name} 2>&1) || fail "it does not run in $d (status $?): $e"; {start}"#),
        ]
        .concat()
    }

    /// Succeeds if the thin has a folder on the host, which is how `ssh_pre_flight` knows that it has run.
    pub fn folder_test(&self) -> String {
        let folders = self.thin_dir_word().map_or_else(|| self.usual_folders(), |thin_dir| vec![thin_dir]);
        format!(r#"w=$PWD; for d in {}; do [ -d "$d" ] && exit 0; done; exit 1"#, folders.join(" "))
    }

    fn may_use_cache(&self) -> bool {
        !self.retrying && matches!(self.caching, Caching::Keep | Caching::Wipe)
    }

    fn wipes(&self) -> bool {
        matches!(self.caching, Caching::Wipe | Caching::Private)
    }

    fn start_if_cached(&self, thin: &Payload) -> String {
        format!("[ -O {0} ] && [ -x {0} ] && [ ! -h {0} ] && {1}; ", file_name(thin), self.start(thin))
    }

    fn start(&self, thin: &Payload) -> String {
        let mut start = format!(r#"exec ./{} serve "$1" {} "$w""#, file_name(thin), thin.crc32);
        if self.wipes() {
            start += r#" --wipe "$d""#;
        }
        if self.caching == Caching::Wipe {
            start += r#" --wipe "${d%-$1}""#;
        }
        if let Some(thin_dir) = self.thin_dir_word().filter(|_| self.wipes()) {
            start += &format!(r#" --prune {thin_dir} "$p""#);
        }
        start.extend(self.patience.map(|seconds| format!(" --patience {seconds}")));
        if self.stays {
            start += " --stay";
        }
        start
    }

    fn folder_name(&self) -> String {
        format!("natron-{}", self.user.replace(|c: char| !c.is_ascii_alphanumeric() && !"._-".contains(c), "_"))
    }

    fn usual_folders(&self) -> Vec<String> {
        PLACES.iter().map(|place| place.replace("{}", &self.folder_name())).collect()
    }

    fn chosen_folder(&self) -> Option<String> {
        Some(format!("{}/{}", self.thin_dir_word()?, self.folder_name()))
    }

    /// `thin_dir` as a shell word that gives an absolute path.
    fn thin_dir_word(&self) -> Option<String> {
        let thin_dir = self.thin_dir?;
        Some(match thin_dir.strip_prefix("~/") {
            Some(below_home) => format!(r#""$HOME"/{}"#, quote(below_home)),
            None if thin_dir.starts_with('/') => quote(thin_dir),
            None => format!(r#""$w"/{}"#, quote(thin_dir)),
        })
    }
}

/// `guard` watches from the background until `unguard`. Once the file `$t` has not grown for `seconds`, it kills the
/// script, at which the server ends the input of any program that is reading it. It has a signal of its own, since
/// one that the script traps could be lost just after the fork.
fn guard_functions(seconds: u64) -> String {
    [
        r#"t=/dev/null; g=; tidy() { :; }; unguard() { [ -z "$g" ] || { kill -USR1 $g; wait $g; } 2>/dev/null; g=; }; "#,
        r#"guard() { (trap "kill -9 \$!; wait; exit" USR1; a=; i=0; while :; do sleep 1 & wait $! || exit; "#,
        r#"kill -0 $$ || break; b=$(wc -c <"$t"); [ "$a" = "$b" ] || i=0; a=$b; i=$((i+1)); "#,
        &format!(r#"[ $i -le {seconds} ] || {{ kill -9 $$; break; }}; done; tidy) </dev/null >/dev/null 2>&1 & g=$!; }}; "#),
    ]
    .concat()
}

fn file_name(thin: &Payload) -> String {
    format!("{CACHED_PREFIX}{}", &thin.sha256[..24])
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::host::{Host, process::Command};

    /// Only a release carries a thin packed with xz, so a script stands in for it here.
    #[test]
    fn a_host_with_xz_gets_that_packing() {
        let run = |argv: &[&str], input: &[u8]| {
            Host::for_tests().run(&Command { stdin: Some(input.into()), ..Command::new(argv) }).unwrap().stdout
        };
        let xz = run(&["xz"], b"#!/bin/sh\nif [ $1 = install ]; then mv $0 $3; else echo started; fi\n").into();
        let thin = Payload { sha256: "0".repeat(64), gzip: "unused".into(), xz, ..Payload::default() };
        let folder = tempfile::tempdir().unwrap();
        let thin_dir = folder.path().to_str();
        let stub = Stub {
            program: "none",
            user: "me",
            thin_dir,
            caching: Caching::Keep,
            retrying: false,
            stays: false,
            patience: None,
        };
        let input = [format!("{}\n", thin.xz.len()).as_bytes(), &thin.upload("xz").unwrap()].concat();
        assert_eq!(run(&["sh", "-c", &stub.installer(&thin, true), "sh", "N"], &input), b"N:send xz\nstarted\n");
    }
}
