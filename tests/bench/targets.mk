# SPDX-License-Identifier: GPL-2.0-only OR MIT
# The benchmarks of speed. The top Makefile includes this.

.PHONY: bench bench-speed

help::
	@echo 'make bench [KERNEL=6.1|6.12]            compare with rxe, in counted time'

bench: bench-speed

bench-speed:
	@scripts/deps build guest
	@$(MAKE) -s $(BUILD)/rove-load
	@scripts/guest --kernel $(KERNEL) --counted -- tests/bench/compare
