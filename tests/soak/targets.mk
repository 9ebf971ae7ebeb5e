# SPDX-License-Identifier: GPL-2.0-only OR MIT
# The long forms of the tests of robustness. The top Makefile includes this.

.PHONY: soak coverage

help::
	@echo 'make soak [ONLY=pattern] [SEED=n]       the long forms of the tests, under sanitizers'
	@echo 'make coverage [ONLY=pattern]            the lines of the module that the tests run'

$(call objects_in,tests/soak): QUICKLY := -O1 -g0

$(BUILD)/rove-stress: $(call objects_in,tests/soak tests/support) \
		$(addprefix $(BUILD)/providers/rove/,attributes.o command.o layout.o libibverbs.o \
			method.o refusals.o)
	$(CXX) $(LDFLAGS) -o $@ $^ -libverbs -lz -pthread

soak coverage:
	@scripts/deps build exporter guest test fuzz
	@scripts/run-soak $(if $(filter coverage,$@),--coverage) \
		$(if $(ONLY),--only '$(ONLY)') $(if $(SEED),--seed '$(SEED)')
