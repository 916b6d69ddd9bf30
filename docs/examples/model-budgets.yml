# Copy to .github/workflows/ in a repository that has a tflm-sparse.toml and a baseline.json.
name: Model budgets

on: [push, pull_request]

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
        with:
          lfs: true
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - name: Install tflm-sparse
        # Set this repository variable to what you give pip, such as git+<URL>@<commit>.
        env:
          REQUIREMENT: ${{ vars.TFLM_SPARSE_REQUIREMENT }}
        run: pip install "$REQUIREMENT"
      - name: Check the budgets
        shell: bash # which sets pipefail, so that tee keeps the exit status
        run: tflm-sparse check --baseline baseline.json --markdown | tee -a "$GITHUB_STEP_SUMMARY"
