FUZZTIME ?= 1m

BUNDLES_TEST = SLUICE_BUNDLES="$(abspath $(or $(BUNDLES),$(error Set BUNDLES to a folder of *.yaml and *.yaml.gz files)))" \
	$(GO_TEST) -count=1 -timeout=30m -v ./test/bundles

.PHONY: test-bundles
test-bundles: build kubernetes ## Roll out each file of manifests in the folder BUNDLES, twice.
	$(BUNDLES_TEST)

.PHONY: fuzz
fuzz: ## Fuzz each parser, for FUZZTIME.
	$(GO_TEST) ./internal/source/tree -run='^$$' -fuzz=FuzzBuild -fuzztime=$(FUZZTIME)
	$(GO_TEST) ./internal/source/remote -run='^$$' -fuzz=FuzzIndex -fuzztime=$(FUZZTIME)
	$(GO_TEST) ./internal/manifest -run='^$$' -fuzz=FuzzValues -fuzztime=$(FUZZTIME)
	$(GO_TEST) ./internal/manifest -run='^$$' -fuzz=FuzzHooks -fuzztime=$(FUZZTIME)
	$(GO_TEST) ./internal/manifest -run='^$$' -fuzz=FuzzRead -fuzztime=$(FUZZTIME)
	$(GO_TEST) ./internal/manifest -run='^$$' -fuzz=FuzzSubstitution -fuzztime=$(FUZZTIME)
