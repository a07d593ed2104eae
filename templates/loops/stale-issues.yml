# category: reminders
loops:
  stale-issues:
    description: Ask once about issues whose author went quiet after a question
    schedule: every Tuesday at 10am
    prompt: |
      Find open issues where a maintainer asked the author for something more than 30 days ago, and
      no answer came. Pass over any that is assigned, in a milestone, confirmed by somebody else, or
      waiting for us rather than for them.
      A maintainer is in `authors_with_write_access`, or is an OWNER, MEMBER or COLLABORATOR.

      On five at most, write a short, kind comment that repeats what is needed and why. Threaten no
      closing. Never ask twice: list the issues that stayed silent after your reminder in your report,
      for a maintainer to decide.

      If there are none, do nothing.
    budget: { run: 1, month: 5 }
    timeout: 15m
    mcp: none
    outputs: { comments: { per-run: 5, per-day: 5 } }
