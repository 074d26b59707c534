version: "2"
linters:
  default: standard
  enable:
    - copyloopvar
    - errorlint
    - gocritic
    - misspell
    - nolintlint
    - revive
    - unconvert
    - usestdlibvars
    - wastedassign
  settings:
    errorlint:
      # Only io.EOF itself ends a stream. An error that wraps it is a failure.
      comparison: false
  exclusions:
    presets:
      - std-error-handling
    rules:
      # Tests are clearer with the status codes that the wire shows.
      - path: _test\.go
        linters: [usestdlibvars]
formatters:
  enable:
    - gofmt
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
run:
  allow-parallel-runners: true
