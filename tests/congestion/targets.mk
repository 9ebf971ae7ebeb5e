# SPDX-License-Identifier: GPL-2.0-only OR MIT
# The benchmarks of congestion and loss. The top Makefile includes this.

.PHONY: bench bench-congestion

help::
	@echo 'make bench-congestion [PARTS=list]      just the benchmarks of congestion and loss'

bench: bench-congestion

bench-congestion:
	@scripts/deps build guest bench
	@$(MAKE) -s $(BUILD)/rove-load $(BUILD)/rove-flows $(BUILD)/rove-crowd
	@tests/congestion/plot $(BUILD)/congestion.png scripts/guest --kernel $(KERNEL) --counted \
		--timeout 3600 -- tests/congestion/measure $(PARTS)

$(BUILD)/rove-flows: $(call objects_in,tests/congestion tests/support) $(BUILD)/tests/bench/load.o
	$(CXX) $(LDFLAGS) -o $@ $^ -libverbs -lmnl -pthread
