// SPDX-License-Identifier: GPL-2.0-only OR MIT
// Tells AddressSanitizer and valgrind, if the program runs under either, what the adapter does with
// its memory. A buffer is claimed from its request's post until its completion has been polled.
#pragma once

#include <cstddef>
#include <cstdint>

#include <rove/abi.h>

namespace rove
{

// The work queue whose request has claimed a buffer.
class Claimant
{
public:
	// The program is freeing a buffer of this request. Returns whether that is a bug.
	virtual bool on_freed(uint32_t /*index*/) { return false; }

protected:
	~Claimant() = default;
};

bool has_address_sanitizer();
// If `forbids_access`, AddressSanitizer reports whatever touches the buffer meanwhile. Returns
// false if the buffer has been freed already, or overruns its allocation.
bool claim(Claimant &claimant, uint32_t index, const rove_sge &buffer, bool forbids_access);
// Ends the claims of the requests before `end`.
void release_claims(const Claimant &claimant, uint32_t end);

// Valgrind does not see the adapter's stores, so it is told that they have happened already.
void expect_data_in(const rove_sge &buffer);
void note_registration(void *address, size_t length, uint64_t iova, unsigned access);
// An MR has addresses that are not the process's, so no SGE can be taken for a pointer any more.
void note_foreign_addresses();

} // namespace rove
