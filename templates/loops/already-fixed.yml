# category: triage
loops:
  already-fixed:
    description: Find old bug reports that the code has since fixed
    schedule: every Wednesday at 10am
    prompt: |
      Take up to ten of the oldest open bug reports that your notes do not list as checked in the
      last half year. For each, read the code as it is today and its history, to see whether the
      fault can still happen.

      Where you can name the commit that fixed it, comment with that commit and one sentence on why
      it settles the report, and leave the closing to a maintainer. Age alone is no evidence: where
      you cannot show a fix, do nothing.

      Remember the numbers that you checked, with the date.
    budget: { run: 3, month: 15 }
    mcp: none
    outputs: { comments: { per-run: 3, per-day: 3 } }
