# The fleet's demonstration, its benchmarks and the check of its alerts. See docs/guides/fleet.md.

FLEET_PROGRAMS := bin/static/$(GOARCH)

.PHONY: demo-fleet bench-fleet check-fleet-alerts

check-monitoring: check-fleet-alerts

check-fleet-alerts: $(PROMTOOL)
	$(PROMTOOL) test rules packaging/fleet-alerts_test.yml

demo-fleet: static-$(GOARCH) ## Run three nodes, their router and its page on loopback, until Ctrl-C
	scripts/demo-fleet.sh $(FLEET_PROGRAMS)

bench-fleet: static-$(GOARCH) ## Measure a router and a consumer with 1,000 nodes, and as root an idle node's bill (ARGS='-fleet-nodes 100 -fleet-idle 1m')
	SLIMHUB_TEST_PROGRAMS="$(CURDIR)/$(FLEET_PROGRAMS)" CGO_ENABLED=0 $(GO) test -run '^$$' -bench Slimfleet -benchtime 1x -timeout 90m ./e2e $(ARGS)
