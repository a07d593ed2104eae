# category: meetings
loops:
  decision-record:
    description: Record the outcome of a closed issue labelled "decision" in docs/decisions
    on: issue.closed
    if: label:decision
    prompt: |
      This issue was closed with a decision. Write it down in docs/decisions, following the form and
      the numbering of the records there; if there are none, start with 0001 and a short name.

      Keep it to a page: the problem, what was decided, the options that lost and why, what follows
      from it, and a link to the issue. Use only reasons that were really given. If it replaces an
      earlier record, mark that one as superseded.

      If the discussion ended without a decision, or it is on record already, do nothing.
    budget: { run: 1.5, day: 5 }
    timeout: 15m
    mcp: none
    outputs: { pull-requests: { paths: ["docs/decisions/**"] } }
