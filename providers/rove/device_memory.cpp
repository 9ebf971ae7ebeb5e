// SPDX-License-Identifier: GPL-2.0-only OR MIT
// Device memory, which the kernel makes of ordinary pages and the provider maps.
#include <cstring>

#include "command.hpp"
#include "mapping.hpp"
#include "owned.hpp"
#include "verbs.hpp"

namespace rove
{
namespace
{

struct Dm {
	ibv_dm verbs;
	std::array<uint64_t, 4> for_later_releases;
	Mapping mapping;
	uint64_t length;
};

std::byte *bytes_of(ibv_dm *dm, uint64_t offset)
{
	return static_cast<std::byte *>(object_of<Dm>(dm).mapping.base()) + offset;
}

// An adapter's memory takes only whole words, so a program that is tested here must keep to that.
int check_range(ibv_dm *dm, uint64_t offset, size_t length)
{
	const uint64_t size = object_of<Dm>(dm).length;

	if (length > size || offset > size - length)
		return EFAULT;
	return (offset | length) % sizeof(uint32_t) ? EINVAL : 0;
}

int copy_to_dm(ibv_dm *dm, uint64_t offset, const void *from, size_t length)
{
	const int error = check_range(dm, offset, length);

	if (!error)
		std::memcpy(bytes_of(dm, offset), from, length);
	return error;
}

int copy_from_dm(void *to, ibv_dm *dm, uint64_t offset, size_t length)
{
	const int error = check_range(dm, offset, length);

	if (!error)
		std::memcpy(to, bytes_of(dm, offset), length);
	return error;
}

int free_handle(const ibv_context *context, uint32_t handle)
{
	Method free{UVERBS_OBJECT_DM, UVERBS_METHOD_DM_FREE};

	free.add_handle(UVERBS_ATTR_FREE_DM_HANDLE, handle);

	const int error = free.call(context);

	return error == EIO && libibverbs::may_destroy_after_removal() ? 0 : error;
}

ibv_dm *import_dm(ibv_context *context, uint32_t handle)
{
	Method query{UVERBS_OBJECT_DM, ROVE_METHOD_DM_QUERY};
	auto dm = make_owned<Dm>();
	rove_dm_resp response{};

	if (!dm)
		return nullptr;
	query.add_handle(ROVE_ATTR_DM, handle);
	query.add(ROVE_ATTR_DM_RESP, Output{response});
	if (const int error = query.call(context))
		return fail(error);
	if (const int error = dm->mapping.map(context->cmd_fd, response.mapping))
		return fail(error);

	dm->verbs.context = context;
	dm->verbs.memcpy_to_dm = copy_to_dm;
	dm->verbs.memcpy_from_dm = copy_from_dm;
	dm->verbs.comp_mask = IBV_DM_MASK_HANDLE;
	dm->verbs.handle = handle;
	dm->length = response.length;
	return &dm.release()->verbs;
}

void unimport_dm(ibv_dm *dm)
{
	Release{}(&object_of<Dm>(dm));
}

ibv_dm *alloc_dm(ibv_context *context, ibv_alloc_dm_attr *attr)
{
	Method alloc{UVERBS_OBJECT_DM, UVERBS_METHOD_DM_ALLOC};

	if (attr->comp_mask)
		return fail(EINVAL);
	alloc.add_handle(UVERBS_ATTR_ALLOC_DM_HANDLE, 0);
	alloc.add_constant(UVERBS_ATTR_ALLOC_DM_LENGTH, attr->length);
	alloc.add(UVERBS_ATTR_ALLOC_DM_ALIGNMENT, Input{attr->log_align_req});
	if (const int error = alloc.call(context))
		return fail(error);

	ibv_dm *dm = import_dm(context, alloc.new_handle());
	const int error = errno;

	if (dm)
		return dm;
	free_handle(context, alloc.new_handle());
	return fail(error);
}

int free_dm(ibv_dm *dm)
{
	return release_unless(free_handle(dm->context, dm->handle), &object_of<Dm>(dm));
}

} // namespace

void add_device_memory_verbs(libibverbs::Operations &operations)
{
	operations.set(libibverbs::Op::alloc_dm, alloc_dm);
	operations.set(libibverbs::Op::free_dm, free_dm);
	operations.set(libibverbs::Op::import_dm, import_dm);
	operations.set(libibverbs::Op::unimport_dm, unimport_dm);
}

} // namespace rove
