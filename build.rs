//! Builds the static payloads from this same package and leaves them, compressed, for `controller::payload`.

use std::error::Error;
use std::fmt::Write as _;
use std::io::Write as _;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use sha2::{Digest, Sha256};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const PROGRAMS: &[&str] = &["natron-thin", "natron-minion"];
/// Editing these folders leaves the payloads as they are.
const CONTROLLER_ONLY: &[&str] = &["bootstrap", "cli", "controller", "demo", "roster", "ssh"];

fn main() -> Result<()> {
    println!("cargo::rerun-if-changed=build.rs");
    if env::var_os("CARGO_FEATURE_CONTROLLER").is_none() {
        return Ok(());
    }
    let out = PathBuf::from(env::var("OUT_DIR")?);
    let mut table = String::from("&[\n");
    if !only_linting() {
        watch_sources()?;
        let release = env::var("PROFILE")? == "release";
        let folder = build_payloads(&out, release)?;
        for program in PROGRAMS {
            table += &pack(program, &folder, &out, release)?;
        }
    }
    Ok(fs::write(out.join("payloads.rs"), table + "]\n")?)
}

fn only_linting() -> bool {
    println!("cargo::rerun-if-env-changed=RUSTC_WORKSPACE_WRAPPER");
    env::var("RUSTC_WORKSPACE_WRAPPER").is_ok_and(|wrapper| wrapper.contains("clippy-driver"))
}

fn watch_sources() -> Result<()> {
    println!("cargo::rerun-if-changed=Cargo.toml\ncargo::rerun-if-changed=Cargo.lock");
    for entry in fs::read_dir("src")? {
        let entry = entry?;
        if !CONTROLLER_ONLY.iter().any(|folder| entry.file_name() == *folder) {
            println!("cargo::rerun-if-changed={}", entry.path().display());
        }
    }
    Ok(())
}

/// musl where its standard library is installed; else static glibc.
fn payload_target() -> Result<String> {
    let arch = env::var("CARGO_CFG_TARGET_ARCH")?;
    let musl = format!("{arch}-unknown-linux-musl");
    let asked = Command::new(env::var("RUSTC")?).args(["--print", "target-libdir", "--target", &musl]).output()?;
    if Path::new(String::from_utf8_lossy(&asked.stdout).trim()).is_dir() {
        return Ok(musl);
    }
    let own = env::var("TARGET")?;
    if own.contains("-linux-") {
        return Ok(own);
    }
    Err(format!("natron embeds programs for Linux hosts; run `rustup target add {musl}` and build again").into())
}

fn build_payloads(out: &Path, release: bool) -> Result<PathBuf> {
    let target = payload_target()?;
    let profile = if release { "payload" } else { "payload-dev" };
    // OUT_DIR moves with every change of features or dependencies, and differs between `build` and `test`.
    let lasting = out.ancestors().nth(2).filter(|_| !release);
    let folder = lasting.unwrap_or(out).join("natron-payloads");
    let mut cargo = Command::new(env::var("CARGO")?);
    cargo.args(["build", "--locked", "--bins", "--no-default-features", "--features", "payload"]);
    cargo.args(["--profile", profile, "--target", &target, "--target-dir"]).arg(&folder);
    for (name, _) in env::vars_os() {
        if name.to_str().is_some_and(|name| name.starts_with("CARGO_FEATURE_") || name.ends_with("_WRAPPER")) {
            cargo.env_remove(name);
        }
    }
    // The outer build's flags, such as target-cpu=native, must not reach other machines.
    cargo.env("CARGO_ENCODED_RUSTFLAGS", compiler_flags(&folder)?.join("\x1f"));
    // A shared build folder is locked by the cargo that runs this script.
    cargo.env("CARGO_BUILD_BUILD_DIR", &folder);
    if !cargo.status()?.success() {
        return Err(format!("could not build the static payloads for {target}; see the errors above").into());
    }
    Ok(folder.join(target).join(profile))
}

fn compiler_flags(folder: &Path) -> Result<[String; 3]> {
    // Nothing unwinds, yet the standard library's debug information makes the compiler write these tables.
    let script = folder.join("no-unwind-tables.ld");
    fs::create_dir_all(folder)?;
    fs::write(&script, "SECTIONS { /DISCARD/ : { *(.eh_frame .gcc_except_table*) } } INSERT AFTER .text;\n")?;
    Ok([
        "-Ctarget-feature=+crt-static".into(),
        // A fixed address spares each start its relocations.
        "-Crelocation-model=static".into(),
        format!("-Clink-arg=-T{}", script.display()),
    ])
}

/// Compresses one program and returns its row of the payload table.
fn pack(program: &str, folder: &Path, out: &Path, release: bool) -> Result<String> {
    let binary = fs::read(folder.join(program))?;
    let level = if release { flate2::Compression::best() } else { flate2::Compression::fast() };
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), level);
    encoder.write_all(&binary)?;
    let packed = out.join(format!("{program}.gz"));
    fs::write(&packed, encoder.finish()?)?;
    // Too slow to repeat with every edit.
    let xz = out.join(format!("{program}.xz"));
    fs::write(&xz, if release { with_xz(&binary)? } else { Vec::new() })?;

    let arch = env::var("CARGO_CFG_TARGET_ARCH")?;
    let (sha256, crc32) = (hex::encode(Sha256::digest(&binary)), crc32fast::hash(&binary));
    let mut row = format!("Payload {{ program: {program:?}, arch: {arch:?}, sha256: {sha256:?}, crc32: {crc32}, ");
    writeln!(row, "gzip: include_bytes!({packed:?}), xz: include_bytes!({xz:?}) }},")?;
    Ok(row)
}

/// With only the options that BusyBox's xz has too.
fn with_xz(binary: &[u8]) -> Result<Vec<u8>> {
    let mut options = lzma_rust2::XzOptions::with_preset(6);
    options.set_check_sum_type(lzma_rust2::CheckType::Crc32);
    if env::var("CARGO_CFG_TARGET_ARCH")? == "x86_64" {
        options.prepend_pre_filter(lzma_rust2::filter::FilterType::BcjX86, 0);
    }
    let mut encoder = lzma_rust2::XzWriter::new(Vec::new(), options)?;
    encoder.write_all(binary)?;
    Ok(encoder.finish()?)
}
