name: Gate

# With no filter on paths: a required check that never starts keeps a pull request waiting.
on: pull_request

permissions:
  contents: read

concurrency:
  group: gate-${{ github.ref }}
  cancel-in-progress: true

# PyTorch's builds without CUDA, which are 4 GB smaller.
env:
  PIP_EXTRA_INDEX_URL: https://download.pytorch.org/whl/cpu

jobs:
  pins:
    runs-on: ubuntu-latest
    timeout-minutes: 5
    outputs:
      changed: ${{ steps.compare.outputs.changed }}
    steps:
      - uses: actions/checkout@v7
        with:
          # HEAD is the pull request merged into its target, which is the first parent.
          fetch-depth: 2
          persist-credentials: false
      - name: See whether the pins changed
        id: compare
        run: |
          changed=$(git diff --name-only HEAD^1 -- constraints.txt)
          echo "changed=${changed:-nothing}" >> "$GITHUB_OUTPUT"

  shard:
    needs: pins
    if: needs.pins.outputs.changed != 'nothing'
    runs-on: ubuntu-latest
    timeout-minutes: 180
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3, 4]
    steps:
      - uses: actions/checkout@v7
        with:
          fetch-depth: 2
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11"
      - name: Install the new pins
        run: python -m pip install --no-cache-dir -c constraints.txt -e '.[dev,models,onnx]'
      - name: Compare them with the old pins
        env:
          SHARD: ${{ matrix.shard }}/${{ strategy.job-total }}
        run: |
          pins=$(git show HEAD^1:constraints.txt)
          e2e gate --base "$pins" --candidate current --accept-expected --report gate.md \
            --shard "$SHARD" -n auto
      # A shortcut that no longer fits steps aside by itself, so the verdict stands without this.
      - name: Check what we use of PyTorch's private functions
        if: ${{ !cancelled() && matrix.shard == 1 }}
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
          name: gate-${{ matrix.shard }}
          overwrite: true
          path: |
            gate.md
            artifacts/gate/
          if-no-files-found: ignore

  # The one check to require. It must run whatever became of the shards: a skipped job counts as passed.
  gate:
    needs: [pins, shard]
    if: always()
    runs-on: ubuntu-latest
    timeout-minutes: 5
    steps:
      - name: Go red unless the pins are as they were, or every shard is safe
        env:
          CHANGED: ${{ needs.pins.outputs.changed }}
          RESULT: ${{ needs.shard.result }}
        run: test "$CHANGED" = nothing || test "$RESULT" = success
