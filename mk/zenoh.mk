# libzenohc: where it is, and the cgo flags that find it. See docs/internals/building.md.

ZENOH_PREFIX ?= $(CURDIR)/.deps/zenoh

# Go splits these flags at spaces, unless they are quoted.
cgo_flag = $(if $(word 2,$(1)),'$(1)',$(1))
zenoh_dir := $(if $(filter /%,$(firstword $(ZENOH_PREFIX))),,$(CURDIR)/)$(ZENOH_PREFIX)

export CGO_ENABLED := 1
export CGO_CFLAGS := -O2 $(call cgo_flag,-I$(CURDIR)/internal/zen/zenohc/compat) $(call cgo_flag,-I$(zenoh_dir)/include)
comma := ,
export CGO_LDFLAGS := $(call cgo_flag,-L$(zenoh_dir)/lib) $(call cgo_flag,-Wl$(comma)-rpath$(comma)$(zenoh_dir)/lib)

.PHONY: zenoh
zenoh: 64-bit ## Get libzenohc into .deps/zenoh, or check the one in ZENOH_PREFIX
	@scripts/libzenohc.sh $(if $(filter file,$(origin ZENOH_PREFIX)),get,check) "$(zenoh_dir)"
