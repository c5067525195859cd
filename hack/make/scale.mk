.PHONY: bench
bench: build kubernetes ## Measure speed and cost. ARGS='--small' only checks the benchmark itself.
	go build -o bin/bench ./hack/bench
	bin/bench $(if $(BUNDLES),--bundles=$(BUNDLES)) $(ARGS)

.PHONY: bench-bundles
bench-bundles: $(RELEASES) ## Time each file in the folder BUNDLES against kubectl apply, and against the first release.
	$(MAKE) bench BUNDLES=$(or $(BUNDLES),$(error Set BUNDLES to a folder of *.yaml and *.yaml.gz files)) ARGS='--only=bundles --release=$(abspath $<) $(ARGS)'

.PHONY: chaos
chaos: build kubernetes prometheus ## Roll out amid faults. ARGS='--faults=200 --seed=1' are the defaults.
	go build -o bin/chaos ./hack/chaos
	bin/chaos $(ARGS)
