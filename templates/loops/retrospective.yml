# category: meetings
loops:
  retrospective:
    description: Gather the facts for a retrospective every other Friday
    schedule: every other Friday at 9am
    precheck: git log --first-parent --since="${LOOPS_LAST_TIME:-14 days ago}" -n 200 --format='%h %cs %s' | grep .
    prompt: |
      Prepare the retrospective for the last two weeks; the precheck lists what was merged. Look for
      what went smoothly and for where time was lost: long waits for review, reverts, fixes of fresh
      changes, a red default branch, work that was started and dropped.

      Open one issue, "Retrospective" with the dates. Give at most five observations, each with its
      links and a question for the team. Say what became of the actions agreed in the last one. Speak
      of the process and blame nobody. Two cases are not a trend.

      If too little happened to learn from, do nothing.
    budget: 2
    timeout: 20m
    mcp: none
    outputs: { issues: { per-day: 1, close-older: true } }
