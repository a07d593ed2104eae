# category: engineering
loops:
  docs-upkeep:
    description: Correct the documentation where the week's commits made it wrong
    schedule: every Thursday at 7am
    precheck: git log --first-parent --since="${LOOPS_LAST_TIME:-7 days ago}" -n 100 --format='%h %s' -- . ':!*.md' ':!docs' | grep .
    prompt: |
      The precheck lists the commits since you last looked. Find those that changed what a user sees:
      commands, options, defaults, configuration, public interfaces, or how to install. Check what the
      documentation says of each against the code.

      Correct what is now wrong, and add what a user cannot do without, in the voice of the page. Do
      not reword text that is right, and do not edit generated pages. In the pull request name the
      commit behind each change.

      If the documentation still holds, do nothing.
    budget: { run: 3, month: 15 }
    mcp: none
    outputs:
      pull-requests: { per-day: 1, open: 2, paths: ["**/*.md", "**/*.mdx", "**/*.rst", "docs/**"] }
