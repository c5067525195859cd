VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null)
# Unless RUNNER_IMG names another, the manager runs IMG with -runner after its name.
RUNNER_TAG = $(or $(RUNNER_IMG),$(shell echo '$(IMG)' | sed -E 's/(:[^:\/]+)?$$/-runner\1/'))
CONTAINER_TOOL ?= docker
E2E_WORKLOAD_IMG ?= registry.k8s.io/pause:3.10
E2E_SHELL_IMG ?= busybox:1.37
E2E_PROMETHEUS_IMG ?= prom/prometheus:v2.42.0
PROVIDER = dist/infrastructure-sluice/$(VERSION)
CLUSTER_API_MANAGER := bin/cluster-api-manager

# The user's own kubectl comes first, since it may be the one that can log in.
WITH_KUBECTL = PATH="$$PATH:$(abspath $(or $(KUBEBUILDER_ASSETS),bin/kubernetes))"
KUBECTL := $(if $(shell command -v kubectl),,kubernetes)
RENDER = $(WITH_KUBECTL) hack/render.sh $(1) '$(IMG)' '$(RUNNER_IMG)'

.PHONY: docker-build
docker-build: ## Build the image IMG, and the runner's. PLATFORMS=linux/amd64,linux/arm64 builds for both.
	$(CONTAINER_TOOL) build $(PLATFORMS:%=--platform %) --build-arg VERSION=$(VERSION) --target manager --tag $(IMG) .
	$(CONTAINER_TOOL) build $(PLATFORMS:%=--platform %) --build-arg VERSION=$(VERSION) --target runner --tag $(RUNNER_TAG) .

.PHONY: docker-push
docker-push: ## Push them.
	$(CONTAINER_TOOL) push $(IMG)
	$(CONTAINER_TOOL) push $(RUNNER_TAG)

.PHONY: build-installer
build-installer: $(KUBECTL) ## Write the whole install, with IMG, to dist/install.yaml.
	@mkdir -p dist
	@$(call RENDER,config/default) >dist/install.yaml
	@echo Wrote dist/install.yaml

# clusterctl would take the ${...} in the CRDs' descriptions for its variables, so each $ is doubled.
.PHONY: build-clusterctl
build-clusterctl: $(KUBECTL) ## Write a provider's files for clusterctl to dist/infrastructure-sluice/VERSION.
	@echo '$(VERSION)' | grep -qE '^v[0-9]+\.[0-9]+\.[0-9]+' || { echo 'clusterctl needs a version such as VERSION=v0.1.0' >&2; exit 1; }
	@mkdir -p $(PROVIDER)
	@components=$$($(call RENDER,config/clusterctl)) && \
		printf '%s\n' "$$components" | sed 's/[$$]/&&/g' >$(PROVIDER)/infrastructure-components.yaml
	@cp metadata.yaml config/clusterctl/cluster-template*.yaml $(PROVIDER)
	@echo Wrote $(PROVIDER)

.PHONY: install
install: $(KUBECTL) ## Install the CRDs in the current context.
	@$(WITH_KUBECTL) kubectl apply --server-side --kustomize config/crd

.PHONY: uninstall
uninstall: $(KUBECTL) ## Remove the CRDs from the current context, unless Sluice still manages something.
	@$(WITH_KUBECTL) KUSTOMIZATION=config/crd hack/undeploy.sh

.PHONY: run
run: build ## Run the manager here, against the current context. Syncers run IMG, and ARGS adds flags.
	bin/manager --syncer-image='$(IMG)' --runner-image='$(RUNNER_TAG)' $(ARGS)

.PHONY: deploy
deploy: build-installer ## Install or upgrade Sluice, with IMG, in the current context.
	@$(WITH_KUBECTL) kubectl apply --server-side --filename dist/install.yaml

.PHONY: undeploy
undeploy: $(KUBECTL) ## Remove Sluice from the current context, unless it still manages something.
	@$(WITH_KUBECTL) hack/undeploy.sh

.PHONY: test-go-install
test-go-install: build-installer kubernetes ## Run a rollout with the binary from `go install`, and the installer.
	$(GO_TEST) -count=1 ./test/goinstall -installer=$(abspath dist/install.yaml)

.PHONY: test-alerts
test-alerts: ## Test the alerts, with promtool.
	@mkdir -p bin
	sed '1,/^spec:/d' config/components/prometheus/alerts.yaml >bin/alerts.yaml
	PATH="$$PATH:$(CURDIR)/bin/prometheus" promtool test rules test/alerts/alerts_test.yaml

ifneq ($(filter test-e2e,$(MAKECMDGOALS)),)
ifeq ($(E2E_CONTEXT),)
$(error test-e2e installs and removes things on a real cluster. Name one that it may change: E2E_CONTEXT=kind-kind)
endif
endif

.PHONY: test-e2e
test-e2e: e2e-parts $(KUBECTL) ## Test IMG with real pods, on the cluster E2E_CONTEXT, which it changes.
	$(WITH_KUBECTL) bin/ginkgo --procs=4 --timeout=20m $(E2E_FLAGS) bin/e2e.test -- \
		-change-context='$(E2E_CONTEXT)' -image='$(IMG)' -runner-image='$(RUNNER_IMG)' -workload-image='$(E2E_WORKLOAD_IMG)' -shell-image='$(E2E_SHELL_IMG)' \
		-prometheus-image='$(E2E_PROMETHEUS_IMG)' -cluster-api-manager=$(abspath $(CLUSTER_API_MANAGER)) -cluster-api-crds=$(realpath $(CLUSTER_API_CRDS))

.PHONY: e2e-parts
e2e-parts: plugin $(CLUSTER_API_MANAGER) $(CLUSTER_API_CRDS)
	go build -o bin/ginkgo github.com/onsi/ginkgo/v2/ginkgo
	$(GO_TEST) -c -o bin/e2e.test ./test/e2e

.PHONY: image-roots
image-roots: build opentofu
	hack/image-root.sh bin/image/manager bin/manager
	hack/image-root.sh bin/image/runner bin/manager bin/opentofu/tofu
	hack/image-root.sh bin/image/prometheus bin/prometheus/prometheus
