.PHONY: test-upgrade
test-upgrade: build kubernetes opentofu $(RELEASES) ## Upgrade from each release in hack/releases.txt, and check that no public name is gone.
	$(GO_TEST) -tags upgrade -count=1 -timeout=15m $(TESTFLAGS) ./test/upgrade

bin/releases/%: hack/build-release.sh
	hack/build-release.sh $*
	@touch $@
