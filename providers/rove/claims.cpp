// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "claims.hpp"

#include <array>
#include <atomic>
#include <memory>
#include <mutex>
#include <span>

#include <infiniband/verbs.h>

#include "spinlock.hpp"

#if __has_include(<valgrind/memcheck.h>)
#include <valgrind/memcheck.h>
#else
#define VALGRIND_MAKE_MEM_DEFINED_IF_ADDRESSABLE(address, length) ((void)(address), (void)(length))
#endif

// AddressSanitizer's run-time library has these. They are null in any other program.
// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
extern "C" {
[[gnu::weak]] void __asan_poison_memory_region(const volatile void *address, size_t length);
[[gnu::weak]] void __asan_unpoison_memory_region(const volatile void *address, size_t length);
[[gnu::weak]] void *__asan_region_is_poisoned(void *address, size_t length);
[[gnu::weak]] int __sanitizer_get_ownership(const volatile void *block);
[[gnu::weak]] size_t __sanitizer_get_allocated_size(const volatile void *block);
[[gnu::weak]] int __sanitizer_install_malloc_and_free_hooks(void (*on_malloc)(const volatile void *,
									      size_t),
							    void (*on_free)(const volatile void *));
[[gnu::weak]] void __sanitizer_print_stack_trace();
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

namespace rove
{
namespace
{

struct Claim {
	Claimant *claimant;
	uint64_t start;
	uint32_t length;
	uint32_t index;
	bool is_poisoned;
};

std::atomic<bool> has_foreign_addresses;

Spinlock claims_lock; // guards all below
std::array<Claim, 4096> table;
size_t claim_count;
// Set once a claim has not fitted in the table. Any later request may share that claim's buffer
// without our knowing, so no buffer is poisoned from then on.
bool has_overflowed;
bool has_hooks;

// The thread that held the lock does not exist in a child.
[[gnu::constructor]] void unlock_claims_in_children()
{
	pthread_atfork(nullptr, nullptr, [] { std::construct_at(&claims_lock); });
}

void *pointer_to(uint64_t address)
{
	return reinterpret_cast<void *>(static_cast<uintptr_t>(address));
}

std::span<Claim> claims()
{
	return {table.data(), claim_count};
}

bool overlaps(const Claim &claim, uint64_t start, uint64_t length)
{
	return claim.start < start + length && start < claim.start + claim.length;
}

void lift_poison(Claim &claim)
{
	if (claim.is_poisoned)
		__asan_unpoison_memory_region(pointer_to(claim.start), claim.length);
	claim.is_poisoned = false;
}

// AddressSanitizer poisons the block after this returns, and no completion may then lift that.
void on_free(const volatile void *block)
{
	const std::lock_guard guard{claims_lock};
	bool is_bug = false;

	if (!claim_count || !__sanitizer_get_ownership(block))
		return;

	const size_t size = __sanitizer_get_allocated_size(block);

	for (Claim &claim : claims()) {
		if (!overlaps(claim, reinterpret_cast<uintptr_t>(block), size))
			continue;
		lift_poison(claim);
		claim.length = 0;
		claim.start = 0;
		is_bug |= claim.claimant->on_freed(claim.index);
	}
	if (is_bug)
		__sanitizer_print_stack_trace();
}

} // namespace

bool has_address_sanitizer()
{
	return __asan_poison_memory_region != nullptr;
}

// The program may use a buffer that two requests share as soon as either completes. So such a
// buffer is not poisoned.
bool claim(Claimant &claimant, uint32_t index, const rove_sge &buffer, bool forbids_access)
{
	const std::lock_guard guard{claims_lock};

	if (has_foreign_addresses || !buffer.length)
		return true;
	if (!has_hooks)
		has_hooks = __sanitizer_install_malloc_and_free_hooks(
			[](const volatile void *, size_t) {}, on_free);
	for (Claim &other : claims()) {
		if (overlaps(other, buffer.addr, buffer.length)) {
			lift_poison(other);
			forbids_access = false;
		}
	}
	if (__asan_region_is_poisoned(pointer_to(buffer.addr), buffer.length))
		return false;

	has_overflowed |= claim_count == table.size();
	if (claim_count == table.size())
		return true;
	forbids_access &= !has_overflowed;
	table[claim_count++] = {&claimant, buffer.addr, buffer.length, index, forbids_access};
	if (forbids_access)
		__asan_poison_memory_region(pointer_to(buffer.addr), buffer.length);
	return true;
}

void release_claims(const Claimant &claimant, uint32_t end)
{
	const std::lock_guard guard{claims_lock};
	size_t kept = 0;

	for (Claim &claim : claims()) {
		if (claim.claimant == &claimant && static_cast<int32_t>(claim.index - end) < 0)
			lift_poison(claim);
		else
			table[kept++] = claim;
	}
	claim_count = kept;
}

void expect_data_in(const rove_sge &buffer)
{
	if (!has_foreign_addresses)
		VALGRIND_MAKE_MEM_DEFINED_IF_ADDRESSABLE(pointer_to(buffer.addr), buffer.length);
}

void note_registration(void *address, size_t length, uint64_t iova, unsigned access)
{
	if (iova != reinterpret_cast<uintptr_t>(address) || (access & IBV_ACCESS_ZERO_BASED))
		note_foreign_addresses();
	// An on-demand MR may be the whole address space.
	if ((access & (IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC)) &&
	    !(access & IBV_ACCESS_ON_DEMAND))
		VALGRIND_MAKE_MEM_DEFINED_IF_ADDRESSABLE(address, length);
}

void note_foreign_addresses()
{
	has_foreign_addresses = true;
}

} // namespace rove
