# Copy this to .github/workflows/. It checks the models under models/, and compares them with the base branch's.
# Set the repository variable GRAPHTOOL to what pip should install, such as git+https://HOST/graphtool.git@TAG.
name: models

on: pull_request

permissions:
  contents: read

jobs:
  validate:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          lfs: true
      - uses: actions/checkout@v4
        with:
          lfs: true
          ref: ${{ github.base_ref }}
          path: base
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - name: Install graphtool
        env:
          GRAPHTOOL: ${{ vars.GRAPHTOOL }}
        run: pip install "$GRAPHTOOL"
      - name: Validate the models
        run: graphtool validate models --strict --jobs 0 --format github
      - name: Keep callers working
        run: for model in models/*.pb models/*/saved_model.pb; do if [ -f "base/$model" ]; then graphtool diff "base/$model" "$model" --signatures || exit 1; fi; done
