# A tag such as v0.1.0 makes a draft release. Started by hand, it only builds and tries the files.
name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

env:
  RUSTUP_TOOLCHAIN: "1.95"

jobs:
  advisories:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - name: Install the tools
        run: |
          rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
          cargo install --locked cargo-audit@0.22.1
      - run: tools/check-advisories

  linux:
    runs-on: ubuntu-24.04
    env:
      NATRON: target/x86_64-unknown-linux-musl/release/natron
      # ring's C code needs no C library's headers under clang, and Rust brings musl itself.
      CC_aarch64_unknown_linux_musl: clang
      AR_aarch64_unknown_linux_musl: aarch64-linux-gnu-ar
      CARGO_TARGET_AARCH64_UNKNOWN_LINUX_MUSL_LINKER: aarch64-linux-gnu-gcc
    steps:
      - uses: actions/checkout@v4
      - name: Install the tools
        run: |
          sudo apt-get update
          sudo apt-get install -y --no-install-recommends clang gcc-aarch64-linux-gnu libc6-dev-arm64-cross \
            musl-tools python3-venv rpm
          rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal \
            --target x86_64-unknown-linux-musl --target aarch64-unknown-linux-musl
      - run: tools/release
      - name: Run the thin over SSH
        run: '"$NATRON" ssh -c examples --demo web1 state.apply'
      - name: Run the aarch64 thin and minion under qemu
        run: sudo tools/check-arm "$PWD/$NATRON"
      - name: Install each package
        run: |
          sudo apt-get install -y --no-install-recommends debian-archive-keyring
          sudo tools/check-install packages
      - uses: actions/upload-artifact@v4
        with:
          name: linux-x86_64
          path: dist/

  # SQLite needs musl's headers, which Ubuntu has only for the machine's own architecture.
  linux-arm:
    needs: linux
    runs-on: ubuntu-24.04-arm
    env:
      TARGET: aarch64-unknown-linux-musl
      NATRON_PAYLOADS: none
      CC_aarch64_unknown_linux_musl: musl-gcc
      # The helpers for these are not in a static musl link.
      CFLAGS_aarch64_unknown_linux_musl: -mno-outline-atomics
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          name: linux-x86_64
          path: linux
      - name: Build
        run: |
          sudo apt-get update
          sudo apt-get install -y --no-install-recommends musl-tools python3-venv rpm
          rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --target "$TARGET"
          cargo build --release --locked --target "$TARGET"
          cp "target/$TARGET/release/natron" linux/natron-payloads.tar.gz .
          tools/release natron
      - name: Run the bundle's thin over SSH
        run: |
          test "$(./natron ssh --demo --out=txt web1 grains.get cpuarch)" = "web1: aarch64"
          ./natron ssh -c examples --demo web1 state.apply
      - uses: actions/upload-artifact@v4
        with:
          name: linux-aarch64
          # The bundle and the list of licences come from the other job.
          path: |
            dist/*aarch64*
            dist/*arm64*

  mac:
    needs: linux
    runs-on: macos-15
    env:
      NATRON_PAYLOADS: none
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          name: linux-x86_64
          path: linux
      - name: Build
        run: |
          rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
          cargo build --release --locked
          mkdir dist
          cp target/release/natron linux/natron-payloads.tar.gz linux/THIRD-PARTY-LICENSES.txt .
          version=$(./natron --version | cut -d' ' -f2)
          tar -czf "dist/natron-$version-macos-aarch64.tar.gz" \
            LICENSE README.md THIRD-PARTY-LICENSES.txt natron natron-payloads.tar.gz
      - name: Log in over SSH, and check that the bundle fits
        run: |
          ./natron ssh --demo web1 -r uname
          source=$(tar -xzOf natron-payloads.tar.gz manifest.json | jq -r .source)
          ./natron --versions-report | grep -Fx "payload source: $source"
      - uses: actions/upload-artifact@v4
        with:
          name: mac
          path: dist/

  publish:
    if: github.ref_type == 'tag'
    needs: [advisories, linux-arm, mac]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - name: Make a draft release
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          sha256sum -- natron* THIRD-PARTY-LICENSES.txt >SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --draft --verify-tag --generate-notes -- *
