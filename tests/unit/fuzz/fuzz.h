/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
#ifndef ROVE_FUZZ_H
#define ROVE_FUZZ_H

/* A failed assert() is a finding, just as a sanitizer's report is. */
#undef NDEBUG
#include <assert.h>
#include <stdio.h>

struct input {
	const u8 *bytes;
	size_t left;
};

/* Return: the next @count bytes as a number, with zeros for those that are missing. */
static inline u32 take(struct input *input, int count)
{
	u32 value = 0;

	for (; count && input->left; count--, input->left--)
		value = value << 8 | *input->bytes++;
	return value;
}

static inline void assert_no_error(const char *error)
{
	if (error)
		fprintf(stderr, "this does not hold: %s\n", error);
	assert(!error);
}

int LLVMFuzzerTestOneInput(const u8 *bytes, size_t len);

#endif /* ROVE_FUZZ_H */
