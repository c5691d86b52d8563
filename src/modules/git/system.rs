//! Runs git as a user, with keys and passwords that stay out of its arguments.

use std::rc::Rc;

use crate::base::pattern::Regex;
use crate::base::{Error, Map, Result, Value, map};
use crate::host::actor::Actor;
use crate::host::files::Scratch;
use crate::host::web::Address;
use crate::host::{Host, Observer, Reply, Tool, queries};

const HELPER: &str = r#"!f() { printf 'username=%s\npassword=%s\n' "$NATRON_GIT_USER" "$NATRON_GIT_PASS"; }; f"#;

#[derive(Clone)]
pub struct Git {
    pub actor: Actor,
    /// The repository; `None` for what needs none.
    pub cwd: Option<String>,
    /// Options for git itself.
    pub options: Vec<String>,
    /// Private keys, tried in turn. A fetched one lasts as long as this.
    pub identities: Vec<(String, Option<Rc<Scratch>>)>,
    login: Option<Login>,
}

#[derive(Clone, PartialEq)]
struct Login {
    /// The scheme and the server, which alone gets to see it.
    site: String,
    user: String,
    password: String,
}

/// Any text, with `<redacted>` for the login of each http(s) address in it.
pub fn redacted(text: &str) -> String {
    let hidden = Regex::new(r"(https?)://[^/\s]+@").and_then(|login| login.replace_all(text, r"\1://<redacted>@"));
    hidden.unwrap_or_default()
}

impl Git {
    pub fn new(actor: Actor, cwd: Option<&str>) -> Self {
        Self { actor, cwd: cwd.map(Into::into), options: Vec::new(), identities: Vec::new(), login: None }
    }

    #[must_use]
    pub fn at(&self, cwd: Option<&str>) -> Self {
        Self { cwd: cwd.map(Into::into), ..self.clone() }
    }

    /// Takes over the login for `url`, given apart or within it. Returns the address without it.
    pub fn log_in(&mut self, url: &str, user: Option<&str>, password: Option<&str>) -> Result<String> {
        let (address, is_given) = (Address::parse(url), user.or(password).is_some());
        if is_given && address.scheme != "https" {
            return Err(Error::execution("Basic Auth only supported for HTTPS"));
        }
        let inner = address.login.as_deref().map(String::from_utf8_lossy).unwrap_or_default();
        let inner =
            inner.split_once(':').filter(|(_, password)| !password.is_empty() && address.scheme.starts_with("http"));
        let given = is_given.then(|| (user.unwrap_or_default(), password.unwrap_or_default()));
        let Some((user, password)) = given.or(inner) else { return Ok(url.into()) };
        if [user, password].iter().any(|part| part.contains(['\n', '\r', '\0'])) {
            return Err(Error::execution("A user name or password for git cannot hold a line break"));
        }
        let site = format!("{}://{}", address.scheme, address.authority);
        self.login = Some(Login { site: site.clone(), user: user.into(), password: password.into() });
        Ok(site + &address.path)
    }

    /// Whether a stored address is `url`, perhaps with our login in it, as Salt stores it.
    pub fn is_same_address(&self, stored: &str, url: &str) -> bool {
        let mut other = Self { login: None, ..self.clone() };
        stored == url || (other.log_in(stored, None, None).is_ok_and(|plain| plain == url) && other.login == self.login)
    }

    pub fn command(&self, words: &[&str]) -> Result<Tool> {
        let mut tool =
            self.actor.tool("git", self.cwd.as_deref())?.env("GIT_TERMINAL_PROMPT", "0").env("GIT_EDITOR", ":");
        if let Some(Login { site, user, password }) = &self.login {
            // The empty helper keeps others from answering first, and from storing the password.
            tool = tool.args(["-c", "credential.helper=", "-c", &format!("credential.{site}.helper={HELPER}")]);
            tool = tool.env("NATRON_GIT_USER", user).env("NATRON_GIT_PASS", password);
        }
        Ok(tool.args(&self.options).args(words))
    }

    /// Runs with each identity until one works. The reply may still be a failure.
    fn with_identities(&self, tool: &Tool, run: &dyn Fn(Tool) -> Result<Reply>) -> Result<Reply> {
        if self.identities.is_empty() {
            return run(tool.clone());
        }
        // OpenSSH before 7.6 cannot accept a new host while it refuses a changed one.
        let probe = Observer.consult(Tool::new("ssh").args(["-oStrictHostKeyChecking=accept-new", "-V"]))?;
        let checking = if probe.succeeded() { "accept-new" } else { "no" };
        let ssh = format!(r#"ssh -oBatchMode=yes -oStrictHostKeyChecking={checking} -i "$NATRON_GIT_IDENTITY""#);
        let mut last = None;
        for (path, _) in self.identities.iter().filter(|(path, _)| Observer.is_file(path.as_ref())) {
            if last.insert(run(tool.clone().env("GIT_SSH_COMMAND", &ssh).env("NATRON_GIT_IDENTITY", path))?).succeeded()
            {
                break;
            }
        }
        let paths = || self.identities.iter().map(|(path, _)| path.as_str()).collect::<Vec<_>>().join(", ");
        last.ok_or_else(|| Error::execution(format!("The following identity file(s) were not found: {}", paths())))
    }

    /// Runs a command that changes something, or that reaches a remote to do so.
    pub fn perform(&self, host: &Host, tool: &Tool) -> Result<Reply> {
        succeeded(self.with_identities(tool, &|tool| host.perform(tool))?)
    }

    pub fn change(&self, host: &Host, words: &[&str], operands: &[&str]) -> Result<()> {
        succeeded(host.perform(self.command(words)?.operands(operands))?).map(drop)
    }

    fn look(&self, words: &[&str], operands: &[&str]) -> Result<Reply> {
        if !only_looks(words) {
            return Err(queries::not_a_query("git"));
        }
        Observer.consult(self.command(words)?.operands(operands).env("GIT_OPTIONAL_LOCKS", "0"))
    }

    /// What a command that only looks prints, less the last line break.
    pub fn ask(&self, words: &[&str], operands: &[&str]) -> Result<String> {
        Ok(succeeded(self.look(words, operands)?)?.stdout.trim_end_matches('\n').into())
    }

    /// The same for a command whose status 1 means "no".
    pub fn find(&self, words: &[&str], operands: &[&str]) -> Result<Option<String>> {
        let reply = self.look(words, operands)?;
        if reply.status == 1 { Ok(None) } else { Ok(Some(succeeded(reply)?.stdout.trim_end_matches('\n').into())) }
    }

    pub fn commit(&self, rev: &str) -> Result<Option<String>> {
        self.find(&["rev-parse", "--quiet", "--verify"], &[&format!("{rev}^{{commit}}")])
    }

    /// `HEAD` when it is detached; `None` before the first commit.
    pub fn branch(&self) -> Option<String> {
        self.ask(&["rev-parse", "--abbrev-ref", "HEAD"], &[]).ok()
    }

    pub fn upstream(&self, branch: &str) -> Option<String> {
        self.ask(&["rev-parse", "--abbrev-ref"], &[&format!("{branch}@{{upstream}}")]).ok()
    }

    /// The names below `refs/KIND/`.
    pub fn names(&self, kind: &str) -> Result<Vec<String>> {
        let prefix = format!("refs/{kind}/");
        let listing = self.ask(&["for-each-ref", "--format=%(refname)", &prefix], &[])?;
        Ok(listing.lines().filter_map(|line| line.strip_prefix(&prefix)).map(Into::into).collect())
    }

    /// Each ref's hash.
    pub fn remote_refs(&self, options: &[String], operands: &[&str]) -> Result<Map> {
        let tool = self.command(&["ls-remote"])?.args(options).operands(operands);
        let listing = succeeded(self.with_identities(&tool, &|tool| Observer.consult(tool))?)?.stdout;
        Ok(listing
            .lines()
            .filter_map(|line| line.split_once('\t'))
            .map(|(hash, name)| (name.into(), hash.into()))
            .collect())
    }

    /// Returns what changed, as Salt describes it.
    pub fn fetch(&self, host: &Host, options: &[String], operands: &[String]) -> Result<Map> {
        Ok(parse_fetch(&self.perform(host, &self.command(&["fetch"])?.args(options).operands(operands))?.stderr))
    }

    /// The values of each key that matches. `scope` is `--global` or `--local`.
    pub fn settings(&self, scope: &str, key_regex: &str, value_regex: Option<&str>) -> Result<Map> {
        let operands: Vec<_> = [key_regex].into_iter().chain(value_regex).collect();
        let listing = self.find(&["config", scope, "--null", "--get-regexp", "--"], &operands)?.unwrap_or_default();
        let mut all = Map::new();
        for (key, value) in listing.split_terminator('\0').map(|item| item.split_once('\n').unwrap_or((item, ""))) {
            if let Value::List(values) = all.entry(key.into()).or_insert(Value::List(Vec::new())) {
                values.push(value.into());
            }
        }
        Ok(all)
    }

    pub fn setting(&self, scope: &str, key: &str) -> Result<Option<Vec<String>>> {
        let listing = self.find(&["config", scope, "--null", "--get-all", "--"], &[key])?;
        Ok(listing.map(|listing| listing.split_terminator('\0').map(Into::into).collect()))
    }

    pub fn set(&self, host: &Host, scope: &str, key: &str, values: &[String], keep_others: bool) -> Result<()> {
        values.iter().enumerate().try_for_each(|(index, value)| {
            let action = if index == 0 && !keep_others { "--replace-all" } else { "--add" };
            self.change(host, &["config", scope, action, "--"], &[key, value])
        })
    }

    pub fn unset(&self, host: &Host, scope: &str, key: &str, value_regex: Option<&str>) -> Result<()> {
        self.change(
            host,
            &["config", scope, "--unset-all", "--"],
            &[key].into_iter().chain(value_regex).collect::<Vec<_>>(),
        )
    }

    /// As it is stored, before any `insteadOf`.
    pub fn remote_url(&self, remote: &str) -> Result<Option<String>> {
        Ok(self.setting("--local", &format!("remote.{remote}.url"))?.and_then(|urls| urls.into_iter().next()))
    }

    pub fn set_remote(&self, host: &Host, remote: &str, url: &str) -> Result<()> {
        self.change(
            host,
            &["remote", if self.remote_url(remote)?.is_some() { "set-url" } else { "add" }],
            &[remote, url],
        )
    }
}

/// The error is in git's own words.
fn succeeded(reply: Reply) -> Result<Reply> {
    match reply.complaint() {
        _ if reply.succeeded() => Ok(reply),
        "" => Err(Error::execution(format!("git failed with status {}", reply.status))),
        complaint => Err(Error::execution(redacted(complaint))),
    }
}

fn parse_fetch(report: &str) -> Map {
    let mut all = Map::new();
    for (before, _) in report.lines().filter_map(|line| line.split_once(" -> ")) {
        let Some((summary, name)) = before.trim_end().rsplit_once(' ') else { continue };
        let summary = summary.get(3..).unwrap_or_default().trim();
        let (key, empty) = match summary {
            "[new branch]" => ("new branches", Value::List(Vec::new())),
            "[new tag]" => ("new tags", Value::List(Vec::new())),
            "[tag update]" => ("updated tags", Value::List(Vec::new())),
            _ if summary.contains("..") => ("updated branches", Map::new().into()),
            _ => continue,
        };
        match all.entry(key.into()).or_insert(empty) {
            Value::List(names) => names.push(name.into()),
            Value::Map(branches) => {
                let change = map! { "old" => summary.split('.').next(), "new" => summary.rsplit('.').next() };
                branches.insert(name.into(), change.into());
            }
            _ => {}
        }
    }
    all
}

/// Whether the words after git's own options change nothing.
fn only_looks(words: &[&str]) -> bool {
    match words {
        ["config", _, "--null", "--get-all" | "--get-regexp", "--"] => true,
        ["remote", "--verbose"] | ["diff", "--quiet", _, "--"] | ["--version"] => true,
        [verb, ..] => ["describe", "for-each-ref", "merge-base", "rev-parse", "status"].contains(verb),
        [] => false,
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::base::testing::{any_text, seeded};

    #[test]
    fn a_query_cannot_change_a_repository() {
        let folder = tempfile::tempdir().unwrap();
        let new = folder.path().join("new").display().to_string();
        assert!(Git::new(Observer.actor(None).unwrap(), None).ask(&["init"], &[&new]).is_err());
        assert!(!Observer.is_dir(new.as_ref()));
    }

    fn git() -> Git {
        Git::new(Observer.actor(None).unwrap(), None)
    }

    #[test]
    fn a_password_leaves_the_address() {
        let mut git = git();
        assert_eq!(git.log_in("https://me:s%40cret@h:8/r.git", None, None).unwrap(), "https://h:8/r.git");
        assert!(git.is_same_address("https://me:s%40cret@h:8/r.git", "https://h:8/r.git"));
        assert!(!git.is_same_address("https://me:old@h:8/r.git", "https://h:8/r.git"));
        for kept in ["git@h:r.git", "ssh://git@h/r", "https://me@h/r", "/srv/a b"] {
            assert_eq!(git.log_in(kept, None, None).unwrap(), kept);
        }
        assert!(git.log_in("http://h/r", Some("me"), None).is_err());
        assert_eq!(redacted("fatal: 'https://a:b@h/r' x@y"), "fatal: 'https://<redacted>@h/r' x@y");
    }

    proptest! {
        #![proptest_config(seeded(100))]

        #[test]
        fn a_fetch_report_gives_its_refs(noise in any_text()) {
            let report = format!("{noise}\n + 1a...2b  main -> origin/main  (forced update)\n * [new tag]  v1   -> v1\n");
            let expected = "{'updated branches': {'main': {'old': '1a', 'new': '2b'}}, 'new tags': ['v1']}";
            prop_assert_eq!(Value::from(parse_fetch(&report)).repr(), expected);
        }
    }
}
