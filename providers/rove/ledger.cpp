// SPDX-License-Identifier: GPL-2.0-only OR MIT
// The kernel finds the faults, and names the request in the ring's `blamed` field. The ledger looks
// there at each post and completion, and when the queue or the process ends. It then adds the stack
// of that request's post to the journal.
//
// AddressSanitizer cannot forbid writes and allow reads, and a program may read what it is sending.
// So only the destination of a signalled READ or atomic is poisoned from the start. Other buffers
// are poisoned once the place that posts them has been blamed, which catches the next such write.
#include "ledger.hpp"

#include <array>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <span>
#include <utility>

#include <dlfcn.h>
#include <execinfo.h>
#include <link.h>
#include <linux/time_types.h>
#include <malloc.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "claims.hpp"
#include "owned.hpp"
#include "refusals.hpp"

namespace rove
{
namespace
{

// The first few frames are the provider's own.
using Stack = std::array<void *, 10>;

struct Post {
	Stack stack;
	uint64_t wr_id;
	uint32_t index;
};

// Appends as many frames as fit, in the form that addr2line takes.
void describe(const Stack &stack, std::span<char> text)
{
	Dl_info own{};

	dladdr(reinterpret_cast<void *>(describe), &own);
	for (void *frame : stack) {
		link_map *object = nullptr;
		Dl_info info{};

		if (!frame ||
		    !dladdr1(frame, &info, reinterpret_cast<void **>(&object), RTLD_DL_LINKMAP) ||
		    info.dli_fbase == own.dli_fbase)
			continue;

		const char *slash = std::strrchr(info.dli_fname, '/');
		const char *file = slash ? slash + 1 : info.dli_fname;
		// A return address is that of the instruction after the call.
		const size_t offset = reinterpret_cast<uintptr_t>(frame) - 1 - object->l_addr;

		if (!std::strcmp(file, "libc.so.6") || !std::strncmp(file, "libasan.", 8))
			continue;

		const size_t length =
			info.dli_sname ?
				std::snprintf(text.data(), text.size(), " %s(%s+%#zx)",
					      info.dli_sname, file, offset) :
				std::snprintf(text.data(), text.size(), " %s+%#zx", file, offset);

		if (length >= text.size()) {
			text.front() = '\0';
			return;
		}
		text = text.subspan(length);
	}
}

class Ledger final : public QueueObserver, public Claimant
{
public:
	Ledger(WorkQueue &queue, QueueKind kind, ibv_context *context, uint32_t qpn, Post *posts)
	    : queue_{queue}, kind_{kind}, context_{context}, qpn_{qpn}, posts_{posts,
									       queue.ring().depth()}
	{
	}
	Ledger(const Ledger &) = delete;
	Ledger &operator=(const Ledger &) = delete;

	~Ledger()
	{
		queue_.observe(nullptr);
		explain_blame();
		release_claims(*this, posted_);
		std::free(posts_.data());
	}

	void on_post(uint32_t first, uint32_t end) override
	{
		Stack stack{};

		explain_blame();
		backtrace(stack.data(), stack.size());
		for (posted_ = first; posted_ != end; posted_++)
			enter(posted_, stack);
	}

	void on_completion(uint32_t end) override
	{
		explain_blame();
		if (has_address_sanitizer())
			release_claims(*this, end);
	}

	// A program may free its receives' buffers before it destroys their QP.
	bool on_freed(uint32_t index) override
	{
		const uint32_t completed = queue_.ring().head().load(std::memory_order_relaxed);

		if (!is_send() || static_cast<int32_t>(index - completed) < 0)
			return false;
		report_freed(index, "has been freed before its completion");
		return true;
	}

	void explain_blame()
	{
		const uint32_t blamed = queue_.ring().blamed();

		if (blamed && explained_.exchange(blamed) != blamed)
			explain(blamed - 1);
	}

	[[nodiscard]] bool is_of(const ibv_context *context) const { return context == context_; }

	Ledger *next = nullptr;
	Ledger **link = nullptr; // what points to it

private:
	[[nodiscard]] bool is_send() const
	{
		return kind_ == QueueKind::send || kind_ == QueueKind::send_all_signalled;
	}

	[[nodiscard]] Post &post_at(uint32_t index) const { return posts_[index % posts_.size()]; }

	// Remembering only the latest stack that was blamed is enough to catch a loop.
	static uintptr_t hash_of(const Stack &stack)
	{
		uintptr_t hash = 0;

		for (void *frame : stack)
			hash = 31 * hash + reinterpret_cast<uintptr_t>(frame);
		return hash;
	}

	void enter(uint32_t index, const Stack &stack)
	{
		const bool was_blamed = hash_of(stack) == blamed_stack;

		if (!is_send()) {
			const auto &wqe = queue_.ring().slot<rove_recv_wqe>(index);

			post_at(index) = {stack, wqe.wr_id, index};
			for (const rove_sge &buffer : buffers_of(wqe, wqe.num_sge)) {
				expect_data_in(buffer);
				if (was_blamed && kind_ == QueueKind::receive &&
				    has_address_sanitizer())
					claim(*this, index, buffer, true);
			}
			return;
		}

		const auto &wqe = queue_.ring().slot<rove_send_wqe>(index);
		const bool is_filled = wqe.opcode == IBV_WR_RDMA_READ ||
				       wqe.opcode == IBV_WR_ATOMIC_CMP_AND_SWP ||
				       wqe.opcode == IBV_WR_ATOMIC_FETCH_AND_ADD;
		const bool is_signalled =
			(wqe.flags & ROVE_SEND_SIGNALED) || kind_ == QueueKind::send_all_signalled;

		post_at(index) = {stack, wqe.wr_id, index};
		for (const rove_sge &buffer :
		     buffers_of(wqe, wqe.flags & ROVE_SEND_INLINE ? 0 : wqe.count)) {
			if (is_filled)
				expect_data_in(buffer);
			if (has_address_sanitizer() &&
			    !claim(*this, index, buffer, was_blamed || (is_filled && is_signalled)))
				report_freed(index, "had been freed, or is too short, at its post");
		}
	}

	template <typename Entry>
	static std::span<const rove_sge> buffers_of(const Entry &wqe, size_t count)
	{
		return {reinterpret_cast<const rove_sge *>(&wqe + 1), count};
	}

	void report_freed(uint32_t index, const char *what)
	{
		report(context_, ROVE_REPORT_BUFFER_FREED, qpn_, "the buffer of request %llu %s",
		       static_cast<unsigned long long>(post_at(index).wr_id), what);
		explain(index);
	}

	void explain(uint32_t index)
	{
		const Post post = post_at(index);
		std::array<char, 140> frames{};

		if (post.index != index)
			return;
		blamed_stack = hash_of(post.stack);
		describe(post.stack, frames);
		report(context_, ROVE_REPORT_POSTED_AT, qpn_, "%s %llu was posted at%s",
		       is_send() ? "request" : "receive",
		       static_cast<unsigned long long>(post.wr_id), frames.data());
	}

	static inline std::atomic<uintptr_t> blamed_stack;

	WorkQueue &queue_;
	QueueKind kind_;
	ibv_context *context_;
	uint32_t qpn_;
	std::span<Post> posts_; // by index; written under the queue's lock
	uint32_t posted_ = 0;
	std::atomic<uint32_t> explained_ = 0; // the last value of the ring's `blamed`
};

Spinlock ledgers_lock; // guards the list
Ledger *ledgers;

void unlink_and_release(Ledger *ledger)
{
	*ledger->link = ledger->next;
	if (ledger->next)
		ledger->next->link = ledger->link;
	Release{}(ledger);
	ledger_count--;
}

// The thread that held the lock does not exist in a child.
[[gnu::constructor]] void unlock_ledgers_in_children()
{
	pthread_atfork(nullptr, nullptr, [] { std::construct_at(&ledgers_lock); });
}

// A program that has given up on a request may never poll its completion.
[[gnu::destructor]] void explain_all_blame()
{
	const std::lock_guard guard{ledgers_lock};

	for (Ledger *ledger = ledgers; ledger; ledger = ledger->next)
		ledger->explain_blame();
}

} // namespace

void open_ledger(WorkQueue &queue, QueueKind kind, ibv_context *context, uint32_t qpn)
{
	if (!queue.ring().is_attached() || !queue.ring().is_strict())
		return;

	auto *posts = static_cast<Post *>(std::calloc(queue.ring().depth(), sizeof(Post)));
	auto *ledger = static_cast<Ledger *>(posts ? std::malloc(sizeof(Ledger)) : nullptr);

	if (!ledger) {
		std::free(posts);
		return;
	}
	// From now on free() fills a block, which the kernel sees as a write to a pending buffer.
	// With this value, malloc() fills its blocks with zeros, as if they were fresh pages.
	mallopt(M_PERTURB, 0xff);
	queue.observe(std::construct_at(ledger, queue, kind, context, qpn, posts));

	const std::lock_guard guard{ledgers_lock};

	ledger_count++;
	ledger->next = std::exchange(ledgers, ledger);
	ledger->link = &ledgers;
	if (ledger->next)
		ledger->next->link = &ledger->next;
}

void close_ledger(WorkQueue &queue)
{
	if (!queue.observer())
		return;

	const std::lock_guard guard{ledgers_lock};

	unlink_and_release(static_cast<Ledger *>(queue.observer()));
}

void close_ledgers_of(const ibv_context *context)
{
	const std::lock_guard guard{ledgers_lock};

	for (Ledger *next = ledgers; Ledger *ledger = next;) {
		next = ledger->next;
		if (ledger->is_of(context))
			unlink_and_release(ledger);
	}
}

// A multiple of the golden ratio has no period, which a program's own loop could keep step with.
void hesitate_to_arm()
{
	constexpr uint32_t golden_ratio = 0x9e3779b9;
	constexpr uint32_t early_armings = 256;
	constexpr __kernel_old_timespec pause{0, 2'000'000};
	static std::atomic<uint32_t> armings;

	const uint32_t count = ++armings;
	const int error = errno;

	// nanosleep() itself would be a cancellation point.
	if (count * golden_ratio < UINT32_MAX / (count < early_armings ? 4 : 256))
		syscall(SYS_nanosleep, &pause, nullptr);
	errno = error;
}

} // namespace rove
