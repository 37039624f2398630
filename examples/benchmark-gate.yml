# A GitHub Actions workflow that fails a pull request which makes training slower or larger, and
# then names the commit. Copy it to .github/workflows/, and put your own training command in it.
# See docs/commits.md.
name: benchmark
on: pull_request
permissions:
  contents: read
concurrency: benchmark  # Two jobs on one device would slow each other.

jobs:
  compare:
    # A machine of your own with trainmark and your training environment. Do not let pull requests
    # from forks run on it unreviewed.
    runs-on: [self-hosted, gpu]
    env:
      TRAIN: train.py --config small.yaml
    steps:
      # This checks out the pull request merged into its base, which is the first parent.
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      - name: Measure both sides in turns
        id: compare
        run: >-
          trainmark compare --refs HEAD^1,HEAD --cmd "$TRAIN" --profile
          --strict --format md >> "$GITHUB_STEP_SUMMARY"
      - name: Find the commit
        if: failure() && steps.compare.outcome == 'failure'
        run: >-
          trainmark bisect --good "$(git merge-base HEAD^1 HEAD^2)" --bad HEAD^2
          --cmd "$TRAIN" --profile --budget 30m --format md >> "$GITHUB_STEP_SUMMARY"
