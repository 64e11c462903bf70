name: Gate

on:
  pull_request:
    paths:
      - constraints.txt

permissions:
  contents: read

concurrency:
  group: gate-${{ github.ref }}
  cancel-in-progress: true

jobs:
  gate:
    runs-on: ubuntu-latest
    timeout-minutes: 300
    steps:
      - uses: actions/checkout@v7
        with:
          # HEAD is the pull request merged into its target, which is the first parent.
          fetch-depth: 2
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11"
      - name: Install the new pins
        run: python -m pip install --no-cache-dir -c constraints.txt -e '.[dev,models,onnx]'
      - name: Compare them with the old pins
        run: |
          pins=$(git show HEAD^1:constraints.txt)
          e2e gate --base "$pins" --candidate current --accept-expected --report gate.md -n auto
      # A shortcut that no longer fits steps aside by itself, so the verdict stands without this.
      - name: Check what we use of PyTorch's private functions
        if: ${{ !cancelled() }}
        run: pytest tests/torch_internals
      - name: Put the report in the job summary
        if: always()
        run: |
          if [ -f gate.md ]; then
            cat gate.md
          else
            echo "## NO VERDICT: the gate did not start; see the log"
          fi >> "$GITHUB_STEP_SUMMARY"
      - name: Keep the results and the IR
        if: always()
        uses: actions/upload-artifact@v7
        with:
          name: gate
          path: |
            gate.md
            artifacts/gate/
          if-no-files-found: ignore
