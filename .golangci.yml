version: "2"
run:
  timeout: 15m
  build-tags: [tofu]
linters:
  default: standard
  enable:
  - bodyclose
  - containedctx
  - copyloopvar
  - depguard
  - errorlint
  - exhaustive
  - ginkgolinter
  - gocognit
  - gocritic
  - misspell
  - modernize
  - nilerr
  - noctx
  - nolintlint
  - revive
  - unconvert
  - unparam
  - usestdlibvars
  settings:
    depguard:
      rules:
        api:
          files: ["**/api/*/v1*/*.go"]
          deny:
          - {pkg: github.com/sluice-fleet/sluice, desc: other programs import the API}
          - {pkg: sigs.k8s.io/controller-runtime, desc: other programs import the API}
        rollout:
          files: ["**/internal/rollout/**"]
          deny:
          - {pkg: sigs.k8s.io/controller-runtime, desc: decisions have no client}
          - {pkg: k8s.io/client-go, desc: decisions have no client}
          - {pkg: k8s.io/utils/clock, desc: decisions are given the time}
        controllers:
          files: ["**/internal/controller/**", "!$test"]
          deny:
          - {pkg: github.com/sluice-fleet/sluice/internal/controller, desc: controllers meet only through the API}
          - {pkg: github.com/sluice-fleet/sluice/internal/syncer, desc: the manager never talks to a member}
        product:
          files: ["**/internal/**", "**/cmd/**", "!$test"]
          deny:
          - {pkg: github.com/sluice-fleet/sluice/test, desc: stand-ins stay outside the product}
    errcheck:
      exclude-functions: [fmt.Fprintln]
    exhaustive:
      default-signifies-exhaustive: true
    nolintlint:
      require-explanation: true
      require-specific: true
    staticcheck:
      dot-import-whitelist:
      - github.com/onsi/ginkgo/v2
      - github.com/onsi/gomega
      - github.com/sluice-fleet/sluice/test/harness
  exclusions:
    presets: [std-error-handling]
    rules:
    # Ginkgo and Gomega are meant to be read without prefixes.
    - {path: "(_test\\.go$|test/harness/)", linters: [revive], text: dot-imports}
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/sluice-fleet/sluice]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
