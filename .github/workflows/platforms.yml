name: Platforms

on:
  schedule:
    - cron: "41 5 * * 1"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  smoke:
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-latest, ubuntu-24.04-arm, macos-latest]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 45
    env:
      PIP_EXTRA_INDEX_URL: https://download.pytorch.org/whl/cpu
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11"
      - name: Install
        run: python -m pip install --no-cache-dir -c constraints.txt -e .
      - name: Run the smoke tier
        run: |
          e2e run --tier smoke -n auto --results smoke.jsonl \
            --backend refbackend --backend iree-llvm-cpu --backend iree-llvm-cpu-o3
      - name: Keep the results and the IR
        if: always()
        uses: actions/upload-artifact@v7
        with:
          name: smoke-${{ matrix.runner }}
          path: |
            smoke.jsonl
            artifacts/
          if-no-files-found: ignore
