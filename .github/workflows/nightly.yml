name: Nightly

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

# One at a time, since each run adds to the history.
concurrency:
  group: nightly

# PyTorch's builds without CUDA, which are 4 GB smaller.
env:
  PIP_EXTRA_INDEX_URL: https://download.pytorch.org/whl/cpu

jobs:
  # Resolved once: a release in the middle of the night must not give the shards mixed toolchains.
  versions:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        line: [torch-release, torch-nightly]
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11"
      - name: Find the newest toolchain
        env:
          LINE: ${{ matrix.line }}
        run: |
          python -m pip install --no-cache-dir -e '.[models]'
          python -m pip install --no-cache-dir --upgrade -r dailies.txt
          : > newest.txt
          if [ "$LINE" = torch-nightly ]; then
            echo "--extra-index-url https://download.pytorch.org/whl/nightly/cpu" > newest.txt
            python -m pip install --no-cache-dir --upgrade --pre -r newest.txt torch torchvision
          fi
          python -m pip list --format freeze --exclude-editable >> newest.txt
      - uses: actions/upload-artifact@v7
        with:
          name: pins-${{ matrix.line }}
          path: newest.txt
          overwrite: true

  # A shortcut that no longer fits steps aside by itself, so the shards need not wait for this.
  internals:
    needs: versions
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        line: [torch-release, torch-nightly]
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11"
      - uses: actions/download-artifact@v8
        with:
          name: pins-${{ matrix.line }}
      - name: Check what we use of PyTorch's private functions
        run: |
          python -m pip install --no-cache-dir -c newest.txt -r dailies.txt -e '.[dev]'
          pytest tests/torch_internals

  # Another seed each night. What it finds is for people to read, and does not turn the run red.
  fuzz:
    needs: versions
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    timeout-minutes: 120
    strategy:
      fail-fast: false
      matrix:
        backend: [refbackend, iree-llvm-cpu, iree-llvm-cpu-o3]
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11"
      - uses: actions/download-artifact@v8
        with:
          name: pins-torch-release
      - name: Install that toolchain
        run: |
          python -m pip install --no-cache-dir -c newest.txt -r dailies.txt -e .
      - name: Fuzz
        env:
          BACKEND: ${{ matrix.backend }}
        # Status 1 means that it found something.
        run: |
          e2e fuzz --backend "$BACKEND" --seed "$(date -u +%Y%m%d)" --minutes 30 -n auto -o hunt || [ $? -eq 1 ]
          sed 's/^/    /' hunt/summary.txt >> "$GITHUB_STEP_SUMMARY"
      - name: Keep the findings
        if: always()
        uses: actions/upload-artifact@v7
        with:
          name: fuzz-${{ matrix.backend }}
          path: hunt/
          overwrite: true

  shard:
    needs: versions
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    timeout-minutes: 240
    strategy:
      fail-fast: false
      matrix:
        line: [torch-release, torch-nightly]
        shard: [1, 2, 3, 4, 5, 6]
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11"
      - uses: actions/download-artifact@v8
        with:
          name: pins-${{ matrix.line }}
      # The Hub turns away runners that ask too often. Its client then uses what it has here.
      - uses: actions/cache@v5
        with:
          path: ~/.cache/huggingface/hub
          # An entry is never written twice, so each night makes one from the latest.
          key: checkpoints-${{ matrix.shard }}-${{ github.run_id }}
          restore-keys: checkpoints-${{ matrix.shard }}-
      - name: Install that toolchain
        run: |
          python -m pip install --no-cache-dir -c newest.txt -r dailies.txt -e '.[models]'
      - name: Run this shard of the full tier
        # Less than the job's limit, so that a run cut short is still handed on.
        timeout-minutes: 210
        env:
          INDEX: ${{ matrix.shard }}
          TOTAL: 6
          LINE: ${{ matrix.line }}
          HF_TOKEN: ${{ secrets.HF_TOKEN }}
        # Status 1 means that cases failed, which the last job judges.
        run: |
          e2e run --tier full --checkpoints -n auto --no-cache --shard "$INDEX/$TOTAL" \
            --backend refbackend --backend iree-llvm-cpu --backend iree-llvm-cpu-o3 \
            --results "shards/$LINE/$INDEX.jsonl" || [ $? -eq 1 ]
      - name: Hand on the results
        if: always()
        uses: actions/upload-artifact@v7
        with:
          name: shard-${{ matrix.line }}-${{ matrix.shard }}
          path: shards/
          overwrite: true

  publish:
    needs: shard
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    timeout-minutes: 45
    permissions:
      contents: write
      id-token: write
      pages: write
    environment:
      name: github-pages
      url: ${{ steps.deploy.outputs.page_url }}
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11"
      # This job can push, so it takes the pinned toolchain and not last night's releases.
      - name: Install
        run: python -m pip install --no-cache-dir -c constraints.txt -e .
      - uses: actions/download-artifact@v8
        with:
          pattern: shard-*
          path: shards
          merge-multiple: true
      - name: Fetch the histories
        # Any failure but a missing branch stops here: an empty history would hide regressions.
        run: |
          for name in nightly-results torch-nightly-results; do
            branch=$(git ls-remote origin "refs/heads/$name")
            if [ -n "$branch" ]; then
              git fetch --depth 1 origin "$name"
              git worktree add --detach "$name" FETCH_HEAD
            else
              git worktree add --detach "$name"
              git -C "$name" switch --orphan "$name"
            fi
          done
      - name: Merge, add to the histories, build the site and judge
        id: judge
        run: |
          status=0
          judge() {
            printf '\n# %s\n\n' "$1"
            python -m e2e.dashboard.nightly "shards/$1" "${@:2}" --name "$GITHUB_RUN_ID" \
              --daily torch-mlir --daily iree-base-compiler --daily iree-base-runtime || status=$?
          }
          {
            judge torch-release nightly-results site
            judge torch-nightly torch-nightly-results site/torch-nightly --daily torch
          } >> "$GITHUB_STEP_SUMMARY"
          echo "status=$status" >> "$GITHUB_OUTPUT"
      - name: Save the histories
        run: |
          for name in nightly-results torch-nightly-results; do
            git -C "$name" add .
            if ! git -C "$name" diff --cached --quiet; then
              git -C "$name" -c user.name="github-actions[bot]" \
                -c user.email="41898282+github-actions[bot]@users.noreply.github.com" \
                commit -m "Add nightly run $GITHUB_RUN_ID"
              git -C "$name" push origin "HEAD:refs/heads/$name"
            fi
          done
      - name: Pack the site
        id: pack
        if: ${{ !cancelled() && hashFiles('site/index.html') != '' }}
        uses: actions/upload-pages-artifact@v5
        with:
          name: site-${{ github.run_attempt }}
          path: site
      - name: Publish the site
        id: deploy
        if: ${{ !cancelled() && steps.pack.outcome == 'success' }}
        uses: actions/deploy-pages@v5
        with:
          artifact_name: site-${{ github.run_attempt }}
      - name: Go red on a regression, or without a verdict
        env:
          STATUS: ${{ steps.judge.outputs.status }}
        run: test "$STATUS" = 0
