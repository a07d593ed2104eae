# category: planning
loops:
  todos-to-issues:
    description: Turn the FIXME and TODO comments that matter into issues
    schedule: monthly on the 15th
    precheck: git grep -nIwE 'TODO|FIXME' -- ':!.loops.y*ml' ':!vendor' ':!third_party' | cut -c1-200 | sed -n 1,200p
    prompt: |
      The precheck lists TODO and FIXME comments. Pick at most three that point to a real risk: lost
      data, a security hole, a wrong result, or a workaround whose reason has gone. Read the code
      around each, and `git blame`, to be sure that it still holds.

      Search for an issue about it, open or closed. If there is none, open one that says where it is,
      what goes wrong for whom, and what a fix would take.

      Wishes and matters of taste need no issue; if that is all there is, do nothing. Remember what
      you have judged, so that the next run starts further on.
    budget: 2
    mcp: none
    outputs: { issues: { per-run: 3, per-day: 3 } }
