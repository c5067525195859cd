.PHONY: demo-ui
demo-ui: sandbox-parts prometheus ## Run a fleet worth looking at, and open it in a browser, until Ctrl-C.
	@$(SANDBOX) --members 5 --git --prometheus --run 'hack/demo-ui.sh $(ARGS)'

.PHONY: test-ui
test-ui: build kubernetes prometheus ## Drive the pages in Chromium. TESTFLAGS=-screenshots=folder keeps pictures.
	$(GO_TEST) -tags ui -count=1 -timeout=15m ./test/ui $(TESTFLAGS)

.PHONY: bench-ui
bench-ui: build kubernetes ## Measure the fleet's page, with 1,000 clusters and 25 Placements.
	$(GO_TEST) -tags ui -count=1 -timeout=30m -v ./test/ui -ginkgo.focus='large fleet' -clusters=1000 $(TESTFLAGS)

# Only this needs Node. The scripts are served as they are written.
.PHONY: lint-ui
lint-ui: ## Check the types of the pages' scripts.
	npm exec --yes --package=typescript@5.9.3 -- tsc --project internal/ui
