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
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v4
        with:
          # HEAD is the pull request merged into its target, which is the first parent.
          fetch-depth: 2
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - name: Install the new pins
        run: python -m pip install --no-cache-dir -c constraints.txt -e .
      - name: Compare them with the old pins
        run: |
          pins=$(git show HEAD^1:constraints.txt)
          e2e gate --base "$pins" --candidate current --accept-expected --report gate.md -n auto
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
        uses: actions/upload-artifact@v4
        with:
          name: gate
          path: |
            gate.md
            artifacts/gate/
          if-no-files-found: ignore
