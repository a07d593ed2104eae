# category: triage
loops:
  label-pull-requests:
    description: Label each new pull request by what it changes
    on: [pr.opened, pr.ready]
    if: no:label -is:draft -is:bot
    outsiders: true
    prompt: |
      Label this pull request by its diff, not by its title. List the repository's labels and see
      which ones recently merged pull requests carry.

      Add at most three, for the kind of change and the area. Never add one that stands for a
      person's decision or sets automation going, such as approved, automerge, backport or deploy.

      If this project does not label pull requests, or nothing fits, do nothing.
    budget: { run: 0.5, day: 5 }
    timeout: 10m
    mcp: none
    outputs:
      issue-edits: { per-run: 1, fields: [labels] }
