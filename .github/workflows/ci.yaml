name: CI

on:
  push:
    branches: [main]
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
