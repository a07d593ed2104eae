# category: engineering
loops:
  dead-code:
    description: Delete a small amount of code that nothing uses
    schedule: monthly on the 8th at 6am
    precheck: git log --first-parent --since="${LOOPS_LAST_TIME:-1 month ago}" -n 100 --format='%h %s' | grep .
    prompt: |
      Find code that nothing uses any more, starting from what the commits in the precheck replaced.
      Before you delete a name, search for it everywhere, also as a string: reflection, templates,
      configuration, scripts and other platforms' builds all hide callers.

      Keep whatever a library exports, migrations, generated and vendored code, and anything added in
      the last month. Delete one related group, under 300 lines, with the tests that served only it.
      Rename and tidy nothing. Say in the pull request how you know that each piece is unused.

      If in doubt about all of it, do nothing.
    budget: 3
    mcp: none
    outputs: { pull-requests: { per-day: 1, open: 1 } }
