# SPDX-License-Identifier: GPL-2.0-only OR MIT
# A 32-bit program that uses the ABI. The top Makefile includes this.

# The kernel's headers serve both sizes; Debian's link to them conflicts with its cross compilers.
$(BUILD)/rove-narrow: tests/narrow/main.cpp providers/rove/command.cpp providers/rove/method.cpp providers/rove/refusals.cpp include/rove/abi.h \
		$(wildcard providers/rove/*.hpp)
	$(CXX) -m32 -static -std=c++20 -Wall -Wextra -D_FILE_OFFSET_BITS=64 -Iinclude -Iproviders \
		-idirafter /usr/include/$(shell $(CXX) -print-multiarch) -o $@ $(filter %.cpp,$^)
