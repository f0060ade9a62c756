name: kernelgold goldens

on:
  schedule:
    - cron: "41 4 * * 0"
  workflow_dispatch:
    inputs:
      mode:
        description: Compare with the locks, or create a patch that updates them
        type: choice
        options: [check, update]
        default: update

permissions:
  contents: read

jobs:
  regenerate:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - run: ci/kernelgold/prepare --without-engines
      - run: ci/kernelgold/regenerate "$MODE"
        env:
          MODE: ${{ inputs.mode || 'check' }}
      - uses: actions/upload-artifact@v6
        with:
          name: kernelgold-goldens
          path: kernelgold-out/goldens.patch
          if-no-files-found: ignore
          overwrite: true
