# SPDX-License-Identifier: GPL-2.0-only OR MIT
# "make help" lists the targets.

KDIR	?= /lib/modules/$(shell uname -r)/build
BUILD	:= build
DESTDIR	?=
# The kernel of benchmarks.
KERNEL	?= 7.3

PREFIX	?= /usr
SYSTEMD_DIR ?= /usr/lib/systemd/system
UDEV_DIR ?= /usr/lib/udev/rules.d

# rovectl only ever waits for the kernel, and optimizing it would treble the time to build rove.
TOOL_CXXFLAGS := $(or $(CXXFLAGS),-O0)
CXXFLAGS ?= -O2 -g
ROVE_CXXFLAGS := -std=c++20 -Wall -Wextra -Wshadow -Iinclude -MMD -MP

# Debian's headers include their real release only in utsrelease.h.
RELEASE	:= $(shell cut -d'"' -f2 $(KDIR)/include/generated/utsrelease.h 2>/dev/null)
MODULE_DIR := $(BUILD)/module/$(RELEASE)
# BTF is only for tracing, so do without it rather than fail for want of pahole.
WITHOUT_BTF := $(if $(shell command -v pahole),,CONFIG_DEBUG_INFO_BTF_MODULES=)

library = $(realpath $(shell $(CXX) -print-file-name=lib$(1).so 2>/dev/null))
LIBIBVERBS := $(call library,ibverbs)
PROVIDER_DIR ?= $(dir $(LIBIBVERBS))libibverbs
PROVIDER := $(BUILD)/librove-rdmav34.so
# libibverbs looks for its own private ABI in the name, and one build serves them all. Under
# the names after 65, which are not in use yet, the provider only says that it is too old.
LATER_ABIS := 57 59 64 65 $(shell seq 66 77)
PROVIDER_OBJECTS := $(patsubst %.cpp,$(BUILD)/%.o,$(wildcard providers/rove/*.cpp))

EXPORTER ?= $(if $(call library,prometheus-cpp-pull),yes,no)
TOOL_SOURCES := $(filter-out %exporter.cpp,$(wildcard tools/rovectl/*.cpp tools/rovectl/*/*.cpp))
TOOL_LIBRARIES := fmt ibverbs inih kmod mnl rdmacm
UNITS	:= rove.service rove@.service
ifeq ($(EXPORTER),yes)
TOOL_SOURCES += tools/rovectl/commands/exporter.cpp
TOOL_LIBRARIES += prometheus-cpp-pull prometheus-cpp-core
UNITS	+= rove-exporter.service
else ifeq ($(EXPORTER),no)
TOOL_SOURCES += tools/rovectl/commands/no_exporter.cpp
else
$(error EXPORTER must be yes or no)
endif
TOOL_OBJECTS := $(TOOL_SOURCES:%.cpp=$(BUILD)/%.o)

.PHONY: all module provider tool install install-module install-provider install-tool uninstall \
	demo shell test test-all lint clean help
.DELETE_ON_ERROR:

all: module provider tool

help::
	@echo 'make [KDIR=dir] [OFED=dir]              build the module, the provider and rovectl'
	@echo 'make install [KDIR=dir] [DESTDIR=dir]   build and install, or stage, them'
	@echo 'make uninstall [KDIR=dir]               remove what that installed'
	@echo 'make demo [KERNEL=6.1|6.12|7.3|...]     show stock programs running in a guest'
	@echo 'make shell [KERNEL=6.1|6.12|7.3|...]    open a shell in such a guest'
	@echo 'make test [LAYERS=list] [ONLY=pattern]  run the tests, or some'
	@echo 'make test-all                           those, and more kernels, arm64 and the packages'
	@echo 'make lint                               run the linters'
	@echo 'make clean                              remove $(BUILD)/; cached kernels stay'

# Kbuild writes beside its sources, so each kernel gets a tree of links to them.
module:
	@test -n '$(RELEASE)' || { echo 'No kernel headers in $(KDIR).' \
		'Install them or set KDIR; "make demo" needs neither.' >&2; exit 1; }
	@mkdir -p $(MODULE_DIR)/tests/unit $(MODULE_DIR)/tests/programs
	@find $(MODULE_DIR) -type l -delete
	@cp -rs $(abspath Kbuild kernel include) $(MODULE_DIR)
	@cp -rs $(abspath tests/unit/kunit tests/unit/sim) $(MODULE_DIR)/tests/unit
	@cp -rs $(abspath tests/programs/modules) $(MODULE_DIR)/tests/programs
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

tool: $(BUILD)/rovectl

$(BUILD)/tools/%.o: tools/%.cpp
	@mkdir -p $(@D)
	$(CXX) $(ROVE_CXXFLAGS) -Itools/rovectl $(CPPFLAGS) $(TOOL_CXXFLAGS) -c -o $@ $<

# Is newer than rovectl if that was linked with the other choice.
$(BUILD)/exporter-$(EXPORTER):
	@mkdir -p $(@D) && rm -f $(BUILD)/exporter-* && touch $@

$(BUILD)/rovectl: $(TOOL_OBJECTS) $(BUILD)/exporter-$(EXPORTER)
	$(CXX) $(LDFLAGS) -o $@ $(TOOL_OBJECTS) $(addprefix -l,$(TOOL_LIBRARIES)) -pthread

# Each part waits for all to be built, so that a failed build installs nothing.
install: all
	@$(MAKE) --no-print-directory -o module install-module install-provider install-tool

install-module: module
	install -D -m 644 -t $(DESTDIR)/lib/modules/$(RELEASE)/updates $(MODULE_DIR)/rove.ko
	$(if $(DESTDIR),,depmod $(RELEASE))

install-provider: provider
	install -D -m 644 -t $(DESTDIR)$(PROVIDER_DIR) $(PROVIDER)
	for abi in $(LATER_ABIS); do \
		ln -sf $(notdir $(PROVIDER)) $(DESTDIR)$(PROVIDER_DIR)/librove-rdmav$$abi.so; \
	done
	install -D -m 644 -t $(DESTDIR)/etc/libibverbs.d providers/rove/rove.driver

install-tool: tool
	install -D -t $(DESTDIR)$(PREFIX)/bin $(BUILD)/rovectl
	install -D -m 644 -t $(DESTDIR)$(PREFIX)/share/man/man8 tools/rovectl.8
	install -D -m 644 -t $(DESTDIR)$(PREFIX)/share/man/man5 tools/rove.conf.5
	install -D -m 644 tools/rovectl.bash $(DESTDIR)$(PREFIX)/share/bash-completion/completions/rovectl
	install -D -m 644 -t $(DESTDIR)$(UDEV_DIR) tools/system/90-rove.rules
	install -D -m 644 -t $(DESTDIR)$(SYSTEMD_DIR) $(addprefix tools/system/,$(UNITS))
	sed -i 's|=/usr/bin/|=$(PREFIX)/bin/|' $(addprefix $(DESTDIR)$(SYSTEMD_DIR)/,$(UNITS))
	test -e $(DESTDIR)/etc/rove/rove.conf || \
		install -D -m 644 -t $(DESTDIR)/etc/rove tools/system/rove.conf

# A rove.conf that has been edited stays. The headers may have gone by now.
uninstall: RELEASE := $(or $(RELEASE),$(shell uname -r))
uninstall: UNITS += rove-exporter.service
uninstall:
	rm -f $(DESTDIR)/lib/modules/$(RELEASE)/updates/rove.ko \
		$(DESTDIR)$(PROVIDER_DIR)/librove-rdmav*.so $(DESTDIR)/etc/libibverbs.d/rove.driver \
		$(addprefix $(DESTDIR)$(PREFIX)/,bin/rovectl share/man/man8/rovectl.8 \
			share/man/man5/rove.conf.5 share/bash-completion/completions/rovectl) \
		$(DESTDIR)$(UDEV_DIR)/90-rove.rules $(addprefix $(DESTDIR)$(SYSTEMD_DIR)/,$(UNITS)) \
		$(addprefix $(DESTDIR)/etc/systemd/system/multi-user.target.wants/,$(UNITS))
	rm -rf $(DESTDIR)/run/rove $(DESTDIR)/run/udev/rules.d/90-rove-netdevs.rules
	! cmp -s tools/system/rove.conf $(DESTDIR)/etc/rove/rove.conf || rm $(DESTDIR)/etc/rove/rove.conf
	for folder in /etc/rove /lib/modules/$(RELEASE)/updates; do \
		test ! -d $(DESTDIR)$$folder || rmdir --ignore-fail-on-non-empty $(DESTDIR)$$folder; \
	done
	$(if $(DESTDIR),,depmod $(RELEASE))

# The demo is on the kernel of Debian's stable release.
demo shell: KERNEL := $(if $(filter file,$(origin KERNEL)),6.12,$(KERNEL))
demo shell: GUEST_DEPS = build guest $(if $(filter debug,$(KERNEL)),test) $(findstring arm64,$(KERNEL))

demo:
	@scripts/deps $(GUEST_DEPS)
	@scripts/guest --kernel $(KERNEL) -- scripts/rig/demo

shell:
	@scripts/deps $(GUEST_DEPS)
	@scripts/guest --kernel $(KERNEL) --interactive -- scripts/rig/demo --shell

test:
	@scripts/deps build exporter guest test fuzz $(if $(filter more-kernels arm64%,$(LAYERS)),arm64)
	@scripts/run-tests $(if $(ONLY),--only '$(ONLY)') $(LAYERS)

test-all:
	@scripts/deps build exporter guest test fuzz arm64
	@scripts/run-tests --all

lint:
	@scripts/deps build exporter test lint package
	@scripts/lint

clean:
	rm -rf $(BUILD)

include packaging/targets.mk tests/targets.mk tests/unit/targets.mk tests/bench/targets.mk
-include $(wildcard $(foreach depth,*/*.d */*/*.d,$(addsuffix /$(depth),$(BUILD)/providers \
	$(BUILD)/tools $(BUILD)/tests)))
