# Builds the `nightly` group each night. docs/nightly.md says how to switch it on and what to change.
name: nightly

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions:
  contents: read
  id-token: write # for AWS_ROLE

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
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - uses: actions/cache/restore@v5
        with:
          path: .edgekiln/cache
          key: edgekiln-${{ github.run_id }}
          restore-keys: edgekiln-

      - name: Pull AMD's compiler
        if: vars.VITIS_AI_IMAGE != '' # set it only if you accept AMD's terms
        run: docker pull "$IMAGE"
        env:
          IMAGE: ${{ vars.VITIS_AI_IMAGE }}

      - uses: aws-actions/configure-aws-credentials@v6
        if: vars.AWS_REGION != ''
        with:
          aws-region: ${{ vars.AWS_REGION }}
          role-to-assume: ${{ vars.AWS_ROLE }}
          aws-access-key-id: ${{ secrets.AWS_ACCESS_KEY_ID }}
          aws-secret-access-key: ${{ secrets.AWS_SECRET_ACCESS_KEY }}

      - name: Build and publish
        run: ./run snakemake nightly --config "publish=$PUBLISH"
        env:
          PUBLISH: ${{ vars.EDGEKILN_PUBLISH }}
          AWS_ACCESS_KEY_ID: ${{ env.AWS_ACCESS_KEY_ID || secrets.AWS_ACCESS_KEY_ID }}
          AWS_SECRET_ACCESS_KEY: ${{ env.AWS_SECRET_ACCESS_KEY || secrets.AWS_SECRET_ACCESS_KEY }}
          AWS_ENDPOINT_URL: ${{ vars.AWS_ENDPOINT_URL }}

      - name: Prune the cache
        if: always()
        run: ./run edgekiln cache prune --max-size 8GB
      - uses: actions/cache/save@v5
        if: always()
        with:
          path: .edgekiln/cache
          key: edgekiln-${{ github.run_id }}
      - uses: actions/upload-artifact@v6
        if: always()
        with:
          name: nightly
          path: |
            artifacts/nightly/
            artifacts/*/report.html
