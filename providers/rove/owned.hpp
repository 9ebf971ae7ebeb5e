// SPDX-License-Identifier: GPL-2.0-only OR MIT
// The lifetime of the provider's objects. They are allocated without operator new: the provider is
// loaded into every verbs program on a host, so it does not link the C++ library.
#pragma once

#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <type_traits>

#include <pthread.h>

namespace rove
{

struct Release {
	template <typename T> void operator()(T *object) const
	{
		const int saved = errno;

		std::destroy_at(object);
		std::free(object);
		errno = saved;
	}
};

template <typename T> using Owned = std::unique_ptr<T, Release>;

// Returns a null pointer, with errno set, if there is no memory. An object has whole cache lines,
// so that threads with queues of their own do not contend for any.
template <typename T> Owned<T> make_owned()
{
	constexpr size_t line = 64;
	static_assert(alignof(T) <= line);
	void *memory = std::aligned_alloc(line, (sizeof(T) + line - 1) / line * line);

	return Owned<T>{memory ? std::construct_at(static_cast<T *>(memory)) : nullptr};
}

// The last step of a destroy verb: frees the object unless the kernel refused, and returns `error`.
template <typename T> int release_unless(int error, T *object)
{
	if (!error)
		Release{}(object);
	return error;
}

// For verbs that return a pointer: sets errno and returns null.
inline std::nullptr_t fail(int error)
{
	errno = error;
	return nullptr;
}

// Converts a libibverbs structure, such as an ibv_qp, to our object, whose first member it is.
template <typename T, typename Public> T &object_of(Public *verbs)
{
	static_assert(std::is_standard_layout_v<T>);
	return *reinterpret_cast<T *>(verbs);
}

// libibverbs counts the events that the program has acknowledged for a CQ, a QP or an SRQ under the
// object's mutex, and signals its condition variable.
template <typename Object> void init_event_acks(Object &object)
{
	pthread_mutex_init(&object.mutex, nullptr);
	pthread_cond_init(&object.cond, nullptr);
}

// Waits until the program has acknowledged every event that the kernel reported for the object. An
// event points to its object, which must not be freed before then.
template <typename Object>
void wait_for_event_acks(Object &object, const uint32_t &acknowledged, uint32_t reported)
{
	pthread_mutex_lock(&object.mutex);
	// The counts wrap, so they are compared only for equality. After the device is removed, the
	// kernel reports 0 however many events there were.
	while (reported && acknowledged != reported)
		pthread_cond_wait(&object.cond, &object.mutex);
	pthread_mutex_unlock(&object.mutex);
}

} // namespace rove
