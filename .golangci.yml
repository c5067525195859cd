version: "2"
run:
  timeout: 15m
  build-tags: [pull, sources, tofu, ui, upgrade]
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
          - {pkg: github.com/sluice-fleet/sluice/internal, desc: other programs import the API}
          - {pkg: sigs.k8s.io/controller-runtime, desc: other programs import the API}
        decisions:
          files:
          - "**/internal/automation/*.go"
          - "**/internal/check/**"
          - "**/internal/dependency/*.go"
          - "**/internal/health/**"
          - "**/internal/notification/*.go"
          - "**/internal/provisioning/**"
          - "**/internal/rollout/**"
          - "**/internal/runview/**"
          - "**/internal/syncer/merge/**"
          - "**/internal/window/*.go"
          deny:
          - {pkg: sigs.k8s.io/controller-runtime, desc: decisions have no client}
          - {pkg: k8s.io/client-go, desc: decisions have no client}
          - {pkg: k8s.io/utils/clock, desc: decisions are given the time}
        shared:
          files:
          - "**/internal/rollout/**"
          - "**/internal/provisioning/**"
          - "**/internal/source/**"
          - "**/internal/manifest/**"
          - "**/internal/snapshot/**"
          - "**/internal/runs/**"
          - "**/internal/runview/**"
          deny:
          - {pkg: github.com/sluice-fleet/sluice/internal/cli, desc: a controller must be able to call this package}
          - {pkg: github.com/sluice-fleet/sluice/internal/controller, desc: the plugin must be able to call this package}
          - {pkg: github.com/spf13, desc: flags belong to internal/cli}
          - {pkg: k8s.io/cli-runtime, desc: printing belongs to internal/cli}
        content:
          files: ["**/internal/source/**", "**/internal/manifest/**", "!$test"]
          deny:
          - {pkg: github.com/sluice-fleet/sluice/internal/snapshot, desc: "content flows from source, through manifest, to snapshot"}
        cli:
          files: ["**/internal/cli/**", "**/internal/ui/**"]
          deny:
          - {pkg: github.com/sluice-fleet/sluice/internal/controller, desc: the plugin acts only through the API}
          - {pkg: github.com/sluice-fleet/sluice/internal/syncer$, desc: the plugin acts only through the API}
          - {pkg: github.com/sluice-fleet/sluice/internal/syncer/, desc: the plugin acts only through the API}
        view:
          files: ["**/internal/cli/view/**", "**/internal/ui/page/**"]
          deny:
          - {pkg: sigs.k8s.io/controller-runtime, desc: view only lays out what runview has worked out}
          - {pkg: k8s.io/client-go, desc: view only lays out what runview has worked out}
        # The syncer's packages are in this order, and each imports only those before it.
        member:
          files: ["**/internal/syncer/member/**", "!$test"]
          deny:
          - {pkg: github.com/sluice-fleet/sluice/internal/syncer, desc: member only connects}
        inventory:
          files: ["**/internal/syncer/inventory/**"]
          deny:
          - {pkg: github.com/sluice-fleet/sluice/internal/syncer/livecache, desc: inventory only stores}
          - {pkg: github.com/sluice-fleet/sluice/internal/syncer/apply, desc: inventory only stores}
          - {pkg: github.com/sluice-fleet/sluice/internal/syncer/monitor, desc: inventory only stores}
        livecache:
          files: ["**/internal/syncer/livecache/**"]
          deny:
          - {pkg: github.com/sluice-fleet/sluice/internal/syncer/apply, desc: livecache only watches}
          - {pkg: github.com/sluice-fleet/sluice/internal/syncer/monitor, desc: livecache only watches}
        apply:
          files: ["**/internal/syncer/apply/**"]
          deny:
          - {pkg: github.com/sluice-fleet/sluice/internal/syncer/monitor, desc: "monitor calls apply, and not the other way"}
        controllers:
          files: ["**/internal/controller/**", "!$test"]
          deny:
          - {pkg: github.com/sluice-fleet/sluice/internal/controller, desc: controllers meet only through the API}
          - {pkg: github.com/sluice-fleet/sluice/internal/syncer$, desc: the manager never talks to a member}
          - {pkg: github.com/sluice-fleet/sluice/internal/syncer/, desc: the manager never talks to a member}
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
