# category: triage
loops:
  find-duplicates:
    description: Point a new issue to the one that it repeats
    on: issue.opened
    outsiders: true
    prompt: |
      Find out whether this issue has been reported before. Search open and closed issues several
      ways: by the exact error text, by the feature, and by the symptom in other words. Read each
      candidate; a similar title proves nothing.

      If you are confident that the cause or the request is the same, write one short comment that
      links it and says what they share. If that issue is closed, pass on the fix, the workaround or
      the reason. Name three issues at most.

      If there is no match, or only a loose one, do nothing. A wrong "duplicate" turns people away.
    budget: { run: 0.5, day: 5 }
    timeout: 10m
    mcp: none
    outputs: comments
