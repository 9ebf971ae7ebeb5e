# SPDX-License-Identifier: GPL-2.0-only OR MIT
# "make help" lists the targets.

KDIR	?= /lib/modules/$(shell uname -r)/build
BUILD	:= build
DESTDIR	?=
KERNEL	?= 6.12

CXXFLAGS ?= -O2 -g
ROVE_CXXFLAGS := -std=c++20 -Wall -Wextra -Wshadow -Iinclude -MMD -MP

# Debian's headers include their real release only in utsrelease.h.
RELEASE	:= $(shell cut -d'"' -f2 $(KDIR)/include/generated/utsrelease.h 2>/dev/null)
MODULE_DIR := $(BUILD)/module/$(RELEASE)
# BTF is only for tracing, so do without it rather than fail for want of pahole.
WITHOUT_BTF := $(if $(shell command -v pahole),,CONFIG_DEBUG_INFO_BTF_MODULES=)

LIBIBVERBS := $(realpath $(shell $(CXX) -print-file-name=libibverbs.so 2>/dev/null))
PROVIDER_DIR ?= $(dir $(LIBIBVERBS))libibverbs
PROVIDER := $(BUILD)/librove-rdmav34.so
# libibverbs looks for its own private ABI in the name, and one build serves them all.
LATER_ABIS := 57 59 64 65
PROVIDER_OBJECTS := $(patsubst %.cpp,$(BUILD)/%.o,$(wildcard providers/rove/*.cpp))

.PHONY: all module provider install demo shell test lint clean help
.DELETE_ON_ERROR:

all: module provider

help::
	@echo 'make [KDIR=dir]                         build the module and the provider'
	@echo 'make install [KDIR=dir] [DESTDIR=dir]   build and install, or stage, them'
	@echo 'make demo [KERNEL=6.1|6.12|debug]       show stock programs running in a guest'
	@echo 'make shell [KERNEL=6.1|6.12|debug]      open a shell in such a guest'
	@echo 'make test [LAYERS=list] [ONLY=pattern]  run every test, or some'
	@echo 'make lint                               run the linters'
	@echo 'make clean                              remove $(BUILD)/; cached kernels stay'

# Kbuild writes beside its sources, so each kernel gets a tree of links to them.
module:
	@test -n '$(RELEASE)' || { echo 'No kernel headers in $(KDIR).' \
		'Install them or set KDIR; "make demo" needs neither.' >&2; exit 1; }
	@mkdir -p $(MODULE_DIR)/tests
	@find $(MODULE_DIR) -type l -delete
	@cp -rs $(abspath Kbuild kernel include) $(MODULE_DIR)
	@cp -rs $(abspath tests/kunit) $(MODULE_DIR)/tests
	$(MAKE) -C $(KDIR) M=$(abspath $(MODULE_DIR)) $(WITHOUT_BTF) modules

provider: $(PROVIDER)

$(BUILD)/providers/%.o: providers/%.cpp
	@test -n '$(LIBIBVERBS)' || { echo 'The provider needs g++ and libibverbs-dev.' >&2; exit 1; }
	@mkdir -p $(@D)
	$(CXX) $(ROVE_CXXFLAGS) -fPIC -fno-exceptions -fno-rtti -D_FILE_OFFSET_BITS=64 \
		$(CPPFLAGS) $(CXXFLAGS) -c -o $@ $<

# Linked as C, so that any use of libstdc++ is an error.
$(PROVIDER): $(PROVIDER_OBJECTS) providers/rove/exports.map
	$(CC) -shared -Wl,-z,defs,--version-script=providers/rove/exports.map $(LDFLAGS) \
		-o $@ $(PROVIDER_OBJECTS) -ldl -pthread

install: all
	install -D -m 644 -t $(DESTDIR)/lib/modules/$(RELEASE)/updates $(MODULE_DIR)/rove.ko
	install -D -m 644 -t $(DESTDIR)$(PROVIDER_DIR) $(PROVIDER)
	for abi in $(LATER_ABIS); do \
		ln -sf $(notdir $(PROVIDER)) $(DESTDIR)$(PROVIDER_DIR)/librove-rdmav$$abi.so; \
	done
	install -D -m 644 -t $(DESTDIR)/etc/libibverbs.d providers/rove/rove.driver
	$(if $(DESTDIR),,depmod $(RELEASE))

demo:
	@scripts/deps build guest $(if $(filter debug,$(KERNEL)),test)
	@scripts/guest --kernel $(KERNEL) -- scripts/demo

shell:
	@scripts/deps build guest $(if $(filter debug,$(KERNEL)),test)
	@scripts/guest --kernel $(KERNEL) --interactive -- scripts/demo --shell

test:
	@scripts/deps build guest test
	@scripts/run-tests $(if $(ONLY),--only '$(ONLY)') $(LAYERS)

lint:
	@scripts/deps build test lint
	@scripts/lint

clean:
	rm -rf $(BUILD)

include tests/programs.mk $(wildcard tests/*/targets.mk)
-include $(wildcard $(BUILD)/*/*/*.d)
