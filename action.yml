name: ze-check
description: Runs a command under ze-check, which fails it for leaks and misuse of Level Zero

inputs:
  run:
    description: The Bash command to check. Without it, the action only installs ze-check.
    default: ""
  options:
    description: Options for ze-check, such as `--profile dg2 --sarif ze-check.sarif`
    default: ""

runs:
  using: composite
  steps:
    - id: source
      shell: bash
      run: '"$GITHUB_ACTION_PATH/.github/ze-check" key >> "$GITHUB_OUTPUT"'
    - uses: actions/cache@v4
      with:
        path: ${{ runner.temp }}/ze-check
        key: ${{ steps.source.outputs.key }}
    - shell: bash
      run: '"$GITHUB_ACTION_PATH/.github/ze-check" install'
    - if: inputs.run != ''
      shell: bash
      # Through variables, so that the inputs never become part of this script.
      env:
        CHECKED_COMMAND: ${{ inputs.run }}
        CHECK_OPTIONS: ${{ inputs.options }}
      run: '"$GITHUB_ACTION_PATH/.github/ze-check" run'
