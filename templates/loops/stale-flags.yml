# category: engineering
loops:
  stale-flags:
    description: Remove one feature flag that has been fully on for 90 days
    schedule: every Wednesday at 6am
    # Make the pattern fit the way that your flags are written.
    precheck: git grep -lIiE 'feature[-_ ]?(flag|toggle|gate)|launchdarkly|unleash|flipper' -- ':!.loops.y*ml' | sed -n 1,100p
    prompt: |
      The precheck lists files that mention feature flags. Find one flag that has been on for
      everybody, in every environment, for at least 90 days. Show that from the configuration and
      from `git log -S`. Leave kill switches, flags that customers set, and any flag whose value lives
      somewhere that you cannot see.

      Remove the flag, its checks, the code for "off", and the tests of that code. What happens with
      the flag on must stay exactly as it is. In the pull request give your evidence, and say what has
      to be deleted outside this repository.

      If no flag clearly qualifies, do nothing.
    requirements:
      - At most one flag was removed, and the behaviour with that flag on is unchanged.
    budget: { run: 3, month: 15 }
    mcp: none
    outputs: { pull-requests: { per-day: 1, open: 2 } }
