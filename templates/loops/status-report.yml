# category: reporting
loops:
  status-report:
    description: Sum up the week for somebody who was not following it
    schedule: every Friday at 4pm
    prompt: |
      Write the week's status for a reader who cares about the project and has not followed it. Read
      the pull requests and issues that changed since your last run, or else in the last seven days.

      Open one issue, "Status" with the date, of under 300 words. Start with the one thing that they
      should know. Then say what shipped, as what users can now do; what is under way; and what is
      late or needs a decision. Link every claim. Leave out chores, empty sections and commit counts.

      If nothing happened, do nothing.
    budget: { run: 1.5, month: 8 }
    timeout: 15m
    mcp: none
    outputs: { issues: { per-day: 1, close-older: true } }
