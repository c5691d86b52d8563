//! What a host may have for the tree's extensions: their texts, and the files that those which its job uses spell out.

use std::collections::HashSet;

use crate::base::Value;
use crate::engine::extensions::{Extension, Index, Kind, TreeExtensions};
use crate::engine::fileserver::Allowed;
use crate::engine::python::acts_unasked;
use crate::engine::{Identity, Url};

fn index(identity: &Identity) -> Option<&Index> {
    if let TreeExtensions::Listed(index) = &identity.extensions { Some(index) } else { None }
}

/// Whether only a job that names one can need them.
pub fn are_on_request(identity: &Identity) -> bool {
    index(identity).is_some_and(|it| it.fault.is_none() && !it.files.is_empty() && !it.files.iter().any(acts_unasked))
}

/// For a function or a state that is natron's own.
pub fn may_start_python(function: &str, template: Option<&Value>) -> bool {
    let starts = ["beacons.watch", "cmd.call", "cmd.wait_call", "saltutil.sync_", "saltutil.list_extmods", "sys."];
    starts.iter().any(|start| function.starts_with(start)) || template.is_some_and(|engine| *engine == "py".into())
}

pub fn allowed(identity: &Identity, allowed: &Allowed) -> Index {
    let may_have =
        |file: &&Extension| allowed.require_file(&file.saltenv, file.origin.trim_start_matches("salt://")).is_ok();
    Index { files: index(identity).iter().flat_map(|it| &it.files).filter(may_have).cloned().collect(), fault: None }
}

/// All or none, since one may import or call any other.
pub fn allow_sources(identity: &Identity, allowed: &mut Allowed) {
    for file in index(identity).iter().flat_map(|index| &index.files) {
        allowed.add_file(&file.saltenv, file.origin.trim_start_matches("salt://"));
    }
}

/// Follows a module to those whose functions it calls. Of `salt://web/{}.conf`, the folder `web` is allowed.
pub fn allow_named_by(identity: &Identity, kind: Kind, function: &str, saltenv: &str, allowed: &mut Allowed) {
    let Some(index) = index(identity) else { return };
    let defining = |kind, function: &str| -> Vec<&Extension> {
        let module = function.split_once('.').filter(|(module, name)| !module.is_empty() && !name.contains('.'));
        module
            .into_iter()
            .flat_map(|(module, name)| index.modules(kind, module).filter(move |it| it.may_define(name)))
            .collect()
    };
    if index.modules(kind, function.split('.').next().unwrap_or(function)).next().is_some() {
        allow_sources(identity, allowed);
    }
    let (mut pending, mut seen) = (defining(kind, function), HashSet::new());
    while let Some(file) = pending.pop() {
        for reference in file.references.iter().filter(|_| !seen.contains(&file.origin)) {
            pending.extend([Kind::Modules, Kind::States].into_iter().flat_map(|kind| defining(kind, reference)));
            let fixed = reference
                .split_once(['{', '%'])
                .map_or(Some(reference.as_str()), |(start, _)| Some(start.rsplit_once('/')?.0));
            match fixed.map(|address| Url::parse(address, saltenv)) {
                Some(Ok(Url::Salt { saltenv, path })) if !path.is_empty() => allowed.add_folder(Some(&saltenv), &path),
                _ => {}
            }
        }
        seen.insert(&file.origin);
    }
}
