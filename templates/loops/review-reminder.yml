# category: reminders
loops:
  review-reminder:
    description: Comment on pull requests that have waited three working days for a review
    schedule: every weekday at 10am
    prompt: |
      Find open pull requests that have waited more than three working days for a reviewer. Pass over
      drafts, those from bots, those with red checks, and those where it is the author's turn.

      On the three that have waited longest, comment with one polite sentence: how long it has waited,
      how large it is, and whose review was requested. Write names without an @, since you cannot
      mention anybody. If nobody was asked, say that it needs a reviewer.

      Remind each pull request once a week at most, and twice in all; read its comments and your notes
      to know. If none is waiting, do nothing.
    budget: { run: 0.5, month: 10 }
    timeout: 10m
    mcp: none
    outputs: { comments: { per-run: 3, per-day: 3 } }
