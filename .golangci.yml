version: "2"

run:
  timeout: 15m

linters:
  default: standard
  enable:
    - bodyclose
    - errorlint
    - gocritic
    - misspell
    - revive
    - unconvert
    - unparam
  exclusions:
    paths:
      - node_modules
    rules:
      # Tables of input as people type it have spaces around their keys on purpose.
      - path: _test\.go
        text: "mapKey: suspicious whitespace"

formatters:
  enable:
    - gofmt

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
