# category: engineering
loops:
  ci-diagnosis:
    description: Find out why the checks failed on the default branch
    on: checks.failed
    prompt: |
      The checks failed on this commit of the default branch. Read the logs of the failed checks and
      find the first real error, not the last line. Compare with the checks of the commits before it.
      Decide whether it is a fault in a commit, an unreliable test, or trouble outside the project.

      Search for an open issue about the same failure. If there is one, comment only if you have
      something new. Otherwise open an issue with the few lines of log that matter, the cause and how
      sure you are, the commit that brought it in, and the fix that you would try.

      If a later commit is green, or the job was only cancelled, do nothing.
    budget: { run: 1.5, day: 6 }
    timeout: 15m
    mcp: none
    outputs:
      issues: { per-day: 3 }
      comments: { per-day: 5 }
