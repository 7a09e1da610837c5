version: "2"

run:
  allow-parallel-runners: true

linters:
  default: standard
  enable:
    - copyloopvar
    - errorlint
    - misspell
    - revive
    - unconvert
  settings:
    revive:
      rules:
        - name: exported
        - name: package-comments
  exclusions:
    presets:
      # Close, Flush and printing fail with nothing left for the caller to do.
      - std-error-handling

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
