# SPDX-License-Identifier: GPL-2.0-only OR MIT
# The programs that tests and benchmarks run. The top Makefile includes this.

objects_in = $(patsubst %.cpp,$(BUILD)/%.o,$(wildcard $(addsuffix /*.cpp,$(1))))

# Optimizing GoogleTest cases takes far longer than running them.
$(call objects_in,tests/verbs tests/provider): QUICKLY := -Og -g0

$(BUILD)/tests/%.o: tests/%.cpp
	@mkdir -p $(@D)
	$(CXX) $(ROVE_CXXFLAGS) -Itests -Iproviders $(CPPFLAGS) $(CXXFLAGS) $(QUICKLY) -c -o $@ $<

$(BUILD)/rove-load: $(call objects_in,tests/bench tests/support)
	$(CXX) $(LDFLAGS) -o $@ $^ -libverbs -lrdmacm

$(BUILD)/rove-crowd: $(call objects_in,tests/crowd tests/support)
	$(CXX) $(LDFLAGS) -o $@ $^ -libverbs -pthread

# These need a device, so tests/guest/ runs them.
$(BUILD)/verbs-tests: $(call objects_in,tests/verbs tests/support)
	$(CXX) $(LDFLAGS) -o $@ $^ -libverbs -lgtest_main -lgtest -pthread

$(BUILD)/provider-tests: $(call objects_in,tests/provider) \
		$(addprefix $(BUILD)/providers/rove/,attributes.o completion_queue.o layout.o \
			libibverbs.o mapping.o wqe.o)
	$(CXX) $(LDFLAGS) -o $@ $^ -lgtest_main -lgtest -pthread
