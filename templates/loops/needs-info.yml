# category: triage
loops:
  needs-info:
    description: Ask for what a bug report lacks, in one comment
    on: issue.matches
    if: label:bug is:open
    prompt: |
      Read this bug report and its comments as the person who has to fix it. Could you start? That
      usually takes the version, the steps, what was expected and what happened. Read the issue
      templates, and the code in question, to see what else matters here.

      If something essential is missing, ask for it in one friendly comment: three questions at most,
      each with the command or the place that gives the answer. Never ask for a secret or for what
      the report already says.

      If the report is enough to go on, or somebody has asked already, do nothing.
    context: .github/ISSUE_TEMPLATE
    budget: { run: 0.5, day: 5 }
    timeout: 10m
    mcp: none
    outputs: { comments: { per-day: 20 } }
