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
  linux:
    runs-on: ubuntu-24.04
    env:
      TARGET: x86_64-unknown-linux-musl
      NATRON_PAYLOADS: x86_64,aarch64
      # ring's C code needs no C library's headers under clang, and Rust brings musl itself.
      CC_aarch64_unknown_linux_musl: clang
      AR_aarch64_unknown_linux_musl: aarch64-linux-gnu-ar
      CARGO_TARGET_AARCH64_UNKNOWN_LINUX_MUSL_LINKER: aarch64-linux-gnu-gcc
    steps:
      - uses: actions/checkout@v4
      - name: Install the tools
        run: |
          sudo apt-get update
          sudo apt-get install -y --no-install-recommends clang gcc-aarch64-linux-gnu musl-tools
          rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal \
            --target x86_64-unknown-linux-musl --target aarch64-unknown-linux-musl
      - name: Build
        run: |
          cargo build --release --locked --target "$TARGET"
          mkdir dist
          tar -czf "dist/natron-$TARGET.tar.gz" LICENSE README.md -C "target/$TARGET/release" natron
          "target/$TARGET/release/natron" bundle dist/natron-payloads.tar.gz
      - name: Run the thin over SSH
        run: target/"$TARGET"/release/natron ssh -c examples --demo web1 state.apply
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
          sudo apt-get install -y --no-install-recommends musl-tools
          rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --target "$TARGET"
          cargo build --release --locked --target "$TARGET"
          mkdir dist
          cp "target/$TARGET/release/natron" linux/natron-payloads.tar.gz .
          tar -czf "dist/natron-$TARGET.tar.gz" LICENSE README.md natron natron-payloads.tar.gz
      - name: Run the bundle's thin over SSH
        run: |
          test "$(./natron ssh --demo --out=txt web1 grains.get cpuarch)" = "web1: aarch64"
          ./natron ssh -c examples --demo web1 state.apply
      - uses: actions/upload-artifact@v4
        with:
          name: linux-aarch64
          path: dist/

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
          cp target/release/natron linux/natron-payloads.tar.gz .
          tar -czf dist/natron-aarch64-apple-darwin.tar.gz LICENSE README.md natron natron-payloads.tar.gz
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
    needs: [linux-arm, mac]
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
          sha256sum -- *.tar.gz >SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --draft --verify-tag --generate-notes -- *.tar.gz SHA256SUMS
