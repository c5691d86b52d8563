//! `virtualenv.*`: Python's virtual environments.

use std::path::Path;

use crate::base::{Error, Map, Result, Value};
use crate::engine::{Ctx, Ignored, Words, functions};
use crate::host::{Reply, Tool};
use crate::modules::pip::functions::report;

functions! {
    pub struct Creation {
        /// `virtualenv` or a path to it, `venv`, or a Python whose `venv` to use. Unless given, it comes from the pillar or the settings, or is `virtualenv` if that is installed.
        venv_bin: Option<String> = None,
        /// Let it see the system's packages.
        system_site_packages: bool = false,
        _distribute: Ignored = false,
        /// Empty the folder first.
        pub clear: bool = false,
        /// The Python for it.
        python: Option<String> = None,
        /// virtualenv only: folders that hold the wheels of pip and setuptools.
        extra_search_dir: Option<Words> = None,
        /// virtualenv only: do not download those wheels.
        never_download: Option<bool> = None,
        /// The prefix of a shell's prompt in it.
        prompt: Option<String> = None,
        _pip: Ignored = false,
        /// venv only: link to Python instead of copying it.
        symlinks: bool = false,
        /// venv only: move it to the Python that is installed now.
        upgrade: bool = false,
        /// The user that makes and owns it.
        pub user: Option<String> = None,
        _use_vt: Ignored = false,
        _no_site_packages: Ignored = None,
    }

    /// Make a virtual environment, and return the command's status and output.
    struct Create as "virtualenv.create" => create {
        /// Its folder.
        path: String,
        creation: Creation,
        _saltenv: Ignored = "base",
    }

    /// Return the folder of a virtual environment's packages.
    struct GetSitePackages as "virtualenv.get_site_packages" => get_site_packages {
        /// The virtual environment.
        venv: String,
    }
}

impl Creation {
    fn program(&self, cx: &Ctx) -> Result<String> {
        if let Some(given) = &self.venv_bin {
            return Ok(given.clone());
        }
        let pillar = cx.pillar()?;
        let configured =
            [pillar.get("venv_bin"), cx.opts.get("venv_bin")].into_iter().flatten().find_map(Value::as_str);
        let usual = || ["virtualenv3", "virtualenv"].into_iter().find(|name| cx.host().which(name).is_some());
        Ok(configured.or_else(usual).unwrap_or("venv").into())
    }

    fn tool(&self, cx: &Ctx) -> Result<Tool> {
        let (program, actor) = (self.program(cx)?, cx.host().actor(self.user.as_deref())?);
        let (name, python) =
            (program.rsplit('/').next().unwrap_or_default(), self.python.as_deref().filter(|it| !it.trim().is_empty()));
        if let Some(python) = python.filter(|python| cx.host().which(python).is_none()) {
            return Err(Error::execution(format!("Cannot find requested python ({python}).")));
        }
        let is_python = name.starts_with("python") || name.starts_with("pypy");
        let is_venv = is_python || name.contains("venv");
        let foreign = [
            ("python", python.is_some() && is_venv && program != "venv"),
            ("extra_search_dir", is_venv && self.extra_search_dir.is_some()),
            ("never_download", is_venv && self.never_download.is_some()),
            ("upgrade", !is_venv && self.upgrade),
            ("symlinks", !is_venv && self.symlinks),
        ];
        if let Some((argument, _)) = foreign.iter().find(|(_, is_foreign)| *is_foreign) {
            return Err(Error::execution(format!("The `{argument}` option is not supported by '{program}'")));
        }
        let tool = if program == "venv" {
            actor.tool(python.unwrap_or("python3"), None)?.args(["-m", "venv"])
        } else if is_venv {
            actor.tool(&program, None)?.args(if is_python { &["-m", "venv"][..] } else { &[] })
        } else {
            let folders =
                self.extra_search_dir.iter().flat_map(|it| &it.0).map(|it| format!("--extra-search-dir={it}"));
            let downloading = self.never_download.map(|never| if never { "--never-download" } else { "--download" });
            actor.tool(&program, None)?.args(python.map(|it| format!("--python={it}"))).args(folders).args(downloading)
        };
        let tool = tool.args(self.prompt.iter().map(|prompt| format!("--prompt={prompt}")));
        let tool = tool.flag("--upgrade", self.upgrade).flag("--symlinks", self.symlinks).flag("--clear", self.clear);
        Ok(tool.flag("--system-site-packages", self.system_site_packages))
    }

    pub fn create(&self, cx: &Ctx, path: &str) -> Result<Reply> {
        let (host, folder) = (cx.host(), Path::new(path));
        if !folder.is_absolute() || host.real_path(folder) == Path::new("/") {
            return Err(Error::execution(format!(
                "A virtualenv needs the absolute path of a folder of its own, not '{path}'"
            )));
        }
        let existed = host.info(folder, false)?.is_some();
        let python = folder.join("bin/python");
        let was_whole = host.exists(&python) && !self.clear;
        let reply = host.perform(self.tool(cx)?.operands([path]))?;
        // Half of one would pass for a whole one on the next run.
        if !reply.succeeded() && !was_whole {
            host.remove(if existed { &python } else { folder })?;
        }
        Ok(reply)
    }
}

fn create(args: Create, cx: &Ctx) -> Result<Map> {
    Ok(report(cx, &args.creation.create(cx, &args.path)?))
}

fn get_site_packages(args: GetSitePackages, cx: &Ctx) -> Result<String> {
    let tool = Tool::new(format!("{}/bin/python", args.venv));
    let script = "import sysconfig; print(sysconfig.get_path('purelib'))";
    Ok(cx.host().perform(tool.args(["-I", "-c", script]))?.checked()?.trim_end().to_owned())
}
