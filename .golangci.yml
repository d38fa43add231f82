version: "2"

run:
  build-tags: [gms_pure_go, external]
  timeout: 15m

linters:
  default: standard # errcheck, govet, ineffassign, staticcheck, unused
  enable:
    - asciicheck
    - bidichk
    - bodyclose
    - copyloopvar
    - depguard
    - dupword
    - durationcheck
    - errname
    - errorlint
    - gocheckcompilerdirectives
    - gocognit
    - gocritic
    - godox
    - intrange
    - makezero
    - mirror
    - misspell
    - modernize
    - nilerr
    - nilnesserr
    - nolintlint
    - nosprintfhostport
    - reassign
    - revive
    - rowserrcheck
    - sloglint
    - unconvert
    - unparam
    - usestdlibvars
    - usetesting
    - wastedassign
  settings:
    depguard:
      # Imports run one way; see docs/architecture.md.
      rules:
        partition:
          files: ["**/partition/**", "!$test"]
          deny:
            - { pkg: github.com/shoaldb/shoal/txn, desc: txn builds on partition }
            - { pkg: github.com/shoaldb/shoal/sqlfront, desc: partition knows no SQL }
        txn:
          files: ["**/txn/**", "!$test"]
          deny:
            - { pkg: github.com/shoaldb/shoal/sqlfront, desc: txn knows no SQL }
        core:
          files: ["**/partition/**", "**/txn/**", "**/sqlfront/**", "!**/*test/**", "!$test"]
          deny:
            - { pkg: github.com/shoaldb/shoal/mgmt, desc: only node imports mgmt }
            - { pkg: github.com/shoaldb/shoal/node, desc: node does the wiring }
            - { pkg: google.golang.org/grpc, desc: only node imports gRPC }
        wire:
          files: ["**/sqlfront/wire/**"]
          deny:
            - { pkg: github.com/dolthub, desc: the protocol does not depend on the engine }
            - { pkg: vitess.io, desc: the protocol does not depend on the engine }
    gocognit:
      min-complexity: 40
    gocritic:
      disabled-checks: [appendAssign] # encoders append to one slice and keep another
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    generated: strict
    presets: [std-error-handling, common-false-positives]
    rules:
      - { linters: [revive], text: "method WithId should be" } # go-mysql-server's interfaces spell it so

formatters:
  enable: [gofmt, goimports]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
