name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ci-${{ github.ref }}
  cancel-in-progress: true

jobs:
  check:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    # .ci/run installs Debian packages, so it runs as root in a Debian image.
    container:
      image: golang:1.26.8
      # The tests make network and mount namespaces, which needs --privileged.
      options: --privileged --init
    steps:
      - uses: actions/checkout@v5
        with:
          # The release guard builds the released commit from the history.
          fetch-depth: 0
          persist-credentials: false
      - name: Let root use the runner's checkout
        run: git config --system --add safe.directory "$GITHUB_WORKSPACE"
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - run: bash .ci/run
