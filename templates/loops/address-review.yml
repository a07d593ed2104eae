# category: engineering
loops:
  address-review:
    description: Make the changes that a reviewer asked for, on a pull request labelled "autofix"
    on: pr.changes-requested
    if: label:autofix -is:fork
    prompt: |
      A reviewer asked for changes. Read the latest review and its comments, and make each change
      that is clearly asked for, in one commit. Touch nothing else.

      Leave questions, disagreements and matters of design to the author. Write one short comment
      that lists what you changed and what you left for them.

      If the requests have been dealt with already, or none is yours to make, do nothing.
    budget: { run: 3, day: 12 }
    mcp: none
    outputs:
      commits: { per-day: 5 }
      comments: { per-day: 5 }
