name: twinrun
description: Review a change to a Python project by running it before and after.
branding:
  icon: git-pull-request
  color: green

inputs:
  depth:
    description: quick, standard or deep.
    default: standard
  post:
    description: "true to comment on the pull request. It needs `pull-requests: write`."
    default: "false"
  args:
    description: More arguments for `twinrun review`, separated by white space.
    default: ""
  token:
    description: The token that reads the pull request and posts. No check receives it.
    default: ${{ github.token }}
  python:
    description: A Python 3.11 or later to run twinrun itself. The project keeps its own.
    default: python3
  cache-key:
    description: Tells this job's cache from those of other jobs, as in a matrix.
    default: ${{ github.job }}

outputs:
  report:
    description: The path of the JSON report.
    value: ${{ steps.review.outputs.report }}

runs:
  using: composite
  steps:
    - name: Install twinrun
      shell: bash
      env:
        PYTHON: ${{ inputs.python }}
      run: |
        if ! "$PYTHON" -c 'import sys; sys.exit(sys.version_info < (3, 11))'; then
          echo "::error::twinrun needs Python 3.11 or later. Name one with the python input."
          exit 2
        fi
        "$PYTHON" -m venv "$RUNNER_TEMP/twinrun"
        "$RUNNER_TEMP/twinrun/bin/pip" install --quiet --disable-pip-version-check "$GITHUB_ACTION_PATH"

    - name: Set up the sandbox
      if: runner.os == 'Linux'
      shell: bash
      run: |
        "$GITHUB_ACTION_PATH/scripts/install-bubblewrap" || true
        # Ubuntu 24.04 withholds user namespaces. Only a throw-away machine is changed.
        if [ "${RUNNER_ENVIRONMENT:-}" = github-hosted ]; then
          sudo -n sysctl -q -w kernel.apparmor_restrict_unprivileged_userns=0 || true
        fi

    - name: Restore environments and results
      uses: actions/cache/restore@v5
      with:
        path: ${{ runner.temp }}/twinrun-home/cache
        key: twinrun-${{ runner.os }}-${{ runner.arch }}-${{ inputs.cache-key }}-${{ github.sha }}
        restore-keys: twinrun-${{ runner.os }}-${{ runner.arch }}-${{ inputs.cache-key }}-

    - name: Review
      id: review
      shell: bash
      env:
        ARGS: ${{ inputs.args }}
        BEFORE: ${{ github.event.merge_group.base_sha || github.event.before }}
        DEFAULT_BRANCH: ${{ github.event.repository.default_branch }}
        DEPTH: ${{ inputs.depth }}
        GH_TOKEN: ${{ inputs.token }}
        POST: ${{ inputs.post }}
        PULL: ${{ github.event.pull_request.number }}
        TWINRUN_HOME: ${{ runner.temp }}/twinrun-home
      run: |
        fetch() {
          # shellcheck disable=SC2016 # Git's helper reads the token, so no command line holds it.
          GIT_TERMINAL_PROMPT=0 git -c credential.helper= \
            -c credential.helper='!printf "username=x-access-token\npassword=%s\n" "$GH_TOKEN"; :' \
            fetch --quiet --no-tags --no-recurse-submodules --no-write-fetch-head origin "$1"
        }
        twinrun=$RUNNER_TEMP/twinrun/bin/twinrun
        report=$(mktemp -d "$RUNNER_TEMP/twinrun-report.XXXXXX")/report.json
        args=(--depth "$DEPTH" --json --out "$report")
        if [ -n "$PULL" ]; then
          args+=(--pr "$PULL")
          if [ "$POST" = true ]; then args+=(--post); fi
        elif [[ $BEFORE =~ [1-9a-f] ]]; then
          if git merge-base --is-ancestor "$BEFORE" HEAD 2> /dev/null; then
            args+=(--scope range --base-ref "$BEFORE")
          elif [ -n "$DEFAULT_BRANCH" ] && [ "$GITHUB_REF" != "refs/heads/$DEFAULT_BRANCH" ]; then
            # A force-push. After a rebase, the old tip would blame it for the default branch's commits.
            args+=(--scope range --base-ref "origin/$DEFAULT_BRANCH")
          elif fetch "$BEFORE"; then
            args+=(--scope range --base-ref "$BEFORE")
          else
            echo "The commit before this push, $BEFORE, is gone, so everything is reviewed."
            args+=(--scope full)
          fi
        elif [ -z "$BEFORE" ] && [[ $ARGS != *--base-ref* ]]; then
          # A schedule or a manual run has no change, and reviewing none would pass.
          args+=(--scope full)
        fi
        read -r -d '' -a more <<< "$ARGS" || true
        status=0
        "$twinrun" review "${args[@]}" "${more[@]}" > /dev/null || status=$?
        if [ -s "$report" ]; then
          echo "report=$report" >> "$GITHUB_OUTPUT"
          "$twinrun" report show "$report" --format github
        fi
        exit "$status"

    - name: Save environments and results
      # Also after blocking findings, since another push is then likely.
      if: ${{ !cancelled() && steps.review.outputs.report }}
      uses: actions/cache/save@v5
      with:
        path: ${{ runner.temp }}/twinrun-home/cache
        key: twinrun-${{ runner.os }}-${{ runner.arch }}-${{ inputs.cache-key }}-${{ github.sha }}
