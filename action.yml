name: Loops
description: Run the loops of .loops.yml that are due, or that this event or slash command starts, with no server
branding:
  icon: repeat
  color: purple

inputs:
  github-token:
    description: The token to read and publish with. Pull requests opened with an App's token start CI by themselves
    default: ${{ github.token }}
  app-slug:
    description: The slug of the App that github-token belongs to, if it is an App's
  anthropic-api-key:
    description: A key for Anthropic's models
  openai-api-key:
    description: A key for OpenAI's models
  settings:
    description: The text of a loops.toml, for the default model, more providers, secrets, MCP servers and ceilings
  loop:
    description: Run this loop now
  issue:
    description: With loop, the number of the issue or pull request to run it on
  words:
    description: With loop, instructions for this run only
  program:
    description: The path of a loops program that is installed already

outputs:
  runs:
    description: A JSON array with the id, loop, state, reason, cost_usd and links of each run
    value: ${{ steps.loops.outputs.runs }}
  pull-requests:
    description: A JSON array with the address of each pull request that was opened or changed
    value: ${{ steps.loops.outputs.pull-requests }}
  cost-usd:
    description: What the runs cost, in US dollars
    value: ${{ steps.loops.outputs.cost-usd }}

runs:
  using: composite
  steps:
    - id: release
      name: Get Loops
      shell: bash
      env:
        ACTION_REPOSITORY: ${{ github.action_repository }}
        ACTION_REF: ${{ github.action_ref }}
        PROGRAM: ${{ inputs.program }}
      run: '"$GITHUB_ACTION_PATH/action/download"'

    - id: cache
      name: Look for an earlier build
      if: steps.release.outputs.build-key != ''
      uses: actions/cache/restore@v5
      with:
        path: ${{ steps.release.outputs.program }}
        key: ${{ steps.release.outputs.build-key }}

    - name: Build Loops
      if: steps.release.outputs.build-key != '' && steps.cache.outputs.cache-hit != 'true'
      shell: bash
      env:
        PROGRAM: ${{ steps.release.outputs.program }}
      run: '"$GITHUB_ACTION_PATH/action/build"'

    - name: Keep the build
      if: steps.release.outputs.build-key != '' && steps.cache.outputs.cache-hit != 'true'
      uses: actions/cache/save@v5
      with:
        path: ${{ steps.release.outputs.program }}
        key: ${{ steps.release.outputs.build-key }}

    - name: Prepare the sandbox
      shell: bash
      run: '"$GITHUB_ACTION_PATH/action/prepare-sandbox"'

    - id: loops
      name: Run the loops
      shell: bash
      env:
        PROGRAM: ${{ steps.release.outputs.program }}
        GITHUB_TOKEN: ${{ inputs.github-token }}
        ANTHROPIC_API_KEY: ${{ inputs.anthropic-api-key || env.ANTHROPIC_API_KEY }}
        OPENAI_API_KEY: ${{ inputs.openai-api-key || env.OPENAI_API_KEY }}
        INPUT_APP_SLUG: ${{ inputs.app-slug }}
        INPUT_SETTINGS: ${{ inputs.settings }}
        INPUT_LOOP: ${{ inputs.loop }}
        INPUT_ISSUE: ${{ inputs.issue }}
        INPUT_WORDS: ${{ inputs.words }}
      # With exec, the signal of a cancelled job reaches Loops, which then saves its state.
      run: exec "$PROGRAM" action
