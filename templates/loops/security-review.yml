# category: engineering
loops:
  security-review:
    description: Look for security faults in pull requests that touch sensitive paths
    on: [pr.opened, pr.ready]
    # Name the paths that are sensitive in your project.
    if: "-is:draft path:**/*auth*,**/auth/**,**/*crypt*,**/*session*,**/Dockerfile,.github/workflows/**"
    prompt: |
      Review this pull request for security alone. Follow each input that an outsider controls to
      where it is used: queries, shell commands, paths, URLs, templates and workflow expressions.
      Check that each new entry point asks who is calling and whether they may, and that no secret
      reaches a log, an error or an image.

      Report a finding only if you can say who could do what, by which lines. Give the fix with it.
      Keep to what this diff brings in: a review is no place to disclose a hole in released code, so
      put any such finding in your final report only.

      Give no general advice. With no finding, do nothing.
    budget: { run: 3, day: 15 }
    timeout: 20m
    mcp: none
    outputs: { reviews: { per-day: 10, max-comments: 5 } }
