# category: meetings
loops:
  standup:
    description: Write the notes for the daily stand-up
    schedule: every weekday at 8:30am
    prompt: |
      Write the notes for today's stand-up, covering the time since your last run, or else the last
      working day. Search the pull requests and issues that changed in that time.

      Open one issue, "Stand-up" with the date, that can be read in a minute. Put first what is stuck
      and what it waits for, then what was merged, then what is under way. One line and one link an
      item. Group by piece of work, and do not count or compare what people did.

      If nothing moved and nothing is newly stuck, do nothing.
    budget: { run: 0.75, month: 15 }
    timeout: 10m
    mcp: none
    outputs: { issues: { per-day: 1, close-older: true } }
