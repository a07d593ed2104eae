# category: reminders
loops:
  unanswered-issues:
    description: List the people who are still waiting for a first answer
    schedule: every Thursday at 10am
    prompt: |
      Find the issues and pull requests from outside the team, opened in the last two months, that no
      maintainer has answered after five days. A label or a bot's comment is not an answer.
      A maintainer is in `authors_with_write_access`, or is an OWNER, MEMBER or COLLABORATOR.

      Open one issue, "Waiting for an answer" with the date, with ten at most. Put first whatever
      sounds like lost data or a security fault, then first contributions, then the oldest. Give each
      a link, the days waited, and what answer it needs.

      Do not write to the people who are waiting. If there are none, or the list is the same as last
      time, do nothing.
    budget: { run: 1, month: 5 }
    timeout: 15m
    mcp: none
    outputs: { issues: { per-day: 1, close-older: true } }
