name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  ci:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          # The last is the default. Lambda's is for the deploy tests.
          python-version: |
            3.13
            3.11
      - uses: actions/setup-node@v4
        with:
          node-version: 22
      - run: bash .ci/run
