# category: reminders
loops:
  deadlines-in-code:
    description: Warn of dates in the code that are about to pass
    schedule: monthly on the 1st
    precheck: git grep -nIiE '(todo|fixme|remove|expire|until|sunset|deprecat).*20[0-9]{2}-[01][0-9]' -- ':!.loops.y*ml' ':!*.lock' | cut -c1-200 | sed -n 1,200p
    prompt: |
      The precheck lists lines that name a date: "remove after", expiring exceptions, promised
      deprecations. Keep the real deadlines that have passed or fall in the next 45 days. Dates in
      test data, examples and changelogs are not deadlines.

      Open one issue, "Deadlines in the code" with the month, soonest first. Give each its file and
      line, what happens on that day, and what to do before it. Leave out any that has an issue of
      its own.

      If nothing is near, do nothing.
    budget: 1
    timeout: 15m
    mcp: none
    outputs: { issues: { per-day: 1, close-older: true } }
