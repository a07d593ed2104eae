# category: planning
loops:
  split-issue:
    description: Split an issue labelled "split" into pieces that can be merged one by one
    on: issue.matches
    if: label:split is:open
    prompt: |
      Split this issue into two to six smaller ones. Read the code first, so that the cuts follow
      its real seams. Each piece should fit in one pull request and leave the project working.

      Search for issues that cover a piece already, and use those. For each of the others, open an
      issue that says what to do, where, how to tell that it is done, which piece must come first,
      and which issue it is part of. Then comment here with the pieces in order.

      If the issue is small enough as it is, say so in one sentence. If it has been split before,
      do nothing.
    budget: { run: 2, day: 6 }
    timeout: 20m
    mcp: none
    outputs:
      issues: { per-run: 6, per-day: 12 }
      comments: { per-day: 5 }
