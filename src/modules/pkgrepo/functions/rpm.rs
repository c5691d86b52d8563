//! Repositories on hosts with yum, dnf or zypper.

use std::path::Path;

use super::{Family, Place, Repository, RepositoryPlan};
use crate::base::{Error, Map, Result, Value, map};
use crate::engine::{FromArgument, Probe};
use crate::host::{Observer, Tool};
use crate::modules::pkgrepo::system::Edit;
use crate::modules::pkgrepo::system::repo_file::{RepoFile, ZYPPER_FOLDER, setting_text};

/// A repository has one of these.
const LINKS: [&str; 3] = ["baseurl", "mirrorlist", "metalink"];

pub fn zypper() -> Tool {
    Tool::new("zypper").args(["--non-interactive"]).env("ZYPP_LOCK_TIMEOUT", "600")
}

fn folders(family: Family, place: &Place, host: &Observer) -> Result<Vec<String>> {
    match &place.basedir {
        _ if family == Family::Zypper => Ok(vec![ZYPPER_FOLDER.into()]),
        Some(given) if !given.0.is_empty() => Ok(given.0.clone()),
        _ => host.yum_folders(),
    }
}

/// A file's repositories as Salt shows them.
fn described(family: Family, file: &RepoFile) -> Map {
    let mut repos = file.repos();
    for (id, settings) in repos.iter_mut().filter(|_| family == Family::Zypper) {
        let Value::Map(settings) = settings else { continue };
        settings.shift_remove("comments");
        for value in settings.values_mut() {
            match value.as_str() {
                Some(digit @ ("0" | "1")) => *value = (digit == "1").into(),
                Some("NONE") => *value = Value::Null,
                _ => {}
            }
        }
        settings.insert("alias".into(), id.clone());
    }
    repos
}

pub fn list(family: Family, place: &Place, host: &Observer) -> Result<Map> {
    let mut all = Map::new();
    for file in host.repo_files(&folders(family, place, host)?)? {
        for (id, mut settings) in described(family, &file) {
            if let (Family::Yum, Value::Map(settings)) = (family, &mut settings) {
                settings.insert("file".into(), file.path.display().to_string().into());
            }
            all.insert(id, settings);
        }
    }
    Ok(all)
}

fn copr<'a>(it: &Repository<'a>) -> Option<&'a str> {
    it.repo.strip_prefix("copr:").filter(|project| it.family == Family::Yum && project.contains('/'))
}

fn id(it: &Repository) -> String {
    let of_project = |project: &str| format!("copr:copr.fedorainfracloud.org:{}", project.replace('/', ":"));
    copr(it).map_or_else(|| it.repo.into(), |project| of_project(&project.replace('@', "group_")))
}

/// The files that define the repository.
fn files(it: &Repository, host: &Observer) -> Result<Vec<RepoFile>> {
    let (mut files, id) = (host.repo_files(&folders(it.family, &it.settings.place, host)?)?, id(it));
    files.retain(|file| file.repos().contains_key(id.as_str()));
    Ok(files)
}

pub fn get(it: &Repository, probe: &Probe) -> Result<Map> {
    let found =
        files(it, probe.host())?.last().and_then(|file| described(it.family, file).swap_remove(id(it).as_str()));
    Ok(found.and_then(|settings| settings.as_map().cloned()).unwrap_or_default())
}

/// What yum's `pkg.mod_repo` returns: the repository's file, with the values as they were given.
pub fn whole_file(it: &Repository, probe: &Probe, given: &Map) -> Result<Map> {
    let Some(file) = files(it, probe.host())?.pop() else { return Ok(Map::new()) };
    let (mut repos, id) = (file.repos(), id(it));
    for (name, settings) in &mut repos {
        let Value::Map(settings) = settings else { continue };
        if name.as_str() == Some(&id) {
            settings.extend(given.clone().into_iter().filter(|(_, value)| setting_text(value).is_some()));
        }
        settings.shift_remove("comments");
    }
    Ok(map! { file.path.display().to_string() => repos })
}

/// The settings asked for, by their names in the file.
fn wanted(it: &Repository) -> Map {
    let (settings, is_zypper) = (it.settings, it.family == Family::Zypper);
    let name_of = |key| match key {
        "cache" if is_zypper => "keeppackages",
        "url" | "mirrorlist" if is_zypper => "baseurl",
        key => key,
    };
    let given =
        settings.kwargs.0.iter().filter_map(|it| Some((name_of(it.name.as_deref()?).to_lowercase(), &it.value)));
    let mut all: Map = given.map(|(key, value)| (key.into(), value.clone())).collect();
    let comments = if is_zypper { Value::Null } else { settings.comments.clone() };
    let refresh = settings.refresh.filter(|_| is_zypper);
    let declared =
        map! { "comments" => comments, "autorefresh" => refresh, "name" => it.title, "enabled" => it.is_enabled };
    all.extend(declared.into_iter().filter(|(_, value)| !value.is_null()));
    all
}

fn comment_lines(given: &Value) -> Vec<String> {
    let text = setting_text(given).unwrap_or_default();
    text.lines().map(|line| line.trim_start_matches('#').trim().to_owned()).collect()
}

fn is_address(line: &str) -> bool {
    line.split_once(":/").is_some_and(|(scheme, _)| scheme.chars().all(|c| c.is_ascii_alphabetic()))
}

fn is_as_given(family: Family, key: &str, given: &Value, now: Option<&Value>) -> bool {
    let truth = |value: &Value| {
        let is_one = value.as_str() == Some("1");
        is_one || bool::from_argument(value.clone(), None).unwrap_or(false)
    };
    match (key, given, now) {
        ("comments", ..) => comment_lines(given) == now.map(comment_lines).unwrap_or_default(),
        ("enabled", _, None) => truth(given),
        ("priority", Value::Int(99), None) | ("keeppackages", Value::Bool(false), None) if family == Family::Zypper => {
            true
        }
        (_, Value::Bool(_), Some(now)) | (_, _, Some(now @ Value::Bool(_))) => truth(given) == truth(now),
        _ => setting_text(given) == now.and_then(setting_text),
    }
}

fn new_file(it: &Repository, host: &Observer, wanted: &Map) -> Result<RepoFile> {
    let (repo, folders) = (it.repo, folders(it.family, &it.settings.place, host)?);
    let refuse =
        |why: String| Err(Error::execution(format!("The repo does not exist and needs to be created, but {why}")));
    let has = |key: &str| wanted.get(key).is_some_and(Value::is_truthy);
    let Some(folder) = folders.iter().find(|folder| host.is_dir(folder.as_ref())) else {
        return refuse(format!("none of the following basedir directories exist: {}", Value::from_iter(&folders)));
    };
    let mut file = host.repo_file(&Path::new(folder).join(format!("{}.repo", repo.replace(['/', '\0'], "_"))))?;
    if it.family == Family::Yum {
        return match (has("name"), LINKS.into_iter().any(has)) {
            (false, _) => refuse("a name was not given".into()),
            (_, false) => refuse(format!("none of {} was given", LINKS.join(", "))),
            _ => Ok(file),
        };
    }
    let url = wanted.get("baseurl").filter(|url| url.is_truthy()).ok_or_else(|| {
        Error::execution(format!("Repository '{repo}' not found, and neither 'baseurl' nor 'mirrorlist' was specified"))
    })?;
    if !url.to_string().contains(':') {
        return Err(Error::execution(format!(
            "Repository '{repo}' not found and URL for baseurl/mirrorlist is malformed"
        )));
    }
    if let Some((alias, _)) =
        list(it.family, &it.settings.place, host)?.iter().find(|it| it.1.get("baseurl") == Some(url))
    {
        return Err(Error::execution(format!("Repository '{repo}' already exists as '{alias}'.")));
    }
    // What `zypper addrepo` writes, in its order.
    for (key, value) in [("name", it.title), ("enabled", Some("1")), ("autorefresh", Some("0"))] {
        file.set(repo, key, value.and_then(|value| setting_text(&value.into())).as_deref())?;
    }
    file.trim();
    Ok(file)
}

pub fn plan(it: &Repository, probe: &Probe) -> Result<RepositoryPlan> {
    let (host, id, old, new) = (probe.host(), id(it), get(it, probe)?, wanted(it));
    let links: Vec<_> = LINKS.into_iter().filter(|link| new.get(*link).is_some_and(Value::is_truthy)).collect();
    if links.len() > 1 {
        return Err(Error::execution(format!("One and only one of {} can be used", LINKS.join(", "))));
    }
    if it.title == Some("") {
        return Err(Error::execution("The repo name cannot be deleted"));
    }
    let (mut file, is_new) = match (files(it, host)?.pop(), copr(it)) {
        (Some(file), _) => (file, false),
        (None, Some(project)) => {
            let program = if host.which("dnf").is_some() { "dnf" } else { "yum" };
            let helper = Tool::new(program).args(["-y", "copr", "enable"]).operands([project]);
            return Ok(RepositoryPlan { new, helper: Some(helper), ..RepositoryPlan::default() });
        }
        (None, None) => (new_file(it, host, &new)?, true),
    };
    let mut differing: Vec<_> = new.iter().map(|(key, value)| (key.to_string(), value)).collect();
    differing.retain(|(key, value)| is_new || !is_as_given(it.family, key, value, old.get(key.as_str())));
    if differing.is_empty() {
        return Ok(RepositoryPlan { old, new, ..RepositoryPlan::default() });
    }
    if it.family == Family::Zypper {
        let own_order = ["baseurl", "path", "type", "priority", "gpgcheck"];
        differing.sort_by_key(|(key, _)| own_order.iter().position(|own| own == key).unwrap_or(own_order.len()));
    }
    // zypper continues only lists of addresses; any other indented line would be a setting of its own.
    let is_flat = |value: &Value| {
        it.family == Family::Yum
            || !setting_text(value).is_some_and(|text| text.lines().skip(1).any(|line| !is_address(line)))
    };
    for (key, value) in differing {
        if key == "comments" {
            file.set_comments(&id, &comment_lines(value))?;
        } else if is_flat(value) {
            file.set(&id, &key, setting_text(value).as_deref())?;
        } else {
            return Err(Error::execution(format!("The value of '{key}' must be one line, or a list of addresses")));
        }
    }
    for other in LINKS.into_iter().filter(|link| it.family == Family::Yum && !links.is_empty() && !links.contains(link))
    {
        file.set(&id, other, None)?;
    }
    let has_link = |settings: &Value| LINKS.into_iter().any(|link| settings.get(link).is_some());
    if LINKS.into_iter().any(|link| new.contains_key(link)) && !file.repos().get(id.as_str()).is_some_and(has_link) {
        return Err(Error::execution(format!("The repo would be left with none of {}", LINKS.join(", "))));
    }
    Ok(RepositoryPlan { old, new, edits: vec![file.into_edit()], ..RepositoryPlan::default() })
}

pub fn plan_removal(it: &Repository, probe: &Probe) -> Result<Vec<Edit>> {
    let without = |mut file: RepoFile| {
        file.remove(&id(it));
        file.into_edit()
    };
    Ok(files(it, probe.host())?.into_iter().map(without).collect())
}
