# category: reporting
loops:
  feedback-digest:
    description: Find the themes in what users reported this month
    schedule: last Friday of every month at 10am
    prompt: |
      Read the issues that people outside the team opened in the last month. Group them by what the
      person was trying to do, not by the solution that they asked for.
      The team are those in `authors_with_write_access`, and any OWNER, MEMBER or COLLABORATOR.

      Open one issue, "What users told us" with the month, with five themes at most. For each give the
      trouble in a sentence, how many different people met it, the links, and whether it takes code,
      documentation or only a better error message. Say which themes are new since your last digest.

      A theme needs at least two people. If there is none, do nothing.
    budget: 2
    timeout: 20m
    mcp: none
    outputs: { issues: { per-day: 1, close-older: true } }
