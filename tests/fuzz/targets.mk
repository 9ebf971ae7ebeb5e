# SPDX-License-Identifier: GPL-2.0-only OR MIT
# kernel/proto/ in user space, under libFuzzer. The top Makefile includes this.

FUZZ := $(BUILD)/fuzz
FUZZERS := $(patsubst tests/fuzz/%.c,$(FUZZ)/%,$(wildcard tests/fuzz/*.c))
# kernel.h stands in for all of these, which are empty.
FUZZ_HEADERS := $(patsubst %,$(FUZZ)/include/linux/%.h,bitfield bitmap bitops bits crc32 \
	kasan-checks kernel limits list log2 math math64 minmax sizes string time64)

.PHONY: fuzzers

fuzzers: $(FUZZERS)

$(FUZZ_HEADERS):
	@mkdir -p $(@D) && touch $@

$(FUZZ)/packet: $(addprefix kernel/proto/,crc32.c icrc.c packet.c)
$(addprefix $(FUZZ)/,dcqcn recovery sequence): $(FUZZ)/%: kernel/proto/%.c

$(FUZZERS): $(FUZZ)/%: tests/fuzz/%.c $(wildcard tests/fuzz/*.h kernel/proto/*.h) | $(FUZZ_HEADERS)
	clang -O1 -g -Wall -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all -Ikernel \
		-I$(FUZZ)/include -include tests/fuzz/kernel.h -o $@ $(filter %.c,$^) -lz
