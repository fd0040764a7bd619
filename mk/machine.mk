# Tests of the static archive and package on an emulated machine, with a real kernel and systemd. They are not part of CI.

MACHINE_DIR := .deps/machine
CASES ?= .

.PHONY: test-machine machine-tools

test-machine: $(MACHINE_DIR)/root.img dist-static-amd64 deb-amd64 ## Test the package, the units, power cuts, bad sectors, the clock and LUKS on an emulated machine (CASES=regexp)
	CGO_ENABLED=0 GOOS=linux GOARCH=amd64 $(GO) test -c -tags $(GO_TAGS),machine -o $(MACHINE_DIR)/machine.test ./machine
	CGO_ENABLED=0 $(GO) test -tags $(GO_TAGS),machine -v -count=1 -timeout=0 ./machine -run TestMachine -cases '$(CASES)' \
		-guest "$(abspath $(MACHINE_DIR))" -archive "$$PWD/$$($(dist) name static/amd64)" -package "$$PWD/$$($(deb) name amd64)"

$(MACHINE_DIR)/root.img: machine/guest.sh | machine-tools
	$< $(@D)

machine-tools:
	@for tool in qemu-system-x86_64 swtpm mmdebstrap; do command -v $$tool >/dev/null || \
		{ echo "$$tool is missing. On Debian: sudo apt-get install qemu-system-x86 swtpm mmdebstrap" >&2; exit 1; }; done
