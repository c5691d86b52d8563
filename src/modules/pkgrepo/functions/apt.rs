//! Repositories on hosts with apt.

use std::path::{Path, PathBuf};

use indexmap::IndexSet;

use super::{Repository, RepositoryPlan, Words, has_ppas, keys};
use crate::base::{Error, Map, Result, Value, map};
use crate::engine::Probe;
use crate::host::{Observer, Tool};
use crate::modules::pkgrepo::system::Edit;
use crate::modules::pkgrepo::system::apt::{Sources, Spot, has_stanzas, is_equivalent, revised};
use crate::modules::pkgrepo::system::apt_source::{ARCH, SIGNED_BY, Source, TRUSTED, same_set};

/// The source that the repository's name stands for; `None` if the name is no source line.
fn named(it: &Repository, probe: &Probe) -> Result<Option<Source>> {
    let Some(ppa) = it.repo.strip_prefix("ppa:") else {
        return Ok(Source::from_line(it.repo).filter(|_| !it.repo.trim().contains(['\n', '\r'])));
    };
    let is_word =
        |word: &str| !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || "+-._".contains(c));
    let (owner, name) = ppa.split_once('/').unwrap_or((ppa, "ppa"));
    if !has_ppas(probe)? || !is_word(owner) || !is_word(name) {
        return Ok(None);
    }
    let suite = probe.grain("oscodename", ":")?.unwrap_or_default();
    Ok(Source::from_line(&format!("deb http://ppa.launchpad.net/{owner}/{name}/ubuntu {suite} main")))
}

/// The named source with the arguments that override parts of it.
fn wanted(it: &Repository, named: &Source) -> Result<Source> {
    let (settings, mut source) = (it.settings, named.clone());
    let list = |given: &Option<Words>| given.as_ref().map(|words| words.0.clone()).filter(|words| !words.is_empty());
    let one = |given: &Option<String>| given.clone().filter(|word| !word.is_empty()).map(|word| vec![word]);
    source.types = list(&settings.types).unwrap_or(source.types);
    source.uris = list(&settings.uris).or(one(&settings.uri)).unwrap_or(source.uris);
    source.suites = list(&settings.suites).or(one(&settings.dist)).unwrap_or(source.suites);
    source.comps = list(&settings.comps).unwrap_or(source.comps);
    source.comps =
        source.comps.iter().flat_map(|it| it.split(' ')).filter(|it| !it.is_empty()).map(Into::into).collect();
    source.disabled = it.is_enabled.map_or(source.disabled, |is_enabled| !is_enabled);
    let trusted = settings.trusted.map(|trusted| if trusted { "yes" } else { "" }.to_owned());
    let architectures = list(&settings.architectures).map(|list| list.join(","));
    for (key, value) in [(ARCH, architectures), (SIGNED_BY, settings.signedby.clone()), (TRUSTED, trusted)] {
        value.inspect(|value| source.set_option(key, value));
    }
    if !settings.comments.is_null() {
        let comments = settings.comments.as_list().unwrap_or(std::slice::from_ref(&settings.comments));
        let text = comments.iter().map(Value::to_string).collect::<Vec<_>>().join(" ");
        source.comment = text.trim().replace(char::is_control, " ");
    }
    source.refuse_ambiguity().map(|()| source)
}

/// The file that `signed-by` names. It may name fingerprints instead.
pub fn keyring(it: &Repository, probe: &Probe) -> Result<Option<PathBuf>> {
    let source = named(it, probe)?.map(|named| wanted(it, &named)).transpose()?.unwrap_or_default();
    Ok(source.option(SIGNED_BY).and_then(|list| list.split(',').find(|it| it.starts_with('/'))).map(Into::into))
}

/// `one` is among the combinations of `source`.
fn describe(source: &Source, one: &Source, path: &Path, written: Option<String>) -> Map {
    let line = written.unwrap_or_else(|| {
        let mut line = Source { comment: String::new(), options: Vec::new(), ..one.clone() };
        for key in [ARCH, SIGNED_BY, TRUSTED] {
            line.set_option(key, one.option(key).unwrap_or_default());
        }
        line.line()
    });
    let signer = source.option(SIGNED_BY).or((!has_stanzas(path)).then_some(""));
    map! {
        "file" => path.display().to_string(), "comps" => source.comps.clone(),
        "disabled" => source.disabled, "enabled" => !source.disabled,
        "dist" => one.suites.first(), "suites" => source.suites.clone(),
        "type" => one.types.first(), "types" => source.types.clone(),
        "uri" => one.uris.first(), "uris" => source.uris.clone(),
        "line" => line, "architectures" => source.architectures(), "signedby" => signer,
    }
}

fn describe_match(sources: &Sources, (spot, source): (Spot, &Source), named: &Source) -> Map {
    describe(source, &source.split_off(named).0, sources.path(spot), sources.written(spot))
}

pub fn list(host: &Observer) -> Result<Map> {
    let (sources, mut all) = (host.apt_sources(None)?, Map::new());
    for (spot, source) in sources.all() {
        for one in source.combinations() {
            if let Value::List(known) = all.entry(one.uris.first().into()).or_insert(Value::List(Vec::new())) {
                known.push(describe(source, &one, sources.path(spot), sources.written(spot)).into());
            }
        }
    }
    Ok(all)
}

pub fn get(it: &Repository, probe: &Probe) -> Result<Map> {
    let (named, sources) = (named(it, probe)?.unwrap_or_default(), probe.host().apt_sources(None)?);
    Ok(sources.matching(&named).first().map(|found| describe_match(&sources, *found, &named)).unwrap_or_default())
}

/// An existing source, and what would become of it.
struct Revision {
    spot: Spot,
    old: Map,
    new: Source,
    /// The rest of a stanza that stands for more than was named.
    others: Vec<Source>,
    is_right: bool,
}

/// Of the sources that the name could mean, the one that needs least change.
fn revision(it: &Repository, sources: &Sources, named: &Source, wanted: &Source) -> Option<Revision> {
    let settings = it.settings;
    let is_whole_stanza = settings.types.is_some() || settings.uris.is_some() || settings.suites.is_some();
    let found = [wanted, named].into_iter().flat_map(|key| sources.matching(key).into_iter().map(move |it| (it, key)));
    let revisions = found.map(|((spot, source), key)| {
        let (mut part, mut others) = if is_whole_stanza { (source.clone(), Vec::new()) } else { source.split_off(key) };
        // Only `comps` and `clean_file` say that there are to be no other components.
        let is_unnamed =
            |comp: &&String| settings.comps.is_none() && !settings.clean_file && !wanted.comps.contains(comp);
        let unnamed: Vec<_> = part.comps.iter().filter(is_unnamed).cloned().collect();
        let is_shared = !unnamed.is_empty() && part.disabled == wanted.disabled && part.covers(wanted);
        let keeps_options = is_shared || has_stanzas(sources.path(spot));
        let mut new = revised(&part, wanted, keeps_options, !settings.comments.is_null());
        if is_shared {
            new.comps = IndexSet::<_>::from_iter(part.comps.iter().chain(&wanted.comps)).into_iter().cloned().collect();
            new.set_option(ARCH, wanted.option(ARCH).or(part.option(ARCH)).unwrap_or_default());
        } else if !unnamed.is_empty() {
            part.comps.retain(|comp| !unnamed.contains(comp));
            others.push(Source { comps: unnamed, ..part.clone() });
        }
        if it.repo.starts_with("ppa:") {
            // Its address and key are the business of the tool that added it.
            (new.uris, new.options) = (part.uris.clone(), part.options.clone());
        }
        if settings.trusted == Some(false) {
            new.set_option(TRUSTED, "");
        }
        let is_right = is_equivalent(&part, &new);
        let is_elsewhere = settings.file.as_ref().is_some_and(|file| sources.path(spot) != Path::new(file));
        let other_machines = !same_set(&part.architectures(), &new.architectures());
        // A source that is in use comes first, even when a disabled twin is just as requested.
        let distance = (source.disabled, other_machines, !is_right, is_elsewhere);
        (distance, Revision { spot, old: describe_match(sources, (spot, source), key), new, others, is_right })
    });
    revisions.min_by_key(|(distance, _)| *distance).map(|(_, revision)| revision)
}

pub fn plan(it: &Repository, probe: &Probe) -> Result<RepositoryPlan> {
    let (settings, repo, host) = (it.settings, it.repo, probe.host());
    let named = named(it, probe)?.ok_or_else(|| {
        Error::execution(if repo.starts_with("ppa:") {
            format!("cannot parse \"ppa:\" style repo definitions: {repo}")
        } else {
            format!("Name {repo} is not valid. This must be the complete repo entry as seen in the sources file")
        })
    })?;
    let (wanted, file) = (wanted(it, &named)?, settings.file.as_deref().map(Path::new));
    if file.is_some_and(|file| !file.is_absolute()) || (settings.clean_file && file.is_none()) {
        return Err(Error::execution("'file' must be an absolute path, and 'clean_file' needs it"));
    }
    let keyring = keyring(it, probe)?;
    keys::refuse_conflicts(settings, keyring.as_deref(), host)?;
    let lacks_key = keyring.map_or(Ok(false), |keyring| keys::is_missing(settings, &keyring, probe))?;

    let mut sources = host.apt_sources(file)?;
    let (spot, old, new, others, is_right) = match revision(it, &sources, &named, &wanted) {
        Some(Revision { spot, old, new, others, is_right }) => (Some(spot), old, new, others, is_right),
        None if repo.starts_with("ppa:") => {
            let helper = Tool::new("apt-add-repository").args(["--yes"]).operands([repo]);
            return Ok(RepositoryPlan { helper: Some(helper), ..RepositoryPlan::default() });
        }
        None => (None, Map::new(), wanted, Vec::new(), false),
    };
    let is_intruder = |(other, source): &(Spot, &Source)| {
        Some(sources.path(*other)) == file && !source.disabled && (Some(*other) != spot || !others.is_empty())
    };
    if is_right && !(settings.clean_file && sources.all().iter().any(is_intruder)) {
        return Ok(RepositoryPlan { old, needs_key: lacks_key, ..RepositoryPlan::default() });
    }
    let home = file.or(spot.map(|spot| sources.path(spot))).unwrap_or(Path::new("")).to_owned();
    let written = (!has_stanzas(&home)).then(|| new.line());
    if written.is_some() {
        let fits_a_line = new.combinations().len() == 1 && new.refuse_ambiguity().is_ok();
        if !fits_a_line {
            return Err(
                Error::execution("The source does not fit on one line").hint("name a 'file' that ends in .sources")
            );
        }
    }
    let mut described = describe(&new, &new, &home, written);
    described.retain(|key, _| !matches!(key.as_str(), Some("file" | "enabled")));
    sources.put(spot, new, others, file, settings.clean_file);
    Ok(RepositoryPlan {
        old,
        new: described,
        edits: sources.edits(),
        helper: None,
        needs_key: keys::is_given(settings),
    })
}

pub fn plan_removal(it: &Repository, probe: &Probe) -> Result<Vec<Edit>> {
    let (mut named, mut sources) = (named(it, probe)?.unwrap_or_default(), probe.host().apt_sources(None)?);
    sources.remove(&named);
    if it.repo.starts_with("ppa:") {
        named.types = vec!["deb-src".into()];
        sources.remove(&named);
    }
    Ok(sources.edits())
}
