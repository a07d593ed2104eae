# category: triage
loops:
  triage:
    description: Label each new issue, and speak up only when its author has something to do
    on: issue.opened
    if: no:label
    outsiders: true
    prompt: |
      Triage this issue. Read it, list the repository's labels, and look at how a few recent issues
      were labelled, so that you follow the habits of this project.

      Add the one to three labels that plainly fit: usually its kind and its area. Leave priority to
      the maintainers. If no label fits, add none.

      Comment only if the issue repeats another one (link it, and say why they are the same) or if
      nobody could act on it without a detail that is missing (ask for exactly that). Do not greet,
      thank or sum up, and promise no fix.
    budget: { run: 0.5, day: 5 }
    timeout: 10m
    mcp: none
    outputs:
      issue-edits: { per-run: 1, fields: [labels] }
      comments:
