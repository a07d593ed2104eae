# category: reporting
loops:
  ci-health:
    description: Report each month which checks fail most and which got slower
    schedule: monthly on the 2nd
    precheck: git log --first-parent --since="${LOOPS_LAST_TIME:-1 month ago}" -n 40 --format='%H %cs' | grep .
    prompt: |
      The precheck lists recent commits of the default branch. Read their check runs, and work out for
      each check how often it failed and how long it usually took. Compare with the figures in your
      notes, then remember the new ones.

      If a check failed on more than one commit in ten, or got a quarter slower, open one issue, "CI
      health" with the month. Give a small table, how many commits it rests on, the cause that the
      logs show, and the one change that would help most.

      If the checks are healthy, or there are none, do nothing.
    budget: 2
    timeout: 20m
    mcp: none
    outputs: { issues: { per-day: 1, close-older: true } }
