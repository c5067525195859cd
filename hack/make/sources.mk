test bench: source-tools

.PHONY: source-tools
source-tools: ## Fetch helm and an OCI registry, for the tests.
	@hack/fetch-source-tools.sh
