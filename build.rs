//! Builds the static payloads from this same package and leaves them, compressed, for `controller::payload`.
//! Also lists the files of the Python shim.

#[path = "build/targets.rs"]
mod targets;
#[path = "build/toolchains.rs"]
mod toolchains;

use std::error::Error;
use std::fmt::Write as _;
use std::io::Write as _;
use std::path::{Path, PathBuf};
use std::{env, fs, panic, thread};

use sha2::{Digest, Sha256};
use targets::{Platforms, Target};
use toolchains::Toolchains;

type Result<T> = std::result::Result<T, Box<dyn Error + Send + Sync>>;

const PROGRAMS: [&str; 2] = ["natron-thin", "natron-small-thin"];
const SHIM: &str = "src/engine/extensions/shim";
/// Editing these folders leaves the payloads as they are.
const CONTROLLER_ONLY: &[&str] = &["cli", "controller", "master", "proxy", "roster", "ssh", "syndic"];
/// A fixed address spares each start its relocations.
const COMPILER_FLAGS: [&str; 2] = ["-Ctarget-feature=+crt-static", "-Crelocation-model=static"];

fn main() -> Result<()> {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rerun-if-changed={SHIM}");
    let out = PathBuf::from(env::var("OUT_DIR")?);
    fs::write(out.join("shim.rs"), format!("&[\n{}]\n", shim_rows(SHIM.as_ref())?))?;
    if env::var_os("CARGO_FEATURE_CONTROLLER").is_none() {
        return Ok(());
    }
    let runs_no_host = only_linting() || env::var_os("CARGO_CFG_FUZZING").is_some();
    let (source, rows) = if runs_no_host { Default::default() } else { (digest_sources()?, payload_rows(&out)?) };
    println!("cargo::rustc-env=NATRON_PAYLOAD_SOURCE={source}");
    Ok(fs::write(out.join("payloads.rs"), format!("Vec::from([\n{rows}])\n"))?)
}

fn shim_rows(path: &Path) -> Result<String> {
    if path.is_dir() {
        return sources_in(path)?.iter().map(|below| shim_rows(below)).collect();
    }
    let row = format!("({:?}, include_str!({:?})),\n", path.strip_prefix(SHIM)?, path.canonicalize()?);
    Ok(if path.extension().is_some_and(|it| it == "py") { row } else { String::new() })
}

fn payload_rows(out: &Path) -> Result<String> {
    let (release, toolchains) = (env::var("PROFILE")? == "release", Toolchains::find()?);
    let platforms = Platforms { builder: &env::var("HOST")?, controller: &env::var("TARGET")? };
    let choice = toolchains::watched(targets::CHOICE);
    let targets = targets::choose(choice.as_deref(), &platforms, &toolchains)?;
    let build = |target: &Target| {
        let folder = build_payloads(target, &toolchains, out, release)?;
        let packed = PROGRAMS.map(|program| pack(program, targets::arch_of(&target.triple), &folder, out, release));
        Ok(format!("[{}],\n", packed.into_iter().collect::<Result<String>>()?))
    };
    // Each spends most of its time on one core.
    let outcomes: Vec<Result<String>> = thread::scope(|scope| {
        let builds: Vec<_> = targets.iter().map(|target| scope.spawn(move || build(target))).collect();
        builds.into_iter().map(|build| build.join().unwrap_or_else(|panic| panic::resume_unwind(panic))).collect()
    });
    let mut rows = String::new();
    for (target, outcome) in targets.iter().zip(outcomes) {
        match outcome {
            Ok(row) => rows += &row,
            Err(error) if target.is_required => return Err(error),
            Err(error) => println!("cargo::warning={error}, so they are left out; `cargo build -vv` shows why"),
        }
    }
    if rows.is_empty() && choice.is_none() {
        println!("cargo::warning=no Linux target can be built here, so natron needs a bundle: docs/architectures.md");
    }
    Ok(rows)
}

fn only_linting() -> bool {
    println!("cargo::rerun-if-env-changed=RUSTC_WORKSPACE_WRAPPER");
    env::var("RUSTC_WORKSPACE_WRAPPER").is_ok_and(|wrapper| wrapper.contains("clippy-driver"))
}

/// Ties a bundle to the controllers that speak its protocol. The manifest and the lock file are left out, since
/// `cargo package` rewrites them.
fn digest_sources() -> Result<String> {
    println!("cargo::rerun-if-changed=Cargo.toml\ncargo::rerun-if-changed=Cargo.lock");
    let mut hasher = Sha256::new_with_prefix(env::var("CARGO_PKG_VERSION")?);
    for path in sources_in("src".as_ref())? {
        if !CONTROLLER_ONLY.iter().any(|folder| path.ends_with(folder)) {
            println!("cargo::rerun-if-changed={}", path.display());
            digest_tree(&path, &mut hasher)?;
        }
    }
    Ok(hex::encode(hasher.finalize()))
}

fn digest_tree(path: &Path, hasher: &mut Sha256) -> Result<()> {
    if path.is_dir() {
        return sources_in(path)?.iter().try_for_each(|below| digest_tree(below, hasher));
    }
    let content = fs::read(path)?;
    hasher.update(format!("\0{}\0{}\0", path.display(), content.len()));
    hasher.update(content);
    Ok(())
}

/// Sorted, without what editors and file managers leave.
fn sources_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let is_source = |name: &str| !name.starts_with(['.', '#']) && !name.ends_with('~') && name != "__pycache__";
    let mut paths = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        paths.extend(is_source(&entry.file_name().to_string_lossy()).then(|| entry.path()));
    }
    paths.sort();
    Ok(paths)
}

fn build_payloads(target: &Target, toolchains: &Toolchains, out: &Path, release: bool) -> Result<PathBuf> {
    let profile = if release { "payload" } else { "payload-dev" };
    // OUT_DIR moves with every change of features or dependencies, and differs between `build` and `test`.
    let lasting = out.ancestors().nth(2).filter(|_| !release);
    let folder = lasting.unwrap_or(out).join("natron-payloads").join(targets::arch_of(&target.triple));
    let mut cargo = toolchains.cargo_for(target);
    cargo.args(["build", "--locked", "--bins", "--no-default-features", "--features", "payload"]);
    cargo.args(["--profile", profile, "--target", &target.triple, "--target-dir"]).arg(&folder);
    for (name, _) in env::vars_os() {
        if name.to_str().is_some_and(|name| name.starts_with("CARGO_FEATURE_") || name.ends_with("_WRAPPER")) {
            cargo.env_remove(name);
        }
    }
    // The outer build's flags, such as target-cpu=native, must not reach other machines.
    cargo.env("CARGO_ENCODED_RUSTFLAGS", COMPILER_FLAGS.join("\x1f"));
    // A shared build folder is locked by the cargo that runs this script.
    cargo.env("CARGO_BUILD_BUILD_DIR", &folder);
    if !cargo.status()?.success() {
        return Err(format!("could not build the static payloads for {}", target.triple).into());
    }
    Ok(folder.join(&target.triple).join(profile))
}

/// Compresses one program and returns its entry in the payload table.
fn pack(program: &str, arch: &str, folder: &Path, out: &Path, release: bool) -> Result<String> {
    let binary = fs::read(folder.join(program))?;
    let level = if release { flate2::Compression::best() } else { flate2::Compression::fast() };
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), level);
    encoder.write_all(&binary)?;
    let packed = out.join(format!("{program}-{arch}.gz"));
    fs::write(&packed, encoder.finish()?)?;
    // Too slow to repeat with every edit.
    let xz = out.join(format!("{program}-{arch}.xz"));
    fs::write(&xz, if release { with_xz(&binary, arch)? } else { Vec::new() })?;

    let (sha256, crc32) = (hex::encode(Sha256::digest(&binary)), crc32fast::hash(&binary));
    let mut row = format!("Payload {{ arch: {arch:?}.into(), crc32: {crc32}, ");
    write!(row, "sha256: {sha256:?}.into(), gzip: Bytes::from_static(include_bytes!({packed:?})), ")?;
    writeln!(row, "xz: Bytes::from_static(include_bytes!({xz:?})), unpacked: OnceLock::new() }},")?;
    Ok(row)
}

/// With only the options that BusyBox's xz has too. The filter for ARM64 is too new for most hosts.
fn with_xz(binary: &[u8], arch: &str) -> Result<Vec<u8>> {
    let mut options = lzma_rust2::XzOptions::with_preset(6);
    options.set_check_sum_type(lzma_rust2::CheckType::Crc32);
    if arch == "x86_64" {
        options.prepend_pre_filter(lzma_rust2::filter::FilterType::BcjX86, 0);
    }
    let mut encoder = lzma_rust2::XzWriter::new(Vec::new(), options)?;
    encoder.write_all(binary)?;
    Ok(encoder.finish()?)
}
