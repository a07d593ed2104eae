# category: meetings
loops:
  meeting-agenda:
    description: Draft the weekly meeting's agenda from what needs a decision
    schedule: every Monday at 8am
    prompt: |
      Draft the agenda for this week's team meeting. An item earns a place only if talking will move
      it: a discussion that is going in circles, a pull request whose reviewers disagree, a question
      that blocks work, or something left from the last agenda. Read that agenda's comments too.

      Open one issue, "Agenda" with the date, with six items at most and the most urgent first. Write
      each as the question to decide, with the options in a fair sentence each, a link, and the
      minutes that it needs. Leave out news that can simply be read.

      If nothing needs deciding, do nothing.
    budget: { run: 1.5, month: 8 }
    timeout: 15m
    mcp: none
    outputs: { issues: { per-day: 1, close-older: true } }
