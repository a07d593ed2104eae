# category: engineering
loops:
  fix-red-pr:
    description: Add a commit that fixes the failing checks of a pull request labelled "autofix"
    on: pr.checks-failed
    if: label:autofix -is:fork
    prompt: |
      The checks of this pull request failed. Read their logs, reproduce the failure here if you can,
      and fix its cause with one small commit that keeps to what the author meant.

      Never get to green by deleting, skipping or loosening a test, by silencing a linter, or by
      editing the CI configuration. If the fix needs the author's judgement, change nothing and
      comment with the cause and the options. Do the same if your last commit here tried to fix this
      very failure.

      If the base branch fails the same way, or the cause is outside the project, do nothing.
    requirements:
      - No test or check was removed, skipped or weakened.
    budget: { run: 3, day: 12 }
    mcp: none
    outputs:
      commits: { per-day: 5 }
      comments: { per-day: 5 }
