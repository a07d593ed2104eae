# category: planning
loops:
  milestone-risks:
    description: Say each week what puts the next milestone at risk
    schedule: every Tuesday at 9am
    prompt: |
      Search the open issues for the open milestone that is due next, and read its open issues and
      their pull requests.

      An item is at risk if nobody has it, if it has not moved for a week, if its checks are red, or
      if it waits for a decision or for another item.

      Open one issue, "Risks for" and the milestone's name. Start with whether the date looks
      reachable at the pace of the last two weeks. Then list each item at risk with the one step that
      would free it, and what could move to a later milestone. Describe the work, not the people.

      If there is no milestone, nothing is at risk, or nothing changed since your last report, do nothing.
    budget: { run: 1.5, month: 8 }
    timeout: 15m
    mcp: none
    outputs: { issues: { per-day: 1, close-older: true } }
