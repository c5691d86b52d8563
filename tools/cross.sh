# shellcheck shell=bash
# Installs what it takes to build payloads for another architecture. Sourced, not run.

# shellcheck source=tools/lib.sh
source "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")/lib.sh"

# The last one for which conda-forge has the standard libraries of both x86_64 and aarch64.
PAYLOAD_RUST_VERSION=1.94.0

has_target() { [[ -d $(rustc --print target-libdir --target "$1") ]]; }

add_conda_package() { # PREFIX NAME
  micromamba install --quiet --yes --prefix "$1" --channel conda-forge "$2=$PAYLOAD_RUST_VERSION"
}

# For a target that conda-forge lacks.
build_standard_library() { # PREFIX TARGET
  local crate
  add_conda_package "$1" rust-src
  crate=$(mktemp -d)
  "$1/bin/cargo" init --quiet --lib --vcs none --name empty "$crate"
  # The payload's link-time optimisation needs the bitcode.
  RUSTFLAGS=-Cembed-bitcode=yes RUSTC_BOOTSTRAP=1 RUSTC=$1/bin/rustc "$1/bin/cargo" build --release -Zbuild-std \
    --target "$2" --manifest-path "$crate/Cargo.toml" --target-dir "$crate/target"
  rm "$crate/target/$2/release/deps"/libempty-*
  install -D -m 644 -t "$1/lib/rustlib/$2/lib" "$crate/target/$2/release/deps"/lib*
  rm -rf "$crate"
}

add_target() { # PREFIX TARGET
  [[ ! -d $1/lib/rustlib/$2 ]] || return 0
  if [[ $2 == armv7-* ]]; then build_standard_library "$@"; else add_conda_package "$1" "rust-std-$2"; fi
} >&2

# May set NATRON_PAYLOAD_RUST.
prepare_cross_build() { # ARCH
  local target=$1-unknown-linux-gnu gcc=$1-linux-gnu musl_compiler=CC_$1_unknown_linux_musl debian_arch bin
  case $1 in
    x86_64) debian_arch=amd64 ;;
    aarch64) debian_arch=arm64 ;;
    armv7) debian_arch=armhf target+=eabihf gcc=arm-linux-gnueabihf ;;
  esac
  install_packages {"gcc-${gcc/_/-}","libc6-dev-$debian_arch-cross"}:"$gcc-gcc"
  if [[ -n ${NATRON_PAYLOAD_RUST:-} ]] || has_target "$target"; then return; fi
  if [[ -n ${!musl_compiler:-} ]] && has_target "$1-unknown-linux-musl"; then return; fi
  command -v micromamba >/dev/null || die "Rust cannot build for $1; run: rustup target add $target"
  bin=$(conda_package "rust=$PAYLOAD_RUST_VERSION")
  export NATRON_PAYLOAD_RUST=${bin%/bin}
  locked "$NATRON_PAYLOAD_RUST.lock" add_target "$NATRON_PAYLOAD_RUST" "$target"
}
