# category: engineering
loops:
  flaky-tests:
    description: Fix the cause of one test that fails now and then
    schedule: every Friday at 6am
    precheck: git log --first-parent --since="${LOOPS_LAST_TIME:-7 days ago}" -n 30 --format='%H %s' | grep .
    prompt: |
      The precheck lists recent commits. Read their check runs, and the open issues, for a test that
      failed and then passed with no change that explains it. Take the one that fails most.

      Find the cause: shared state, order, a race, the clock, a port or randomness. Make it fail here
      if you can, fix the cause, and run it many times over. Retries, longer sleeps and skipping are
      not fixes. In the pull request give the cause and the failure counts before and after.

      If no test is unreliable, do nothing. If you cannot find the cause, change nothing, and
      remember what you ruled out.
    requirements:
      - No test was skipped, removed, retried or given a longer sleep.
    budget: { run: 4, month: 20 }
    timeout: 45m
    mcp: none
    outputs: { pull-requests: { per-day: 1, open: 2 } }
