# Builds a binary for each system when a version is tagged, tries it on an example, and drafts a release.
name: release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  build:
    strategy:
      matrix:
        include:
          - { os: ubuntu-22.04, name: linux-x86_64 }
          - { os: macos-latest, name: macos-arm64 }
          - { os: windows-latest, name: windows-x86_64, suffix: .exe }
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install 1.95 --profile minimal
      - run: cargo +1.95 build --release --locked -p bydawn
      - run: |
          target/release/bydawn init --example sap demo
          target/release/bydawn run demo/job.toml
      - run: |
          cp target/release/bydawn${{ matrix.suffix }} .
          tar czf bydawn-${{ matrix.name }}.tar.gz bydawn${{ matrix.suffix }} README.md LICENSE-MIT LICENSE-APACHE docs
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.name }}
          path: bydawn-*.tar.gz

  release:
    needs: build
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - run: sha256sum bydawn-*.tar.gz > SHA256SUMS
      - run: gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --draft bydawn-*.tar.gz SHA256SUMS
        env:
          GH_TOKEN: ${{ github.token }}
