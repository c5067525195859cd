.PHONY: test-pull
test-pull: build kubernetes source-tools ## Run Pull mode's tests, and the system, chart and diff tests in that mode.
	PULL=1 GOGC=300 $(GO_TEST) -tags pull,sources -count=1 -timeout=20m -p=4 $(TESTFLAGS) \
		./test/pull ./test/system ./test/plugin ./test/sources -ginkgo.label-filter=pull
