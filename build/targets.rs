//! Chooses the targets that the payloads are built for. `tests/it/architectures.rs` includes this file too.

/// `none`, or architectures between commas. Unset, it means all that can be built here.
pub const CHOICE: &str = "NATRON_PAYLOADS";
/// As Rust's targets spell them.
const ARCHITECTURES: [&str; 3] = ["x86_64", "aarch64", "armv7"];
/// The better one first.
const C_LIBRARIES: [&str; 2] = ["musl", "gnu"];

/// What is installed on the machine that builds.
pub trait Installed {
    fn has_rust_std(&self, target: &str) -> bool;
    fn has_program(&self, name: &str) -> bool;
    /// What the user has named in `CC_<target>`.
    fn named_compiler(&self, target: &str) -> Option<String>;
}

/// The targets of the machine that builds, and of the natron that is being built.
pub struct Platforms<'a> {
    pub builder: &'a str,
    pub controller: &'a str,
}

#[derive(Debug, PartialEq)]
pub struct Target {
    pub triple: String,
    /// For ring's C code. `None` where the usual one does.
    pub compiler: Option<String>,
    /// Whether the machine's own linker cannot be used.
    pub is_foreign: bool,
    /// Otherwise a failure to build it is only a warning.
    pub is_required: bool,
}

pub fn arch_of(triple: &str) -> &str {
    triple.split('-').next().unwrap_or_default()
}

/// The controller's own architecture comes first.
pub fn choose(choice: Option<&str>, platforms: &Platforms, installed: &impl Installed) -> Result<Vec<Target>, String> {
    let own = Some(platforms.controller).filter(|triple| triple.contains("-linux-")).map(arch_of);
    let mut known: Vec<_> = own.into_iter().collect();
    known.extend(ARCHITECTURES.into_iter().filter(|arch| own != Some(arch)));
    let named: Vec<_> = choice.unwrap_or_default().split(',').map(str::trim).filter(|arch| !arch.is_empty()).collect();
    if named == ["none"] {
        return Ok(Vec::new());
    }
    if let Some(other) = named.iter().find(|arch| !known.contains(arch)) {
        return Err(format!("{CHOICE} names '{other}'; give `none`, or some of {}", known.join(",")));
    }
    let mut chosen = Vec::new();
    for arch in known.into_iter().filter(|arch| named.is_empty() || named.contains(arch)) {
        let is_required = !named.is_empty() || own == Some(arch);
        let abi = if arch == "armv7" { "eabihf" } else { "" };
        let mut triples = Vec::from(C_LIBRARIES.map(|library| format!("{arch}-unknown-linux-{library}{abi}")));
        triples.extend((own == Some(arch)).then(|| platforms.controller.to_owned()));
        match triples.into_iter().find_map(|triple| buildable(triple, platforms, installed)) {
            Some(target) => chosen.push(Target { is_required, ..target }),
            None if is_required => {
                return Err(format!(
                    "payloads for {arch} need a Rust target and a C compiler: for example `rustup target add \
                     {arch}-unknown-linux-gnu{abi}` and {}-linux-gnu{abi}-gcc; see docs/architectures.md",
                    gcc_arch(arch)
                ));
            }
            None => {}
        }
    }
    Ok(chosen)
}

fn gcc_arch(arch: &str) -> &str {
    if arch == "armv7" { "arm" } else { arch }
}

fn buildable(triple: String, platforms: &Platforms, installed: &impl Installed) -> Option<Target> {
    let (arch, library) = (arch_of(&triple), triple.rsplit('-').next()?);
    let is_foreign = !platforms.builder.contains("-linux-") || arch != arch_of(platforms.builder);
    let mut usual = vec![format!("{}-linux-{library}-gcc", gcc_arch(arch)), format!("{triple}-gcc")];
    usual.extend((library.starts_with("musl") && !is_foreign).then(|| "musl-gcc".to_owned()));
    let compiler = if triple == platforms.builder {
        None
    } else {
        let found =
            installed.named_compiler(&triple).or_else(|| usual.into_iter().find(|it| installed.has_program(it)));
        // The outer build compiles C for its own target, so it has been told how.
        if triple == platforms.controller { found } else { Some(found?) }
    };
    installed.has_rust_std(&triple).then_some(Target { triple, compiler, is_foreign, is_required: false })
}
