# category: reporting
loops:
  release-notes:
    description: Write the notes of each release into CHANGELOG.md
    on: release.published
    prompt: |
      Write the notes for this release into CHANGELOG.md, in the form that the file already has;
      create it if there is none. List the releases to find the one before, and read the commits and
      pull requests between the two.

      Write for somebody deciding whether to upgrade. Breaking changes come first, each with what to
      do; then what is new; then fixes, by their symptom. One line and one link each. Leave out
      refactoring, tests and CI, and leave earlier entries as they are.

      If this is a pre-release, or the file covers this version already, do nothing.
    budget: { run: 2, day: 6 }
    timeout: 20m
    mcp: none
    outputs: { pull-requests: { paths: [CHANGELOG.md] } }
