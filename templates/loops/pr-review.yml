# category: engineering
loops:
  pr-review:
    description: Review each pull request for faults that its author would want to hear of
    on: [pr.opened, pr.ready]
    if: "-is:draft -is:bot"
    prompt: |
      Review this pull request. Read its description, the diff, and enough of the code around it,
      callers and tests included, to know what the change does.

      Report what would hurt after the merge: wrong results, unhandled errors, races, security holes,
      broken compatibility, and new behaviour with no test. Put each on its line, with the input or
      the sequence of events that goes wrong and a way to fix it. Check each against the code before
      you write it, and put the worst first.

      Leave out style, whatever a linter finds, what other reviewers have said, praise, and a summary
      of the diff. If you find nothing that matters, do nothing.
    budget: { run: 2, day: 20 }
    timeout: 20m
    mcp: none
    outputs: { reviews: { per-day: 25, max-comments: 8 } }
