name: macOS

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  sandbox:
    runs-on: macos-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: make .venv/dev-installed
      - name: Probe Seatbelt
        run: .venv/bin/twinrun doctor -vv
      - name: Test the sandbox, the search and validation
        run: >-
          .venv/bin/pytest -n auto -q
          tests/system tests/runtime/sandbox tests/checks/behavior tests/checks/validation
