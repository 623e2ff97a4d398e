name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  tests:
    uses: ./.github/workflows/tests.yml

  build:
    needs: tests
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: pip install ".[build]"
      - run: .ci/dist dist
      - uses: actions/upload-artifact@v5
        with:
          name: dist
          path: dist
          if-no-files-found: error

  # Every wheel is cross-compiled, so each one is tried on its own platform.
  verify:
    needs: build
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm, macos-15, macos-15-intel, windows-2025, windows-11-arm]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 20
    steps:
      - uses: actions/download-artifact@v6
        with:
          name: dist
          path: dist
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - run: pip download --no-index --no-deps --find-links dist --dest wheel sdgemm
      - run: pip install wheel/*.whl && sdgemm verify --device cpu
        shell: bash

  verify-musl:
    needs: build
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 20
    steps:
      - uses: actions/download-artifact@v6
        with:
          name: dist
          path: dist
      - run: >-
          docker run --rm -v "$PWD/dist:/dist" python:3.13-alpine sh -c
          "apk add gcc musl-dev && pip install /dist/*musllinux*_$(uname -m).whl && sdgemm verify"
