name: CI

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  ci:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    container:
      image: rust:1.95-bookworm
      # `make e2e` starts a kubelet in namespaces of its own, which takes root and every capability.
      options: --privileged --init
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: apt-get update && apt-get install --yes --no-install-recommends python3-venv
      - uses: actions/cache@v4
        with:
          path: |
            /usr/local/cargo/registry
            .tools
            target
          key: ci-${{ hashFiles('Cargo.lock', 'Cargo.toml', 'scripts/install_tools.py', '.github/workflows/ci.yaml') }}
      - run: .ci/run
      - if: failure()
        uses: actions/upload-artifact@v4
        with:
          name: e2e-logs
          path: target/e2e
          if-no-files-found: ignore

  release:
    if: github.ref_type == 'tag'
    needs: ci
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    container:
      image: rust:1.95-bookworm
      # The check hides the checkout in a mount namespace.
      options: --privileged --init
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: apt-get update && apt-get install --yes --no-install-recommends python3-venv
      - name: The tag is the version
        run: grep --fixed-strings --line-regexp "version = \"${GITHUB_REF_NAME#v}\"" Cargo.toml
      # The runner's user owns the checkout, and git refuses to clone another's.
      - run: git config --global --add safe.directory '*'
      - run: make check-dist CARGO_INSTALL_FLAGS=--debug
      - uses: actions/upload-artifact@v4
        with:
          name: windlass-${{ github.ref_name }}
          path: target/dist
          if-no-files-found: error
