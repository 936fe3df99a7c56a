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
          # The last version listed is the default. The deploy tests need 3.13, which Lambda runs.
          python-version: |
            3.13
            3.11
      - uses: actions/setup-node@v4
        with:
          node-version: 22
      - run: bash .ci/run
