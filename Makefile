IMG ?= ghcr.io/sluice-fleet/sluice:dev
MEMBERS ?= 3
CLUSTER_API_VERSION := v1.14.2

# Passed through the environment, untouched, so that they may hold quotes and dollars.
override RUN := $(value RUN)
override MANIFESTS := $(value MANIFESTS)
export RUN MANIFESTS

# As in the image. With cgo, kustomize's support for Go plugins makes every binary much larger, and slow to link.
export CGO_ENABLED ?= $(if $(findstring -race,$(TESTFLAGS)),1,0)

TOOL := go tool -modfile=hack/tools/go.mod
# `make lint` does the vetting. Vetting here would analyze every dependency again, for minutes.
GO_TEST := go test -vet=off
CLUSTER_API_CRDS := bin/cluster-api-$(CLUSTER_API_VERSION)
SANDBOX := bin/sandbox --crds $(CLUSTER_API_CRDS)
RELEASES := $(addprefix bin/releases/,$(shell cat hack/releases.txt))
GENERATED := api/*/*/zz_generated.deepcopy.go config/crd/bases config/rbac/role.yaml docs/api.md

# Cached findings hold absolute paths, so a cache shared with another checkout reports that one's
# files, to which neither exclusions nor nolint comments apply.
export GOLANGCI_LINT_CACHE ?= $(CURDIR)/bin/lint-cache

.DEFAULT_GOAL := help
.DELETE_ON_ERROR:

.PHONY: help
help: ## List the targets.
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / { printf "%-18s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

.PHONY: demo
demo: sandbox-parts ## Start, stop, resume and roll back. MANIFESTS=file rolls out your own.
	@hack/demo.sh --check
	@$(SANDBOX) --members 3 --ready-after 5s --run hack/demo.sh

.PHONY: demo-gitops
demo-gitops: sandbox-parts ## Ship commits without a command, roll a bad one back, and join a cluster.
	@$(SANDBOX) --members 3 --unregistered 1 --git --prometheus --run hack/demo-gitops.sh

.PHONY: sandbox
sandbox: sandbox-parts ## Run a hub and MEMBERS clusters until Ctrl-C, or for RUN='command'.
	@$(SANDBOX) --members $(MEMBERS) $(if $(PULL),--pull) $(if $(PROMETHEUS),--prometheus) --run "$$RUN"

# The suites spend much of their time waiting, so four run at once. GOGC saves their API servers some work.
.PHONY: test
test: build kubernetes ## Run the tests, on real API servers.
	GOGC=300 $(GO_TEST) -count=1 -timeout=15m -p=4 $(TESTFLAGS) ./...

.PHONY: lint
lint: bin/golangci-lint ## Run go vet and golangci-lint.
	go vet -tags pull,sources,tofu,ui,upgrade ./...
	bin/golangci-lint run --allow-serial-runners

.PHONY: build
build: ## Build bin/manager.
	go build -o bin/manager ./cmd

.PHONY: manifests
manifests: ## Write the CRDs and the manager's role.
	$(TOOL) controller-gen crd paths=./api/... output:crd:dir=config/crd/bases
	$(TOOL) controller-gen rbac:roleName=sluice-manager paths=./internal/... output:rbac:dir=config/rbac

.PHONY: generate
generate: manifests ## Write those, the deep copies and the API reference.
	$(TOOL) controller-gen object paths=./api/...
	$(TOOL) crd-ref-docs --source-path=api --config=hack/api-docs.yaml --renderer=markdown --output-path=docs/api.md --log-level=error

.PHONY: verify
verify: ## Fail if generated files or go.mod are stale.
	@before=$$(mktemp -d) && trap 'rm -rf "$$before"' EXIT && \
		tar -cf - $(GENERATED) | tar -xf - -C "$$before" && \
		$(MAKE) --no-print-directory generate && \
		for path in $(GENERATED); do diff -ru "$$before/$$path" "$$path" || stale=1; done && \
		if [ -n "$$stale" ]; then echo "Generated files were stale. They are rewritten now; commit them." >&2; exit 1; fi
	go mod tidy -diff

.PHONY: kubernetes
kubernetes: $(if $(KUBEBUILDER_ASSETS),,bin/kubernetes) ## Fetch etcd, kube-apiserver and kubectl, unless KUBEBUILDER_ASSETS is set.

.PHONY: sandbox-parts
sandbox-parts: build kubernetes $(CLUSTER_API_CRDS)
	go build -o bin/sandbox ./hack/sandbox

bin/kubernetes: hack/fetch-kubernetes.sh hack/etcd/go.mod
	hack/fetch-kubernetes.sh

bin/golangci-lint: hack/fetch-golangci-lint.sh
	hack/fetch-golangci-lint.sh

$(CLUSTER_API_CRDS):
	go mod download sigs.k8s.io/cluster-api@$(CLUSTER_API_VERSION)
	mkdir -p $@.new
	install -m 644 "$$(go env GOMODCACHE)"/sigs.k8s.io/cluster-api@$(CLUSTER_API_VERSION)/core/config/crd/bases/*.yaml $@.new
	mv $@.new $@

include $(wildcard hack/make/*.mk)
