# The loops that look after Loops. `loops check` shows them in words.
defaults:
  mcp: none

loops:
  triage:
    description: Label each new issue, and ask for what a bug report lacks
    on: issue.opened
    if: no:label
    outsiders: true
    prompt: |
      Give this issue the labels that plainly fit. If it reports a fault without the output of
      `loops --version` and `loops doctor`, or without the loop's YAML, ask for what is missing,
      and remind the author to leave keys out. Otherwise do not comment.
    budget: { run: 0.5, day: 5 }
    timeout: 10m
    outputs:
      issue-edits: { per-run: 1, fields: [labels] }
      comments:

  promises:
    description: Review changes to the code that the product's promises rest on
    on: pr.ready
    if: path:src/sandbox/**,src/gateway/**,src/publish/**,src/policy/**,src/store/**
    context: docs/architecture.md
    prompt: |
      Review this pull request for one thing: could it let a token or a key into a sandbox, let
      spending pass a budget or a cap, publish something twice or unverified, or overwrite a
      person's work? Think of two nodes at once, and of a crash between any two lines.
      Give the sequence of events for each finding. With none, do nothing.
    budget: { run: 3, day: 15 }
    outputs: reviews

  manual:
    description: Keep the manual true to the code
    schedule: every Thursday at 7am
    precheck: git log --first-parent --since="${LOOPS_LAST_TIME:-7 days ago}" -n 100 --format='%h %s' -- src action.yml | grep .
    prompt: |
      The precheck lists the commits since you last looked. Where they changed a command, a key, a
      setting or a default, correct what README.md and docs/ say of it. If all still holds, do nothing.
    constraints:
      - The manual states the present, and leaves history to the commits.
      - Never change a measured figure.
    budget: { run: 3, month: 15 }
    outputs:
      pull-requests: { per-day: 1, open: 1, paths: [README.md, "docs/**"] }
