# SPDX-License-Identifier: GPL-2.0-only OR MIT
# The benchmarks. The top Makefile includes this.

.PHONY: bench bench-speed bench-native bench-sweep bench-profile bench-sharing bench-scaling \
	bench-wall bench-ipsec bench-applications bench-crc bench-congestion cross-arm64

help::
	@echo 'make bench [KERNEL=6.12|7.3]            every benchmark in counted time but the sweep'
	@echo 'make bench-speed [KERNEL=6.12|7.3]      compare with rxe, siw and TCP'
	@echo 'make bench-applications [PROGRAMS=list] run NVMe-oF, MPI and more over rove, rxe and TCP'
	@echo 'make bench-ipsec                        compare with TCP, both over ESP'
	@echo 'make bench-native [LOADS=list]          compare with rxe and TCP, on this CPU'
	@echo 'make bench-sweep [KERNEL=6.12|7.3]      compare with rxe over sizes, MTUs and QPs'
	@echo 'make bench-profile [LOADS=list]         count instructions by function'
	@echo 'make bench-sharing [LOADS=list]         count the cache lines that move between 8 CPUs'
	@echo 'make bench-scaling                      compare two threads with one, in wall time'
	@echo 'make bench-wall [LINK=veth|virtio]      compare with rxe under perftest, in wall time'
	@echo 'make bench-crc                          time copy and CRC on this CPU, beside ISA-L'
	@echo 'make bench-congestion [PARTS=list]      just the benchmarks of congestion and loss'
	@echo 'make cross-arm64                        compile the module for arm64'

bench: bench-speed bench-ipsec bench-congestion

bench-speed:
	@scripts/deps build guest bench
	@$(MAKE) -s $(BUILD)/rove-load
	@tests/bench/compare --kernel $(KERNEL)

bench-ipsec:
	@scripts/deps build guest
	@$(MAKE) -s $(BUILD)/rove-load
	@tests/bench/compare --kernel $(KERNEL) ipsec

bench-applications:
	@scripts/deps build guest test
	@tests/bench/applications/run --kernel $(KERNEL) $(PROGRAMS)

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

bench-sharing:
	@scripts/deps build guest
	@$(MAKE) -s $(BUILD)/rove-load $(BUILD)/line-counter.so
	@tests/bench/sharing --kernel $(KERNEL) $(LOADS)

bench-scaling:
	@scripts/deps build guest
	@$(MAKE) -s $(BUILD)/rove-load
	@scripts/guest --kernel $(KERNEL) --parallel --timeout 3600 -- tests/bench/scaling-guest

bench-wall:
	@scripts/deps build guest
	@tests/bench/wall --kernel $(KERNEL) $(or $(LINK),veth)

bench-crc:
	@scripts/deps build bench
	@$(MAKE) -s $(BUILD)/crc-bench
	@$(BUILD)/crc-bench --benchmark_repetitions=9 --benchmark_min_time=0.1 \
		--benchmark_enable_random_interleaving --benchmark_display_aggregates_only \
		--benchmark_out=$(BUILD)/crc-bench.json | grep -E '^Benchmark|_median|ERROR'

bench-congestion:
	@scripts/deps build guest bench
	@tests/bench/congestion/run --kernel $(KERNEL) $(PARTS)

cross-arm64:
	@scripts/deps build cross
	@kernel=$$(scripts/cache/kernel 7.3-arm64) && $(MAKE) -s module KDIR=$$kernel/build W=1 KCFLAGS=-Werror

$(BUILD)/%-counter.so: tests/bench/plugins/%-counter.cpp tests/bench/plugins/plugin.hpp \
		tests/programs/load/marks.hpp
	$(CXX) $(ROVE_CXXFLAGS) -Itests $(CPPFLAGS) $(CXXFLAGS) -fPIC -shared $(LDFLAGS) -o $@ $<

$(BUILD)/yield.so: tests/bench/applications/yield.c
	@mkdir -p $(@D)
	$(CC) -O2 -Wall -Wextra -fPIC -shared $(LDFLAGS) -o $@ $< -Wl,--no-as-needed -libverbs

$(BUILD)/crc-bench: $(BUILD)/tests/bench/crc_bench.o $(NATIVE_CRC)
	$(CXX) $(LDFLAGS) -o $@ $^ -lbenchmark -lisal -pthread
