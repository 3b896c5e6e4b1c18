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
        shell: python
        run: |
          import subprocess
          import sys
          from pathlib import Path

          def models_in(top):
              """Each model under its path, and the newest of NAME/1, NAME/2, ... under NAME too, as a server has it."""
              command = ["graphtool", "validate", top, "--only-models", "--list"]
              paths = list(map(Path, subprocess.check_output(command, text=True).splitlines()))
              versions = sorted((path for path in paths if path.name.isdecimal()), key=lambda path: int(path.name))
              newest = {path.parent.relative_to(top): path for path in versions}
              return {path.relative_to(top): path for path in paths} | newest

          before, after = models_in("base/models"), models_in("models")
          # An old version may go, as long as another one answers its callers.
          removed = [name for name in before if name not in after and not name.name.isdecimal()]
          for name in removed:
              print(f"removed, which breaks callers: models/{name}", flush=True)
          pairs = sorted({(before[name], after[name]) for name in before if name in after})
          statuses = []
          for old, new in pairs:
              print(f"comparing {old} with {new}", flush=True)
              statuses.append(subprocess.call(["graphtool", "diff", old, new, "--signatures"]))
          sys.exit(1 if removed or any(statuses) else 0)
