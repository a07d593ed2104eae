# category: engineering
loops:
  implement-issue:
    description: Turn an issue labelled "implement" into a draft pull request
    on: issue.matches
    if: label:implement is:open
    prompt: |
      Implement this issue. Read all of its comments, since a maintainer's later word overrides the
      first description, and follow the conventions of the code around your change.

      Make the smallest change that settles it, with a test that fails without it, and bring the
      documentation along. Leave unrelated code alone and add no dependency unless the issue asks for
      one. In the pull request say what you changed, why that way, and what you could not check.

      If it could mean two quite different things, or needs a decision about design, change nothing
      and ask in a comment. If it is done already, or a pull request for it is open, do nothing.
    requirements:
      - Any change to the code does what the issue asks and nothing unrelated.
      - No existing test was removed or weakened, unless the issue asks for it.
    budget: { run: 5, day: 20 }
    timeout: 45m
    mcp: none
    outputs:
      pull-requests: { per-day: 4 }
      comments: { per-day: 10 }
