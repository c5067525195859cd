.PHONY: test-sources
test-sources: build kubernetes source-tools ## Run the tests that need helm, an OCI registry and Git servers.
	$(GO_TEST) -tags sources -count=1 -timeout=15m $(TESTFLAGS) ./test/sources

bench: source-tools

.PHONY: source-tools
source-tools: ## Fetch helm and an OCI registry, for the tests.
	@hack/fetch-source-tools.sh
