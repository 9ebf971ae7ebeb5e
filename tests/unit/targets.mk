# SPDX-License-Identifier: GPL-2.0-only OR MIT
# The unit tests that run on this machine. The top Makefile includes this.

$(BUILD)/unit-tests: $(call objects_in,tests/unit tests/unit/provider) $(NATIVE_CRC) \
		$(call of_provider,attributes.o completion_queue.o layout.o libibverbs.o mapping.o wqe.o)
	$(CXX) $(LDFLAGS) -o $@ $^ -lgtest_main -lgtest -pthread

# The module's protocol code in user space, under libFuzzer.
FUZZ := $(BUILD)/fuzz
FUZZERS := $(patsubst tests/unit/fuzz/%.c,$(FUZZ)/%,$(wildcard tests/unit/fuzz/*.c))
FUZZ_SOURCES := $(wildcard kernel/*/*.[ch] tests/unit/fuzz/*.h tests/unit/sim/*)
# kernel.h stands in for all of these, which are empty.
FUZZ_HEADERS := $(patsubst %,$(FUZZ)/include/%.h,net/inet_ecn net/ipv6 rdma/ib_mad \
	trace/define_trace \
	$(addprefix linux/,atomic bitfield bitmap bitops bits compiler cpumask crc32 hrtimer \
		if_ether kasan-checks kernel limits list log2 math math64 minmax mutex percpu sizes \
		slab spinlock string ktime time64 timer xarray))
FUZZ_VERBS := $(FUZZ)/include/rdma/ib_verbs.h

.PHONY: fuzzers

fuzzers: $(FUZZERS) $(FUZZ)/rule

$(FUZZ_HEADERS):
	@mkdir -p $(@D) && touch $@

# libibverbs has the same constants as ib_core, as IBV_ for IB_.
$(FUZZ_VERBS): tests/unit/fuzz/verbs.h $(FUZZ_SOURCES)
	@mkdir -p $(@D)
	grep -ohE '\bIB_(ACCESS|EVENT|QPS?|WC|WR)_\w+' $(FUZZ_SOURCES) | sort -u | \
		sed 's/IB_\(.*\)/#define & IBV_\1/' | cat $< - >$@

$(FUZZ)/packet: $(addprefix kernel/proto/,crc32.c icrc.c packet.c)
$(FUZZ)/dcqcn: kernel/cc/dcqcn.c
$(FUZZ)/aimd: $(addprefix kernel/cc/,aimd.c algorithms.c dcqcn.c)
$(FUZZ)/link $(FUZZ)/peer: $(addprefix kernel/,cc/dcqcn.c proto/gso_probe.c proto/packet.c \
	proto/reorder.c) $(wildcard tests/unit/sim/*.c)

$(FUZZERS): $(FUZZ)/%: tests/unit/fuzz/%.c $(FUZZ_VERBS) | $(FUZZ_HEADERS)
	clang -O1 -g -Wall -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all -Ikernel \
		-Iinclude -Itests/unit -I$(FUZZ)/include -include tests/unit/fuzz/kernel.h \
		-o $@ $(filter %.c,$^) -lz

$(FUZZ)/rule: tests/unit/fuzz/rule.cpp $(addprefix tools/rovectl/,base.cpp commands/rule.cpp)
	@mkdir -p $(@D)
	clang++ -std=c++20 -g -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all \
		-Itools/rovectl -o $@ $^ -lfmt
