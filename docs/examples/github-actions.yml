# Four shards, then one merged verdict. Copy it to .github/workflows/argus.yml.
# It expects agent.yaml and baseline/run.json in your repository, and the repository
# variable ARGUS_SOURCE: a wheel's path or a git URL that pip can install Argus from.
name: Argus
on:
  pull_request:
  # Your default branch. Its uploads fill the Security tab, and pull requests are compared with them.
  push:
    branches: [main]

permissions:
  contents: read

env:
  ARGUS_SOURCE: ${{ vars.ARGUS_SOURCE }}

jobs:
  probe:
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3, 4]
    env:
      AGENT_API_KEY: ${{ secrets.AGENT_API_KEY }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.13"
      - run: pip install "$ARGUS_SOURCE"
      # exec lets a cancellation reach Argus. The merge decides the result.
      - run: >-
          exec argus-probe run --target agent.yaml --trials 10 --baseline baseline
          --shard ${{ matrix.shard }}/4 --out shard
        continue-on-error: true
      - if: always()
        run: argus-probe cleanup shard
      - if: always()
        uses: actions/upload-artifact@v4
        with:
          name: shard-${{ matrix.shard }}
          path: shard/journal.jsonl

  gate:
    needs: probe
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    permissions:
      actions: read # The upload needs it in a private repository.
      contents: read
      security-events: write
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.13"
      - run: pip install "$ARGUS_SOURCE"
      - uses: actions/download-artifact@v4
        with:
          pattern: shard-*
          path: shards
      - run: argus-probe merge shards/* --out merged
      - if: ${{ hashFiles('merged/summary.md') != '' && !cancelled() }}
        run: cat merged/summary.md >> "$GITHUB_STEP_SUMMARY"
      # GitHub closes every alert that an upload lacks, so an incomplete run must not be uploaded.
      - id: result
        if: ${{ hashFiles('merged/run.json') != '' && !cancelled() }}
        run: echo "status=$(jq -r .status merged/run.json)" >> "$GITHUB_OUTPUT"
      - if: ${{ steps.result.outputs.status == 'complete' && !cancelled() }}
        uses: github/codeql-action/upload-sarif@v4
        with:
          sarif_file: merged/report.sarif
