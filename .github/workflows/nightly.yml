# Builds the `nightly` group each night. docs/nightly.md says how to switch it on and what to change.
name: nightly

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: nightly

jobs:
  build:
    if: vars.EDGEKILN_PUBLISH != ''
    runs-on: ${{ vars.EDGEKILN_RUNNER || 'ubuntu-latest' }}
    timeout-minutes: 300
    env:
      EDGEKILN_CACHE: ${{ github.workspace }}/.edgekiln/cache
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - uses: actions/cache/restore@v4
        with:
          path: .edgekiln/cache
          key: edgekiln-${{ github.run_id }}
          restore-keys: edgekiln-

      - name: Pull AMD's compiler
        if: vars.VITIS_AI_IMAGE != '' # set it only if you accept AMD's terms
        run: docker pull "$IMAGE"
        env:
          IMAGE: ${{ vars.VITIS_AI_IMAGE }}

      - name: Build and publish
        run: ./run snakemake nightly --config "publish=$PUBLISH"
        env:
          PUBLISH: ${{ vars.EDGEKILN_PUBLISH }}
          AWS_ACCESS_KEY_ID: ${{ secrets.AWS_ACCESS_KEY_ID }}
          AWS_SECRET_ACCESS_KEY: ${{ secrets.AWS_SECRET_ACCESS_KEY }}

      - name: Prune the cache
        if: always()
        run: ./run edgekiln cache prune --max-size 8GB
      - uses: actions/cache/save@v4
        if: always()
        with:
          path: .edgekiln/cache
          key: edgekiln-${{ github.run_id }}
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: nightly
          path: |
            artifacts/nightly/
            artifacts/*/report.html
