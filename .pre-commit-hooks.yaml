- id: twinrun
  name: twinrun
  description: Report what the staged change breaks, by the project's own checks.
  entry: twinrun review --scope index --depth quick
  language: python
  pass_filenames: false
  always_run: true
  stages: [pre-commit, pre-merge-commit, manual]
  minimum_pre_commit_version: 3.2.0

- id: twinrun-push
  name: twinrun
  description: Run this branch against the default branch before it is pushed.
  entry: twinrun review --scope range
  language: python
  pass_filenames: false
  always_run: true
  stages: [pre-push]
  minimum_pre_commit_version: 3.2.0
