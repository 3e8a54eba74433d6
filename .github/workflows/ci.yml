name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  # This job is all that an allocator's own repository needs: see docs/fuzzing.md.
  gate:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v5
      - run: rustup update stable && rustup default stable
      - run: cargo run --release --locked -- gate --github --junit gate.xml
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: gate
          path: |
            gate.xml
            findings/

  test:
    runs-on: ubuntu-latest
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v5
      - run: rustup update stable && rustup default stable
      - uses: actions/setup-go@v6
        with:
          go-version: "1.26"
          cache: false
      - run: .ci/run
