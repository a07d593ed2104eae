loops:
  contents:
    description: Keeps the table of contents in step with the headings
    schedule: every weekday at 9am
    run: bash script/contents
    verify: bash script/check-links

  proofread:
    description: Corrects spelling mistakes, with an agent
    prompt: |
      Correct the spelling mistakes in README.md and change nothing else.
      Propose one pull request that lists them. If there are none, there is nothing to do.
    budget: 0.50
