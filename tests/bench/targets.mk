# SPDX-License-Identifier: GPL-2.0-only OR MIT
# The benchmarks of speed. The top Makefile includes this.

.PHONY: bench bench-speed bench-native bench-sweep bench-profile bench-wall bench-crc cross-arm64

help::
	@echo 'make bench [KERNEL=6.12|7.3]            every benchmark in counted time but the sweep'
	@echo 'make bench-speed [KERNEL=6.12|7.3]      compare with rxe, siw and TCP'
	@echo 'make bench-native [LOADS=list]          compare with rxe and TCP, on this CPU'
	@echo 'make bench-sweep [KERNEL=6.12|7.3]      compare with rxe over sizes, MTUs and QPs'
	@echo 'make bench-profile [LOADS=list]         count instructions by function'
	@echo 'make bench-wall [LINK=veth|virtio]      compare with rxe under perftest, in wall time'
	@echo 'make bench-crc                          time copy and CRC on this CPU, beside ISA-L'
	@echo 'make cross-arm64                        compile the module for arm64'

bench: bench-speed

bench-speed:
	@scripts/deps build guest bench
	@$(MAKE) -s $(BUILD)/rove-load
	@tests/bench/compare --kernel $(KERNEL)

bench-native:
	@scripts/deps build guest test bench
	@tests/bench/native $(LOADS)

bench-sweep:
	@scripts/deps build guest
	@$(MAKE) -s $(BUILD)/rove-load
	@tests/bench/compare --kernel $(KERNEL) sweep

bench-profile:
	@scripts/deps build guest
	@$(MAKE) -s $(BUILD)/rove-load $(BUILD)/instruction-counter.so
	@tests/bench/profile --kernel $(KERNEL) $(LOADS)

bench-wall:
	@scripts/deps build guest
	@tests/bench/wall --kernel $(KERNEL) $(or $(LINK),veth)

bench-crc:
	@scripts/deps build bench
	@$(MAKE) -s $(BUILD)/crc-bench
	@$(BUILD)/crc-bench --benchmark_repetitions=9 --benchmark_min_time=0.1 \
		--benchmark_enable_random_interleaving --benchmark_display_aggregates_only \
		--benchmark_out=$(BUILD)/crc-bench.json | grep -E '^Benchmark|_median|ERROR'

cross-arm64:
	@scripts/deps build cross
	@kernel=$$(scripts/kernel 7.3-arm64) && $(MAKE) -s module KDIR=$$kernel/build W=1 KCFLAGS=-Werror

$(BUILD)/instruction-counter.so: tests/bench/counter/plugin.cpp tests/bench/marks.hpp
	$(CXX) $(ROVE_CXXFLAGS) -Itests $(CPPFLAGS) $(CXXFLAGS) -fPIC -shared $(LDFLAGS) -o $@ $<

# The module's CRC routines in a program. kernel.h stands in for all of the kernel's headers.
NATIVE := $(BUILD)/tests/bench/crc
NATIVE_X86 := $(filter x86_64-%,$(shell $(CC) -dumpmachine 2>/dev/null))
NATIVE_CRC := $(NATIVE)/crc.o $(if $(NATIVE_X86),$(NATIVE)/crc32_clmul.o)
NATIVE_HEADERS := $(addprefix $(NATIVE)/include/, asm/cpufeature.h asm/fpu/api.h \
	$(patsubst %,linux/%.h,crc32 kasan-checks kernel linkage string types))
NATIVE_CC = $(CC) -O2 -Wall -fno-strict-aliasing -Wa,--noexecstack \
	$(if $(NATIVE_X86),-DCONFIG_X86_64) -Itests -Ikernel -I$(NATIVE)/include \
	-include tests/bench/crc/kernel.h -MMD -MP -c -o $@ $<

$(NATIVE_HEADERS):
	@mkdir -p $(@D) && touch $@
$(NATIVE)/crc.o: tests/bench/crc/crc.c | $(NATIVE_HEADERS)
	$(NATIVE_CC)
$(NATIVE)/crc32_clmul.o: kernel/proto/crc32_clmul.S | $(NATIVE_HEADERS)
	$(NATIVE_CC)
-include $(wildcard $(NATIVE)/*.d)

$(BUILD)/rove-load: $(NATIVE_CRC)

$(NATIVE)/crc_test.o: QUICKLY := -Og -g0
$(BUILD)/provider-tests: $(NATIVE)/crc_test.o $(NATIVE_CRC)

$(BUILD)/crc-bench: $(NATIVE)/crc_bench.o $(NATIVE_CRC)
	$(CXX) $(LDFLAGS) -o $@ $^ -lbenchmark -lisal -pthread
