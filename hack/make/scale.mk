.PHONY: bench
bench: build kubernetes ## Measure speed and cost. ARGS='--small' only checks the benchmark itself.
	go build -o bin/bench ./hack/bench
	bin/bench $(ARGS)

.PHONY: chaos
chaos: build kubernetes ## Roll out amid faults. ARGS='--faults=200 --seed=1' are the defaults.
	go build -o bin/chaos ./hack/chaos
	bin/chaos $(ARGS)
