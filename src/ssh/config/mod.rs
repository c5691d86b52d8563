//! `~/.ssh/config` and `-o` options, as OpenSSH reads them.

mod criteria;
mod file;
mod keywords;
mod line;
mod options;
mod tokens;

use std::path::Path;
use std::process::{Command, Stdio};

use indexmap::IndexSet;

use self::criteria::Criterion;
use self::file::{Blocks, Condition, Item, Reader};
pub use self::line::Line;
pub use self::options::{Options, refusal};
pub use self::tokens::{LocalUser, Tokens, expand_variables, shell};
use sha2::Digest;

use super::cache::Cache;
use crate::base::{Context, Result, ssh_pattern};

const SYSTEM_FOLDER: &str = "/etc/ssh";

pub struct Config {
    pub local: LocalUser,
    /// Of the text of its files.
    pub digest: String,
    blocks: Blocks,
    has_final_pass: bool,
    /// Whether each `Match exec` command succeeded.
    commands: Cache<String, Result<bool>>,
}

/// What is settled before the configuration is read.
pub struct Query<'a> {
    pub alias: &'a str,
    pub user: Option<&'a str>,
    pub port: Option<u16>,
    /// Stands in when nothing names a user.
    pub default_user: &'a str,
    pub options: &'a [Line],
}

impl Config {
    /// Reads `file` alone, like `ssh -F`, or else the user's and the system's files.
    pub fn load(file: Option<&Path>, local: LocalUser) -> Result<Self> {
        let mut user = Reader::new(&local, local.home.join(".ssh"));
        let mut system = Reader::new(&local, SYSTEM_FOLDER.into());
        let blocks = if let Some(file) = file {
            file.metadata().context(|| format!("cannot read {}", file.display()))?;
            user.read(file, 0)?
        } else {
            let own = local.home.join(".ssh/config");
            file::check_owner(&own, &local)?;
            let mut blocks = user.read(&own, 0)?;
            blocks.extend(system.read(&Path::new(SYSTEM_FOLDER).join("ssh_config"), 0)?);
            blocks
        };
        let has_final_pass = user.saw_final || system.saw_final;
        let digest = [user, system].map(|reader| hex::encode(reader.digest.finalize())).concat();
        Ok(Self { local, digest, blocks: Blocks::new(blocks), has_final_pass, commands: Cache::default() })
    }

    /// The real host name, and the options.
    pub fn resolve<'a>(&'a self, query: &Query<'a>) -> Result<(String, Options<'a>)> {
        let mut pass = Pass { config: self, query, options: Options::default(), final_host: None };
        query.options.iter().for_each(|line| pass.options.add(line));
        pass.walk(&self.blocks)?;
        let host = pass.options.host_name(query.alias)?;
        if self.has_final_pass || pass.options.is_on("CanonicalizeHostname") {
            pass.final_host = Some(host.clone());
            pass.walk(&self.blocks)?;
        }
        Ok((host, pass.options))
    }

    fn succeeds(&self, command: String) -> Result<bool> {
        self.commands.get(command.clone(), || {
            let status =
                Command::new(shell()).args(["-c", &command]).stdin(Stdio::null()).stdout(Stdio::null()).status();
            Ok(status.context(|| format!("cannot run '{command}'"))?.success())
        })
    }
}

struct Pass<'a, 'q> {
    config: &'a Config,
    query: &'q Query<'a>,
    options: Options<'a>,
    /// In the second pass, blocks are matched against the real name.
    final_host: Option<String>,
}

impl<'a> Pass<'a, '_> {
    fn walk(&mut self, blocks: &'a Blocks) -> Result<()> {
        for block in blocks.candidates(self.name()) {
            if !self.applies(&block.condition)? {
                continue;
            }
            for item in &block.items {
                match item {
                    Item::Option(line) => self.options.add(line),
                    Item::Included(blocks) => self.walk(blocks)?,
                }
            }
        }
        Ok(())
    }

    /// What `Host` lines are matched against.
    fn name(&self) -> &str {
        self.final_host.as_deref().unwrap_or(self.query.alias)
    }

    fn applies(&mut self, condition: &Condition) -> Result<bool> {
        match condition {
            Condition::Always => Ok(true),
            Condition::Host(patterns) => {
                Ok(ssh_pattern::list_matches(patterns.iter().map(String::as_str), self.name()))
            }
            Condition::Match(line, criteria) => {
                // A criterion that we lack matters only if all the others hold.
                let mut undecided = None;
                for criterion in criteria {
                    match self.holds(criterion).map_err(|error| error.at(&line.place))? {
                        Some(holds) if holds == criterion.negated => return Ok(false),
                        Some(_) => {}
                        None => undecided = Some(refusal(line, &format!("Match {}", criterion.name))),
                    }
                }
                let applies = undecided.is_none();
                self.options.undecided = self.options.undecided.take().or(undecided);
                Ok(applies)
            }
        }
    }

    fn holds(&self, criterion: &Criterion) -> Result<Option<bool>> {
        let Self { config, query, options, .. } = self;
        let word = |keyword| options.get(keyword).map(|line| line.words[0].as_str());
        let host = self.final_host.clone().map_or_else(|| options.host_name(query.alias), Ok)?;
        let user = query.user.or(word("User")).unwrap_or(query.default_user);
        let lists = |name: &str| ssh_pattern::list_matches(criterion.argument.split(','), name);
        let lists_host =
            |name: &str| ssh_pattern::list_matches(criterion.argument.to_lowercase().split(','), &name.to_lowercase());
        Ok(Some(match criterion.name.as_str() {
            "all" => true,
            "canonical" | "final" => self.final_host.is_some(),
            "host" => lists_host(&host),
            "originalhost" => lists_host(query.alias),
            "user" => lists(user),
            "localuser" => lists(&config.local.name),
            "tagged" => lists(word("Tag").unwrap_or_default()),
            "sessiontype" => lists("exec"),
            "exec" => {
                let tokens = Tokens {
                    local: &config.local,
                    alias: query.alias,
                    host: &host,
                    port: query.port.or(word("Port").and_then(|port| port.parse().ok())).unwrap_or(22),
                    user,
                    key_alias: word("HostKeyAlias"),
                    jump: word("ProxyJump").unwrap_or_default(),
                };
                config.succeeds(tokens.command(&criterion.argument)?)?
            }
            _ => return Ok(None),
        }))
    }
}

/// The names that the `Host` lines of a file, and of those it includes, spell out in full. Each comes once, in order.
pub fn host_aliases(file: &Path) -> Result<Vec<String>> {
    fn collect(blocks: &Blocks, aliases: &mut IndexSet<String>) {
        for block in &blocks.all {
            if let Condition::Host(patterns) = &block.condition {
                aliases
                    .extend(patterns.iter().filter(|name| ssh_pattern::is_literal(name) && !name.is_empty()).cloned());
            }
            for item in &block.items {
                if let Item::Included(blocks) = item {
                    collect(blocks, aliases);
                }
            }
        }
    }
    let mut aliases = IndexSet::new();
    collect(&Config::load(Some(file), LocalUser::current())?.blocks, &mut aliases);
    Ok(aliases.into_iter().collect())
}

/// What a file says of each alias. A fault in it is left for the route to report.
pub fn users_and_ports(file: &Path, aliases: &[String]) -> Result<Vec<(Option<String>, Option<u16>)>> {
    let config = Config::load(Some(file), LocalUser::current())?;
    let read = |alias| -> Result<_> {
        let (_, options) =
            config.resolve(&Query { alias, user: None, port: None, default_user: "root", options: &[] })?;
        Ok((options.read("User", Line::word)?.map(str::to_owned), options.read("Port", Line::port)?))
    };
    Ok(aliases.iter().map(|alias| read(alias).unwrap_or_default()).collect())
}
