# The promise that programs written against a release keep working.

RELEASES := 94b5d32 affae6c
APIDIFF_VERSION := v0.0.0-20261121134650-e1094eeca1b5

.PHONY: check-api

check-api: zenoh .deps/bin/apidiff ## Fail on an incompatible change to the exported Go API since any release
	scripts/api-check.sh "$(CURDIR)/.deps/bin/apidiff" $(RELEASES)

.deps/bin/apidiff:
	GOBIN="$(CURDIR)/.deps/bin" $(GO) install golang.org/x/exp/cmd/apidiff@$(APIDIFF_VERSION)
