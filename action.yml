name: runner
description: Times a pull request against its merge base, and fails if it made anything slower.

inputs:
  run:
    description: The arguments of runner without the sides, such as `compare -- pytest`. By default the project's suite, or else its examples.
    default: e2e
  base:
    description: The revision whose merge base is the reference. By default the event's own.
    default: ""
  name:
    description: Names the artifact and the comment. Jobs of one workflow need one each.
    default: runner
  working-directory:
    description: The project's folder in the checkout.
    default: .
  retention-days:
    description: How long the run folder is kept as an artifact.
    default: "14"
  token:
    description: For the comment. If it is empty, none is posted.
    default: ${{ github.token }}

outputs:
  result:
    description: One of `passed`, `regression` and `unmeasured`, which is an unknown result.
    value: ${{ steps.measure.outputs.result }}
  folder:
    description: The run folder.
    value: ${{ steps.measure.outputs.folder }}

# Inputs reach the scripts only as variables, so that no text is ever parsed by the shell.
runs:
  using: composite
  steps:
    - name: Install runner
      shell: bash
      run: '"$GITHUB_ACTION_PATH/scripts/install_for_action.sh"'
    - name: Measure
      id: measure
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        RUN: ${{ inputs.run }}
        BASE: ${{ inputs.base }}
        NAME: ${{ inputs.name }}
      run: '"$RUNNER_TEMP/runner-tool/bin/runner" github measure "$RUNNER_TEMP/results/$NAME" "--run=$RUN" "--base=$BASE"'
    - name: Upload the run
      continue-on-error: true # It fails on full storage, and on GitHub Enterprise Server.
      uses: actions/upload-artifact@v7
      with:
        overwrite: true
        retention-days: ${{ inputs.retention-days }}
        name: ${{ inputs.name }}
        path: ${{ runner.temp }}/results/${{ inputs.name }}
    - name: Comment
      if: inputs.token != ''
      continue-on-error: true
      shell: bash
      env:
        GITHUB_TOKEN: ${{ inputs.token }}
        NAME: ${{ inputs.name }}
      run: '"$RUNNER_TEMP/runner-tool/bin/runner" github comment "$RUNNER_TEMP/results/$NAME" "--name=$NAME"'
    - name: Verdict
      shell: bash
      env:
        RESULT: ${{ steps.measure.outputs.result }}
      run: |
        case "$RESULT" in
          passed) ;;
          regression) echo "::error title=Regression::See the job's summary."; exit 1 ;;
          *) echo "::error title=Unknown::runner could not tell whether this is slower. See the job's summary."; exit 3 ;;
        esac
