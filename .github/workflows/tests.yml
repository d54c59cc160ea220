name: Tests

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  linux:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    # The test bed is made of Debian's packages.
    container:
      image: python:3.11-bookworm
      options: --init
    steps:
      - uses: actions/checkout@v6
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - run: bash .ci/run

  windows:
    name: ${{ matrix.python }} Python on ${{ matrix.runner }}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 120
    strategy:
      fail-fast: false
      matrix:
        include:
          - { runner: windows-2025, python: x64, tests: true }
          - { runner: windows-11-arm, python: arm64, tests: true }
          - { runner: windows-11-arm, python: x64, tests: false }
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
          architecture: ${{ matrix.python }}
      - uses: NuGet/setup-nuget@v2

      - name: Install as a user would
        id: install
        run: python -m pip install .
      - run: pydxml doctor

      # From here on a step runs even if one before it failed, so that one run tells everything.
      - name: Get Direct3D 12's debug layer
        if: ${{ !cancelled() }}
        shell: powershell
        run: |
          if (-not (Test-Path "$env:SystemRoot\System32\d3d12SDKLayers.dll")) {
            Add-WindowsCapability -Online -Name Tools.Graphics.DirectX~~~~0.0.1.0
          }
      - name: Get DirectML with its debug layer
        if: ${{ !cancelled() }}
        run: |
          nuget install Microsoft.AI.DirectML -Version 1.15.4 -ExcludeVersion -OutputDirectory $env:RUNNER_TEMP
          "PYDXML_DIRECTML=$env:RUNNER_TEMP\Microsoft.AI.DirectML\bin\${{ matrix.python }}-win\DirectML.dll" >> $env:GITHUB_ENV
      - name: Get ONNX Runtime, whose DirectML wheel is only for x64
        if: ${{ !cancelled() && matrix.python == 'arm64' }}
        run: |
          $package = "Microsoft.ML.OnnxRuntime.DirectML"
          nuget install $package -Version 1.24.4 -DependencyVersion Ignore -ExcludeVersion -OutputDirectory $env:RUNNER_TEMP
          "PYDXML_ONNXRUNTIME=$env:RUNNER_TEMP\$package\runtimes\win-arm64\native\onnxruntime.dll" >> $env:GITHUB_ENV

      - if: ${{ !cancelled() && steps.install.outcome == 'success' }}
        run: pydxml selftest --adapter software --json selftest.json
      - if: ${{ !cancelled() && matrix.tests }}
        run: python -m tools.test --adapter software --debug-layers
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v6
        with:
          name: selftest-${{ matrix.python }}-on-${{ matrix.runner }}
          path: selftest.json
