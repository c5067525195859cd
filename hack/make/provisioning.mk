.PHONY: demo-provision
demo-provision: sandbox-parts opentofu aws-stand-in cluster-api ## From one apply to a cluster with an add-on, and back, on a local stand-in for AWS.
	@bin/sandbox --cluster-api --members 1 --unregistered 1 --run hack/demo-provision.sh

.PHONY: test-tofu
test-tofu: build kubernetes opentofu aws-stand-in cluster-api ## Run the tests that need tofu, the AWS provider, moto and Cluster API.
	$(GO_TEST) -tags tofu -count=1 -timeout=20m $(TESTFLAGS) ./test/tofu

.PHONY: opentofu
opentofu: ## Build tofu, unless the PATH has the right one.
	@hack/fetch-opentofu.sh tofu

.PHONY: aws-stand-in
aws-stand-in: ## Fetch moto and the AWS provider, which take 2 GB.
	@hack/fetch-opentofu.sh aws

.PHONY: cluster-api
cluster-api: bin/cluster-api-manager bin/clusterctl ## Build Cluster API's manager and clusterctl.

bin/cluster-api-manager: PACKAGE = sigs.k8s.io/cluster-api/core
bin/clusterctl: PACKAGE = sigs.k8s.io/cluster-api/cmd/clusterctl
# From a copy of our go.mod, so that they share the packages that are compiled already.
bin/cluster-api-manager bin/clusterctl: go.mod
	mkdir -p $@.mod
	cp go.mod go.sum $@.mod
	go get -modfile=$@.mod/go.mod $(PACKAGE)@$(CLUSTER_API_VERSION) sigs.k8s.io/cluster-api/api@$(CLUSTER_API_VERSION)
	go build -modfile=$@.mod/go.mod -o $@ $(PACKAGE)
	touch $@
