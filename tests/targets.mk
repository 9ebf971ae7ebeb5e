# SPDX-License-Identifier: GPL-2.0-only OR MIT
# The programs that tests and benchmarks run, and the long forms of the tests.
# The top Makefile includes this.

.PHONY: soak coverage

help::
	@echo 'make soak [ONLY=pattern] [SEED=n]       the long forms of the tests, under sanitizers'
	@echo 'make coverage [ONLY=pattern]            the lines of the module that the tests run'

soak coverage:
	@scripts/deps build exporter guest test fuzz
	@scripts/run-soak $(if $(filter coverage,$@),--coverage) \
		$(if $(ONLY),--only '$(ONLY)') $(if $(SEED),--seed '$(SEED)')

objects_in = $(patsubst %.cpp,$(BUILD)/%.o,$(wildcard $(addsuffix /*.cpp,$(1))))
of_provider = $(addprefix $(BUILD)/providers/rove/,$(1))
SUPPORT := $(call objects_in,tests/support)

# Optimizing these takes far longer than running them.
$(call objects_in,tests/integration/verbs tests/unit tests/unit/provider): QUICKLY := -Og -g0
$(call objects_in,tests/programs/stress): QUICKLY := -O1 -g0

$(BUILD)/tests/%.o: tests/%.cpp
	@mkdir -p $(@D)
	$(CXX) $(ROVE_CXXFLAGS) -Itests -Iproviders $(CPPFLAGS) $(CXXFLAGS) $(QUICKLY) -c -o $@ $<

# The module's CRC routines in a program. kernel.h stands in for all of the kernel's headers.
NATIVE := $(BUILD)/tests/support/crc
NATIVE_X86 := $(filter x86_64-%,$(shell $(CC) -dumpmachine 2>/dev/null))
NATIVE_CRC := $(NATIVE)/crc.o $(if $(NATIVE_X86),$(NATIVE)/crc32_clmul.o)
NATIVE_HEADERS := $(addprefix $(NATIVE)/include/, asm/cpufeature.h asm/fpu/api.h \
	$(patsubst %,linux/%.h,crc32 kasan-checks kernel linkage string types))
NATIVE_CC = $(CC) -O2 -Wall -fno-strict-aliasing -Wa,--noexecstack \
	$(if $(NATIVE_X86),-DCONFIG_X86_64) -Itests -Ikernel -I$(NATIVE)/include \
	-include tests/support/crc/kernel.h -MMD -MP -c -o $@ $<

$(NATIVE_HEADERS):
	@mkdir -p $(@D) && touch $@
$(NATIVE)/crc.o: tests/support/crc/crc.c | $(NATIVE_HEADERS)
	$(NATIVE_CC)
$(NATIVE)/crc32_clmul.o: kernel/proto/crc32_clmul.S | $(NATIVE_HEADERS)
	$(NATIVE_CC)

$(BUILD)/rove-load: $(call objects_in,tests/programs/load) $(SUPPORT) $(NATIVE_CRC)
	$(CXX) $(LDFLAGS) -o $@ $^ -libverbs -lrdmacm -pthread

$(BUILD)/rove-flows: $(call objects_in,tests/programs/flows) $(SUPPORT) \
		$(BUILD)/tests/programs/load/load.o
	$(CXX) $(LDFLAGS) -o $@ $^ -libverbs -lmnl -pthread

$(BUILD)/rove-crowd: $(call objects_in,tests/programs/crowd) $(SUPPORT)
	$(CXX) $(LDFLAGS) -o $@ $^ -libverbs -pthread

$(BUILD)/rove-stress: $(call objects_in,tests/programs/stress) $(SUPPORT) \
		$(call of_provider,attributes.o command.o layout.o libibverbs.o method.o refusals.o)
	$(CXX) $(LDFLAGS) -o $@ $^ -libverbs -lz -pthread

# rove-bugs-asan is the same, with AddressSanitizer.
BUGS_CC = $(CC) -std=gnu11 -O1 -g -Wall -Wextra -D_GNU_SOURCE -rdynamic $(LDFLAGS) \
	-o $@ $(filter %.c,$^) -libverbs
$(BUILD)/rove-bugs: $(wildcard tests/programs/bugs/*.[ch])
	@mkdir -p $(@D)
	$(BUGS_CC)
$(BUILD)/rove-bugs-asan: $(wildcard tests/programs/bugs/*.[ch])
	@mkdir -p $(@D)
	$(BUGS_CC) -fsanitize=address

$(BUILD)/listen-first.so: tests/programs/listen-first.c
	@mkdir -p $(@D)
	$(CC) -O2 -Wall -Wextra -fPIC -shared $(LDFLAGS) -o $@ $< -lrdmacm

# These need a device, so test_googletest.py beside them runs them.
$(BUILD)/verbs-tests: $(call objects_in,tests/integration/verbs) $(SUPPORT)
	$(CXX) $(LDFLAGS) -o $@ $^ -libverbs -lgtest_main -lgtest -pthread

# A 32-bit program. The kernel's headers serve both sizes; Debian's link to them conflicts with
# its cross compilers.
$(BUILD)/rove-narrow: tests/programs/narrow/main.cpp include/rove/abi.h \
		$(addprefix providers/rove/,command.cpp method.cpp refusals.cpp) \
		$(wildcard providers/rove/*.hpp)
	$(CXX) -m32 -static -std=c++20 -Wall -Wextra -D_FILE_OFFSET_BITS=64 -Iinclude -Iproviders \
		-idirafter /usr/include/$(shell $(CXX) -print-multiarch) -o $@ $(filter %.cpp,$^)
