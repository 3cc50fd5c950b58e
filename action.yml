name: pybpfprof compare
description: Fail a job when Python code got slower, and name the function that did it.

inputs:
  base:
    description: The shell command that runs the old code.
    required: true
  head:
    description: The shell command that runs the new code.
    required: true
  fail-above:
    description: Fail for a regression above this share of the total. The default is 5%.
  budgets:
    description: Limits for functions or modules, one a line, such as parse=10% or app.db=250ms.
  config:
    description: A TOML file of further options.
  runs:
    description: Runs of each command. By default they go on until the answer is clear or the time is spent.
  max-time:
    description: The time to spend when runs is not set. The default is 1m.
  mode:
    description: cpu (the default), wall, off-cpu or gil.
  program:
    description: An installed pybpfprof. By default it is built from this action's source, once, and cached.
  artifact:
    description: The name under which the reports are uploaded. Empty uploads nothing.
    default: pybpfprof-report

outputs:
  verdict:
    description: regression, improvement, no_change or inconclusive.
    value: ${{ steps.compare.outputs.verdict }}
  reports:
    description: The folder with report.md, report.json, report.xml and report.html.
    value: ${{ steps.compare.outputs.reports }}

runs:
  using: composite
  steps:
    - id: source
      if: inputs.program == ''
      shell: bash
      run: '"$GITHUB_ACTION_PATH/packaging/action/build" --print-key >> "$GITHUB_OUTPUT"'

    - id: restore
      if: inputs.program == ''
      uses: actions/cache/restore@v4
      with:
        path: ${{ runner.temp }}/pybpfprof-program
        key: ${{ steps.source.outputs.key }}

    - if: inputs.program == '' && steps.restore.outputs.cache-hit != 'true'
      shell: bash
      run: '"$GITHUB_ACTION_PATH/packaging/action/build" "$RUNNER_TEMP/pybpfprof-program"'

    # Saved here, because actions/cache saves nothing in a job that fails.
    - if: inputs.program == '' && steps.restore.outputs.cache-hit != 'true'
      uses: actions/cache/save@v4
      with:
        path: ${{ runner.temp }}/pybpfprof-program
        key: ${{ steps.source.outputs.key }}

    # Inputs travel in the environment, so that no shell reads them as part of a script.
    - id: compare
      shell: bash
      run: '"$GITHUB_ACTION_PATH/packaging/action/compare"'
      env:
        INPUT_BASE: ${{ inputs.base }}
        INPUT_HEAD: ${{ inputs.head }}
        INPUT_FAIL_ABOVE: ${{ inputs.fail-above }}
        INPUT_BUDGETS: ${{ inputs.budgets }}
        INPUT_CONFIG: ${{ inputs.config }}
        INPUT_RUNS: ${{ inputs.runs }}
        INPUT_MAX_TIME: ${{ inputs.max-time }}
        INPUT_MODE: ${{ inputs.mode }}
        INPUT_PROGRAM: ${{ inputs.program || format('{0}/pybpfprof-program/pybpfprof', runner.temp) }}

    - if: always() && inputs.artifact != '' && steps.compare.outputs.reports != ''
      uses: actions/upload-artifact@v4
      with:
        name: ${{ inputs.artifact }}
        path: ${{ steps.compare.outputs.reports }}
