# category: engineering
loops:
  dependency-review:
    description: Say what a Dependabot or Renovate update means for this code
    on: pr.opened
    if: author:dependabot[bot],renovate[bot]
    trust: ["dependabot[bot]", "renovate[bot]"]
    prompt: |
      A bot proposes this update. Read the release notes in its description, then find where this
      project uses the dependency.

      Comment if something changes for us: a breaking change, a new default, a deprecation or a
      higher minimum version of the language. Name the files and lines that it affects, and what
      has to be done there. Say so if the notes are missing for a major version.

      If nothing in the notes touches what we use, do nothing. Never call an update safe: you have
      read its notes, not its code.
    budget: { run: 0.75, day: 5 }
    timeout: 10m
    mcp: none
    outputs: { comments: { per-day: 10 } }
