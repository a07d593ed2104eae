# category: reminders
loops:
  release-reminder:
    description: Speak up when fixes have waited too long for a release
    schedule: every other Wednesday at 10am
    precheck: git log --first-parent --since='6 months ago' -n 100 --format='%h %cs %s' | grep .
    prompt: |
      List the releases, and work out what was merged after the latest. A release is due if that holds
      a security fix, or a fix or feature for users that has waited more than 30 days.

      If so, open one issue, "Time for a release", that lists what users are waiting for, the version
      number that the changes call for, and any open bug that should be fixed first. Give no details
      of a security fix.

      If this project makes no releases, only chores were merged, or your last reminder is still open,
      do nothing.
    budget: 1
    timeout: 10m
    mcp: none
    outputs: { issues: { per-day: 1 } }
