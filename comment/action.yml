name: runner comment
description: In a workflow_run workflow, posts the result of a fork's pull request. Runs none of its code.

inputs:
  name:
    description: The `name` that the measuring step had.
    default: runner
  token:
    description: It must be able to read actions and to write to pull requests.
    default: ${{ github.token }}

runs:
  using: composite
  steps:
    - name: Install runner
      shell: bash
      run: '"$GITHUB_ACTION_PATH/../scripts/install_for_action.sh"'
    - name: Download the run
      uses: actions/download-artifact@v7
      with:
        name: ${{ inputs.name }}
        path: ${{ runner.temp }}/results/${{ inputs.name }}
        run-id: ${{ github.event.workflow_run.id }}
        github-token: ${{ inputs.token }}
    - name: Comment
      shell: bash
      env:
        GITHUB_TOKEN: ${{ inputs.token }}
        NAME: ${{ inputs.name }}
      run: '"$RUNNER_TEMP/runner-tool/bin/runner" github comment "$RUNNER_TEMP/results/$NAME" "--name=$NAME"'
