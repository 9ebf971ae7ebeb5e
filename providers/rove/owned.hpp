// SPDX-License-Identifier: GPL-2.0-only OR MIT
// Allocation without operator new: the provider is loaded into every verbs program on a host, so
// it does not link the C++ library.
#pragma once

#include <cerrno>
#include <cstddef>
#include <cstdlib>
#include <memory>
#include <type_traits>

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

// Empty, with errno set, if there is no memory.
template <typename T> Owned<T> make_owned()
{
	static_assert(alignof(T) <= alignof(std::max_align_t));
	void *memory = std::calloc(1, sizeof(T));

	return Owned<T>{memory ? std::construct_at(static_cast<T *>(memory)) : nullptr};
}

// Ends a destroy verb, whose command gave `error`.
template <typename T> int release_unless(int error, T *object)
{
	if (!error)
		Release{}(object);
	return error;
}

// For the verbs that report an error through errno.
inline std::nullptr_t fail(int error)
{
	errno = error;
	return nullptr;
}

// Each of our objects begins with the structure that programs see.
template <typename T, typename Public> T &object_of(Public *verbs)
{
	static_assert(std::is_standard_layout_v<T>);
	return *reinterpret_cast<T *>(verbs);
}

} // namespace rove
