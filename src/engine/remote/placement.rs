//! Which side runs a function. Whatever is listed here runs on the controller with a host's word for its grains, so
//! it must never touch the machine.

use crate::base::job::Argument;
use crate::base::pattern::glob_matches;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Placement {
    /// It needs the machine.
    Host,
    /// It needs no more than its arguments, the settings, the grains, the pillar and a `salt://` file that it is given.
    Either,
    /// It reads files that its arguments do not spell out. The host runs it only as part of a template.
    ReadsTree,
    /// It tells which files exist.
    ListsTree,
    /// It compiles states, and runs none.
    ShowsStates,
    /// The controller compiles its states, and the host runs them.
    RunsStates,
}

/// Each with its functions, by name or glob.
const PLACEMENTS: [(Placement, &str); 5] = [
    (
        Placement::Either,
        "config.* log.* match.* defaults.deepcopy defaults.merge defaults.update file.basename file.dirname file.join \
         file.normpath grains.equals grains.fetch grains.filter_by grains.get grains.has_value grains.item \
         grains.items grains.ls hashutil.base64_b64decode hashutil.base64_b64encode hashutil.base64_decodestring \
         hashutil.base64_encodestring hashutil.digest hashutil.hmac_compute hashutil.md5_digest \
         hashutil.sha256_digest hashutil.sha512_digest pillar.data pillar.fetch pillar.filter_by pillar.get \
         pillar.item pillar.items pillar.keys pillar.ls pillar.obfuscate pillar.raw slsutil.banner slsutil.boolstr \
         slsutil.deserialize slsutil.merge slsutil.merge_all slsutil.serialize slsutil.update \
         cp.get_file_str cp.hash_file cp.stat_file",
    ),
    (Placement::ReadsTree, "jinja.* defaults.get slsutil.renderer"),
    (
        Placement::ListsTree,
        "cp.envs cp.list_master cp.list_master_dirs cp.list_master_symlinks cp.list_states slsutil.dir_exists \
         slsutil.file_exists slsutil.findup slsutil.path_exists",
    ),
    (
        Placement::ShowsStates,
        "state.graph state.graph_highstate state.id_exists state.render state.show_highstate state.show_low_sls \
         state.show_lowstate state.show_sls state.show_state_usage state.show_states state.show_top state.sls_exists \
         sys.coverage",
    ),
    (
        Placement::RunsStates,
        "state.apply state.high state.highstate state.low state.single state.sls state.sls_id state.template_str \
         state.test state.top",
    ),
];

/// Their `path` may also be a file of the host, or a download.
const TAKE_ANY_SOURCE: [&str; 4] = ["cp.get_file_str", "cp.hash_file", "cp.stat_file", "slsutil.renderer"];

impl Placement {
    pub fn of(function: &str, arguments: &[Argument]) -> Self {
        let is_path = |given: &&Argument| given.name.as_deref().is_none_or(|name| name == "path");
        let path = arguments.iter().find(is_path).map(|given| &given.value).filter(|path| path.is_truthy());
        let is_served = path.is_none_or(|path| path.as_str().is_some_and(|path| path.starts_with("salt://")));
        if TAKE_ANY_SOURCE.contains(&function) && !is_served {
            return Self::Host;
        }
        Self::listed().find(|(_, name)| glob_matches(name, function)).map_or(Self::Host, |(placement, _)| placement)
    }

    pub fn listed() -> impl Iterator<Item = (Self, &'static str)> {
        PLACEMENTS.into_iter().flat_map(|(placement, names)| names.split(' ').map(move |name| (placement, name)))
    }

    /// Whether a host may have to ask the controller to run it.
    pub fn is_delegated(self) -> bool {
        !matches!(self, Self::Host | Self::Either)
    }

    /// Whether a replay takes its result from the trace.
    pub fn is_traced(self) -> bool {
        matches!(self, Self::Host | Self::ShowsStates | Self::RunsStates)
    }
}
