//! `pip.*`, and what the pip and virtualenv states share with them.

use super::system::Pip;
use super::system::requirement::normalize;
use crate::base::{Error, Map, Result, Value, map};
use crate::engine::{Ctx, Ignored, OneOrMany, Probe, Unsupported, Url, Words, functions};
use crate::host::files::Scratch;
use crate::host::web::proxy_setting;
use crate::host::{Observer, Reply, Tool};
use crate::modules::git::system::redacted;

functions! {
    pub struct Python {
        /// A virtual environment, a Python or a pip; the system's `python3` unless given.
        pub bin_env: Option<String> = None,
        /// The user that runs pip.
        pub user: Option<String> = None,
        /// The folder to run in.
        cwd: Option<String> = None,
        /// Environment variables for pip.
        env_vars: Option<Map> = None,
        _use_vt: Ignored = false,
    }

    pub struct Session {
        /// Requirements files: paths, addresses or `salt://` sources.
        pub requirements: Value = None,
        pub python: Python,
        /// A file for pip's log.
        log: Option<String> = None,
        /// A proxy's address. If False, the minion's proxy is not used either.
        proxy: Value = None,
        /// Seconds to wait for a server.
        timeout: Option<u32> = None,
        /// More words for pip, each a text or a map of an option and its value.
        pub extra_args: OneOrMany<Value> = None,
        /// The environment of `salt://` sources.
        saltenv: Option<String> = None,
    }

    /// Installation options
    pub struct Installation {
        pub session: Session,
        /// Projects to install in editable mode.
        pub editable: Option<Words> = None,
        /// Folders or pages that hold packages.
        find_links: Option<Words> = None,
        /// The index, in place of PyPI.
        index_url: Option<String> = None,
        /// Another index.
        extra_index_url: Option<String> = None,
        /// Use no index.
        no_index: bool = false,
        /// Install into this folder.
        pub target: Option<String> = None,
        /// The folder for editable projects' sources.
        source: Option<String> = None,
        /// Take the newest version that is allowed.
        pub upgrade: bool = false,
        /// Install again what is installed.
        pub force_reinstall: bool = false,
        /// Install over what is installed.
        pub ignore_installed: bool = false,
        /// What to do with a path that exists: `s`, `i`, `w` or `b`.
        exists_action: Option<String> = None,
        /// Leave out dependencies.
        no_deps: bool = false,
        /// Options for `setup.py install`.
        install_options: Option<Words> = None,
        /// Options for `setup.py`.
        global_options: Option<Words> = None,
        /// Accept pre-releases.
        pre_releases: bool = false,
        /// A file of CA certificates.
        cert: Option<String> = None,
        /// Servers to trust without a certificate.
        trusted_host: Option<Words> = None,
        /// Use no cache.
        no_cache_dir: bool = false,
        /// The cache's folder.
        cache_dir: Option<String> = None,
        /// An older name for `cache_dir`.
        download_cache: Option<String> = None,
        /// Packages to build from source, or `:all:`.
        no_binary: Option<Words> = None,
        _disable_version_check: Ignored = false,
        _no_chown: Ignored = false,
        _use_wheel: Unsupported = false,
        _no_use_wheel: Unsupported = false,
        _mirrors: Unsupported = None,
        _build: Unsupported = None,
        _download: Unsupported = None,
        _no_install: Unsupported = false,
        _no_download: Unsupported = false,
        _allow_all_external: Unsupported = false,
        _allow_external: Unsupported = None,
        _allow_unverified: Unsupported = None,
        _process_dependency_links: Unsupported = false,
    }

    /// Run `pip install`, and return its status and output.
    struct Install as "pip.install" => install {
        /// A list, or text with commas between. Within one, `;` stands for the comma between two bounds.
        pkgs: Value = None,
        installation: Installation,
    }

    /// Run `pip uninstall`, and return its status and output.
    struct Uninstall as "pip.uninstall" => uninstall {
        /// A list, or text with commas between.
        pkgs: Value = None,
        session: Session,
    }

    /// Upgrade every outdated package, and return the changes.
    struct Upgrade as "pip.upgrade" => pip_upgrade { python: Python }

    /// Return each installed package's version.
    struct List as "pip.list" => list {
        /// Only those whose names start so.
        prefix: Option<String> = None,
        python: Python,
    }

    /// Return each outdated package's newest version.
    struct ListUpgrades as "pip.list_upgrades" => list_upgrades { python: Python }

    /// Tell whether a package is outdated.
    struct UpgradeAvailable as "pip.upgrade_available" => upgrade_available {
        /// The package.
        pkg: String,
        python: Python,
    }

    /// List the versions of a package that the index has, oldest first; `None` if it has none.
    struct ListAllVersions as "pip.list_all_versions" => list_all_versions {
        /// The package.
        pkg: String,
        /// A virtual environment, a Python or a pip; the system's `python3` unless given.
        bin_env: Option<String> = None,
        /// Also alpha releases.
        include_alpha: bool = false,
        /// Also beta releases.
        include_beta: bool = false,
        /// Also release candidates.
        include_rc: bool = false,
        /// The user that runs pip.
        user: Option<String> = None,
        /// The folder to run in.
        cwd: Option<String> = None,
        /// The index, in place of PyPI.
        index_url: Option<String> = None,
        /// Another index.
        extra_index_url: Option<String> = None,
    }

    /// Return a package's name as indexes spell it.
    struct Normalize as "pip.normalize", Reads => normalize_name {
        /// The name.
        name: String,
    }

    /// Tell whether a package is installed.
    struct IsInstalled as "pip.is_installed" => is_installed {
        /// The package.
        pkgname: String,
        python: Python,
    }

    /// Return the lines of `pip freeze --all`.
    struct Freeze as "pip.freeze" => freeze { python: Python }

    /// Return pip's version.
    struct Version as "pip.version" => version { python: Python }
}

impl Python {
    pub fn pip(&self, host: &Observer, fallback: Option<&str>) -> Result<Pip> {
        let bin_env = self.bin_env.as_deref().or(fallback);
        Pip::find(host.actor(self.user.as_deref())?, bin_env, self.cwd.as_deref(), self.env_vars.as_ref())
    }
}

/// A list's items, or the parts of a text between commas.
pub fn items(given: &Value) -> Vec<String> {
    match given {
        Value::List(items) => items.iter().map(Value::to_string).collect(),
        _ if !given.is_truthy() => Vec::new(),
        text => text.to_string().split(',').map(|item| item.trim().into()).collect(),
    }
}

fn each(tool: Tool, option: &str, values: Option<&Words>) -> Tool {
    values.iter().flat_map(|words| &words.0).fold(tool, |tool, value| tool.args([option, value]))
}

impl Session {
    /// An address with a login goes by the environment, where other users cannot read it.
    fn address(&self, tool: Tool, option: &str, address: Option<&String>) -> Tool {
        let reads_environment = !self.extra_args.0.contains(&"--isolated".into());
        match address.filter(|address| !address.is_empty()) {
            Some(address) if address.contains('@') && reads_environment => {
                tool.env(&format!("PIP_{}", option[2..].replace('-', "_").to_uppercase()), address)
            }
            address => tool.option(option, address),
        }
    }

    fn network(&self, tool: Tool, opts: &Map) -> Tool {
        let proxy = match &self.proxy {
            Value::Bool(false) => None,
            given if given.is_truthy() => Some(given.to_string()),
            _ => proxy_setting(opts),
        };
        self.address(tool, "--proxy", proxy.as_ref()).option("--timeout", self.timeout.map(|it| it.to_string()))
    }

    pub fn run(&self, cx: &Ctx, pip: &Pip, tool: Tool, packages: &[String]) -> Result<Reply> {
        let (mut tool, mut copies) =
            (self.network(tool, cx.opts).option("--log", self.log.as_ref()), Vec::<Scratch>::new());
        for file in items(&self.requirements) {
            if !file.starts_with("salt://") {
                tool = tool.args(["--requirement", &file]);
                continue;
            }
            let url = Url::parse(&file, &self.saltenv.clone().unwrap_or_else(|| cx.saltenv()))?;
            let missing = || Error::execution(format!("pip requirements file '{file}' not found"));
            let copy =
                cx.host().scratch_file(&cx.files.load(&url)?.ok_or_else(missing)?, ".txt", None, pip.actor.uid())?;
            tool = tool.option("--requirement", Some(&copy.path));
            copies.push(copy);
        }
        for extra in &self.extra_args.0 {
            tool = match extra.as_map() {
                Some(pairs) => {
                    tool.args(pairs.iter().flat_map(|(option, value)| [option.to_string(), value.to_string()]))
                }
                None => tool.args([extra.to_string()]),
            };
        }
        let mut reply = cx.host().perform(tool.operands(packages))?;
        (reply.stdout, reply.stderr) = (redacted(reply.stdout.trim_end()), redacted(reply.stderr.trim_end()));
        Ok(reply)
    }
}

impl Installation {
    /// Adds the options that say where packages come from.
    fn sourced(&self, tool: Tool) -> Result<Tool> {
        if self.no_index && (self.index_url.is_some() || self.extra_index_url.is_some()) {
            return Err(Error::execution("'no_index' and ('index_url' or 'extra_index_url') are mutually exclusive."));
        }
        let tool = self.session.address(tool, "--index-url", self.index_url.as_ref());
        let tool = self.session.address(tool, "--extra-index-url", self.extra_index_url.as_ref());
        let tool =
            each(each(tool, "--find-links", self.find_links.as_ref()), "--trusted-host", self.trusted_host.as_ref());
        let tool = each(tool, "--no-binary", self.no_binary.as_ref()).option("--cert", self.cert.as_ref());
        Ok(tool.flag("--no-index", self.no_index).flag("--pre", self.pre_releases))
    }

    /// The versions on offer; `None` if pip cannot tell, as before 21.2.
    pub fn versions(&self, probe: &Probe, pip: &Pip, name: &str, with_early: bool) -> Result<Option<Vec<String>>> {
        let tool = self.session.network(self.sourced(pip.command(&["index", "versions"]))?, probe.opts());
        let listing = probe.host().query(tool.flag("--pre", with_early).operands([name]))?.stdout;
        let line = listing.lines().find_map(|line| line.strip_prefix("Available versions: "));
        Ok(line.map(|line| line.split(", ").map(Into::into).collect()))
    }

    pub fn run(&self, cx: &Ctx, pip: &Pip, packages: &[String]) -> Result<Reply> {
        let tool = (self.sourced(pip.command(&["install"]))?)
            .option("--target", self.target.as_ref())
            .option("--src", self.source.as_ref())
            .option("--cache-dir", self.cache_dir.as_ref().or(self.download_cache.as_ref()))
            .option("--exists-action", self.exists_action.as_ref().map(|action| action.to_lowercase()))
            .flag("--upgrade", self.upgrade)
            .flag("--force-reinstall", self.force_reinstall)
            .flag("--ignore-installed", self.ignore_installed)
            .flag("--no-deps", self.no_deps)
            .flag("--no-cache-dir", self.no_cache_dir);
        let tool = each(
            each(tool, "--global-option", self.global_options.as_ref()),
            "--install-option",
            self.install_options.as_ref(),
        );
        self.session.run(cx, pip, each(tool, "--editable", self.editable.as_ref()), packages)
    }
}

/// As `cmd.run_all` reports a command, whose status becomes the job's.
pub fn report(cx: &Ctx, reply: &Reply) -> Map {
    cx.set_retcode(reply.status);
    map! { "pid" => reply.pid, "retcode" => reply.status, "stdout" => reply.stdout.trim_end(), "stderr" => reply.stderr.trim_end() }
}

/// Returns each package's old and new version, and how pip ended.
pub fn upgrade(cx: &Ctx, pip: &Pip, outdated: &Map) -> Result<(Map, Option<Reply>)> {
    if outdated.is_empty() {
        return Ok((Map::new(), None));
    }
    let old = pip.installed(None)?;
    let reply =
        cx.host().perform(pip.command(&["install", "--upgrade"]).operands(outdated.keys().map(Value::to_string)))?;
    let new = pip.installed(None)?;
    let version = |list: &Map, name| list.get::<Value>(name).cloned().unwrap_or("".into());
    let changed = new.keys().chain(old.keys()).filter(|name| old.get(*name) != new.get(*name));
    let changes =
        changed.map(|name| (name.clone(), map! { "old" => version(&old, name), "new" => version(&new, name) }.into()));
    Ok((changes.collect(), Some(reply)))
}

fn install(args: Install, cx: &Ctx) -> Result<Map> {
    // A `;` before anything but a comparison starts a marker.
    let with_commas = |text: &String| {
        let joint = |part: &str| if part.trim_start().starts_with(['<', '>', '=', '!', '~']) { ',' } else { ';' };
        text.split(';').map(String::from).reduce(|all, part| format!("{all}{}{part}", joint(&part))).unwrap_or_default()
    };
    let (packages, it) = (items(&args.pkgs).iter().map(with_commas).collect::<Vec<_>>(), &args.installation);
    if packages.is_empty() && !it.session.requirements.is_truthy() && it.editable.is_none() {
        return Ok(map! { "retcode" => 0, "stdout" => "No packages to install." });
    }
    Ok(report(cx, &it.run(cx, &it.session.python.pip(cx.host(), None)?, &packages)?))
}

fn uninstall(args: Uninstall, cx: &Ctx) -> Result<Map> {
    let pip = args.session.python.pip(cx.host(), None)?;
    Ok(report(cx, &args.session.run(cx, &pip, pip.command(&["uninstall", "--yes"]), &items(&args.pkgs))?))
}

fn pip_upgrade(args: Upgrade, cx: &Ctx) -> Result<Map> {
    let pip = args.python.pip(cx.host(), None)?;
    let (changes, reply) = upgrade(cx, &pip, &pip.upgrades()?)?;
    let comment = reply.as_ref().map(|reply| redacted(reply.stderr.trim_end())).unwrap_or_default();
    Ok(map! { "changes" => changes, "result" => reply.is_none_or(|reply| reply.succeeded()), "comment" => comment })
}

fn list(args: List, cx: &Ctx) -> Result<Map> {
    let (mut all, prefix) =
        (args.python.pip(cx.host(), None)?.installed(None)?, normalize(&args.prefix.unwrap_or_default()));
    all.retain(|name, _| name.to_string().starts_with(&prefix));
    Ok(all)
}

fn list_upgrades(args: ListUpgrades, cx: &Ctx) -> Result<Map> {
    args.python.pip(cx.host(), None)?.upgrades()
}

fn upgrade_available(args: UpgradeAvailable, cx: &Ctx) -> Result<bool> {
    let outdated = args.python.pip(cx.host(), None)?.upgrades()?;
    Ok(outdated.keys().any(|name| normalize(&name.to_string()) == normalize(&args.pkg)))
}

fn list_all_versions(args: ListAllVersions, cx: &Ctx) -> Result<Option<Vec<String>>> {
    let pip = Pip::find(cx.host().actor(args.user.as_deref())?, args.bin_env.as_deref(), args.cwd.as_deref(), None)?;
    // The environment keeps a login in them from other users.
    let indexes = [("PIP_INDEX_URL", &args.index_url), ("PIP_EXTRA_INDEX_URL", &args.extra_index_url)];
    let indexes = indexes.into_iter().filter_map(|(name, address)| Some((name, address.as_ref()?)));
    let early = [("a", args.include_alpha), ("b", args.include_beta), ("rc", args.include_rc)];
    let mut versions = pip.offered(&args.pkg, early.iter().any(|(_, is_wanted)| *is_wanted), indexes)?;
    versions.retain(|version| early.iter().all(|(mark, is_wanted)| *is_wanted || !version.contains(mark)));
    Ok(if versions.is_empty() { cx.failing(None) } else { Some(versions) })
}

fn normalize_name(args: Normalize, _: &Ctx) -> Result<String> {
    Ok(normalize(&args.name))
}

fn is_installed(args: IsInstalled, cx: &Ctx) -> Result<bool> {
    Ok(args.python.pip(cx.host(), None)?.installed(None)?.contains_key(normalize(&args.pkgname).as_str()))
}

fn freeze(args: Freeze, cx: &Ctx) -> Result<Vec<String>> {
    args.python.pip(cx.host(), None)?.freeze()
}

fn version(args: Version, cx: &Ctx) -> Result<Option<String>> {
    args.python.pip(cx.host(), None)?.version()
}
