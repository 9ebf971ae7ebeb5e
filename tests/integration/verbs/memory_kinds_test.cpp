// SPDX-License-Identifier: GPL-2.0-only OR MIT
// MRs in dma-bufs and in device memory, and implicit paging.
#include <algorithm>
#include <numeric>

#include <fcntl.h>
#include <linux/dma-heap.h>
#include <linux/udmabuf.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "fixture.hpp"

namespace
{

using Mr = verbs::Handle<ibv_mr, ibv_dereg_mr>;
using Dm = verbs::Handle<ibv_dm, ibv_free_dm>;

constexpr size_t size = 65536;
constexpr uint32_t length = 40004;

struct File {
	explicit File(int descriptor) : fd{descriptor} { verbs::check(fd < 0 ? errno : 0, "open"); }
	File(const File &) = delete;
	~File() { close(fd); }

	int fd;
};

int new_udmabuf()
{
	const File memory{memfd_create("buffer", MFD_ALLOW_SEALING)};
	const File device{open("/dev/udmabuf", O_RDWR)};
	udmabuf_create request{static_cast<uint32_t>(memory.fd), 0, 0, size};

	if (ftruncate(memory.fd, size) || fcntl(memory.fd, F_ADD_SEALS, F_SEAL_SHRINK))
		return -1;
	return ioctl(device.fd, UDMABUF_CREATE, &request);
}

int new_heap_buffer(uint32_t mode)
{
	const File heap{open("/dev/dma_heap/system", O_RDONLY)};
	dma_heap_allocation_data request{size, 0, mode, 0};

	return ioctl(heap.fd, DMA_HEAP_IOCTL_ALLOC, &request) ? -1 : static_cast<int>(request.fd);
}

class Kinds : public Connected
{
protected:
	Kinds() { std::iota(a.memory.bytes.begin(), a.memory.bytes.end(), 7); }

	[[nodiscard]] ibv_wc_status run(ibv_wr_opcode opcode, const ibv_sge &remote,
					size_t offset = 0) const
	{
		verbs::check(a.qp.post_send(opcode, 0, a.memory.sge(offset, remote.length), remote),
			     "post");
		return a.completion().status;
	}

	// `seen` gives what the target's owner finds in it.
	template <typename Seen>
	void expect_both_ways(const ibv_sge &target, const Seen &seen) const
	{
		const std::vector sent(a.memory.bytes.begin(),
				       a.memory.bytes.begin() + target.length);

		ASSERT_EQ(run(IBV_WR_RDMA_WRITE, target), IBV_WC_SUCCESS);
		EXPECT_TRUE(std::ranges::equal(seen(), sent));
		ASSERT_EQ(run(IBV_WR_RDMA_READ, target, 9), IBV_WC_SUCCESS);
		EXPECT_TRUE(std::ranges::equal(a.memory.bytes.subspan(9, target.length), sent));
	}

	[[nodiscard]] Mr register_dmabuf(int fd, size_t offset, size_t bytes,
					 int access = verbs::all_access) const
	{
		return Mr{ibv_reg_dmabuf_mr(b.device.pd.get(), offset, bytes, 0x10000 + offset, fd,
					    access)};
	}

	void check_dmabuf(int fd) const
	{
		auto *bytes =
			static_cast<uint8_t *>(mmap(nullptr, size, PROT_READ, MAP_SHARED, fd, 0));
		const Mr mr = register_dmabuf(fd, 4099, length);

		close(fd);
		ASSERT_TRUE(mr && bytes != MAP_FAILED) << errno;
		expect_both_ways({0x10000 + 4099, length, mr->rkey}, [&] {
			return std::span{bytes + 4099, length};
		});
		munmap(bytes, size);
		EXPECT_EQ(run(IBV_WR_RDMA_WRITE, {0x10000 + 4099, length, mr->rkey}),
			  IBV_WC_SUCCESS);
		EXPECT_EQ(run(IBV_WR_RDMA_WRITE, {0x10000 + 4100, length, mr->rkey}),
			  IBV_WC_REM_ACCESS_ERR);
	}

	[[nodiscard]] Mr register_everything() const
	{
		return Mr{verbs::checked(ibv_reg_mr(b.device.pd.get(), nullptr, SIZE_MAX,
						    verbs::all_access | IBV_ACCESS_ON_DEMAND),
					 "ibv_reg_mr")};
	}

	[[nodiscard]] Dm allocate(size_t bytes) const
	{
		ibv_alloc_dm_attr attr{bytes, 0, 0};

		return Dm{ibv_alloc_dm(b.device.context.get(), &attr)};
	}
};

using DmaBuf = Kinds;

TEST_F(DmaBuf, DataGoesBothWaysThroughAUdmabuf)
{
	check_dmabuf(new_udmabuf());
}

TEST_F(DmaBuf, DataGoesBothWaysThroughAHeap)
{
	check_dmabuf(new_heap_buffer(O_RDWR));
}

TEST_F(DmaBuf, WhatCannotBeUsedIsRefused)
{
	const File read_only{new_heap_buffer(O_RDONLY)};
	const auto error = [&](auto... arguments) {
		return register_dmabuf(arguments...) ? 0 : errno;
	};

	EXPECT_EQ(error(-1, 0, size), EOPNOTSUPP);
	EXPECT_EQ(error(STDOUT_FILENO, 0, size), EINVAL);
	EXPECT_EQ(error(read_only.fd, 0, size), EACCES);
	EXPECT_EQ(error(read_only.fd, 1, size, IBV_ACCESS_REMOTE_READ), EINVAL);
	EXPECT_EQ(error(read_only.fd, 0, size, IBV_ACCESS_REMOTE_READ), 0);
}

// The child makes its own connection, as the parent's queues are not shared with it.
TEST_F(DmaBuf, AProcessMayBeKilledUnderTraffic)
{
	std::array<int, 2> ready{};
	char byte = 0;

	ASSERT_EQ(pipe(ready.data()), 0);

	const pid_t child = fork();

	if (!child) {
		const End from{"DEVICE_A"}, to{"DEVICE_B"};
		const verbs::Pages pages{size};
		const ibv_mr *buffer = ibv_reg_dmabuf_mr(to.device.pd.get(), 0, size, 0,
							 new_udmabuf(), verbs::all_access);
		const ibv_mr *all = ibv_reg_mr(from.device.pd.get(), nullptr, SIZE_MAX,
					       verbs::all_access | IBV_ACCESS_ON_DEMAND);
		const ibv_sge local{reinterpret_cast<uintptr_t>(pages.bytes.data()), size,
				    all->lkey};

		verbs::connect(from.qp, to.qp, {.timeout = 20});
		for (int i = 0;; i++) {
			verbs::check(from.qp.post_send(i % 2 ? IBV_WR_RDMA_READ : IBV_WR_RDMA_WRITE,
						       0, local, {0, 0, buffer->rkey}),
				     "post");
			madvise(pages.bytes.data(), size, MADV_DONTNEED);
			if ((i >= 8 && from.completion().status) ||
			    (i == 12 && ::write(ready[1], &byte, 1) != 1))
				_exit(1);
		}
	}
	close(ready[1]);
	EXPECT_EQ(read(ready[0], &byte, 1), 1);
	kill(child, SIGKILL);
	EXPECT_EQ(waitpid(child, nullptr, 0), child);
}

TEST_F(Kinds, AnImplicitKeyCoversWhatIsMappedLaterAndNothingElse)
{
	const Mr mr = register_everything();
	std::optional<verbs::Pages> later{size};
	const ibv_sge target{reinterpret_cast<uintptr_t>(&later->bytes[3]), length, mr->rkey};

	expect_both_ways(target, [&] { return later->bytes.subspan(3, length); });
	later.reset();
	EXPECT_EQ(run(IBV_WR_RDMA_READ, target), IBV_WC_REM_ACCESS_ERR);
}

TEST_F(Kinds, AnImplicitKeyDoesNotReachTheKernel)
{
	EXPECT_EQ(run(IBV_WR_RDMA_READ, {0xffffffff81000000, 8, register_everything()->rkey}),
		  IBV_WC_REM_ACCESS_ERR);
}

TEST_F(Kinds, UnreliableReceivesWaitForTheirPages)
{
	const Mr mr = register_everything();

	for (const ibv_qp_type type : {IBV_QPT_UC, IBV_QPT_UD}) {
		const auto adjust = [=](ibv_qp_init_attr_ex &init) { init.qp_type = type; };
		const verbs::Qp from{a.device, a.cq, adjust}, to{b.device, b.cq, adjust};
		const uint32_t grh = type == IBV_QPT_UD ? 40 : 0, bytes = grh ? 1000 : 9000;
		const verbs::Pages pages{8 * size};

		verbs::connect(from, to);
		for (size_t i = 0; i < 8; i++)
			ASSERT_EQ(to.post_recv(i,
					       {reinterpret_cast<uintptr_t>(&pages.bytes[i * size]),
						grh + bytes, mr->lkey}),
				  0);
		for (size_t i = 0; i < 8; i++)
			ASSERT_EQ(from.post_send(IBV_WR_SEND, 0, a.memory.sge(i, bytes), {}, 0), 0);
		for (size_t i = 0; i < 8; i++) {
			const ibv_wc wc = b.completion();

			ASSERT_EQ(std::tuple(wc.status, wc.wr_id, wc.byte_len),
				  std::tuple(IBV_WC_SUCCESS, i, grh + bytes));
			EXPECT_TRUE(std::ranges::equal(pages.bytes.subspan(i * size + grh, bytes),
						       a.memory.bytes.subspan(i, bytes)));
		}
	}
}

TEST_F(Kinds, DataGoesBothWaysThroughDeviceMemory)
{
	const Dm dm = allocate(size);
	const Mr mr{verbs::checked(ibv_reg_dm_mr(b.device.pd.get(),
						 verbs::checked(dm.get(), "ibv_alloc_dm"), 64,
						 length, verbs::all_access | IBV_ACCESS_ZERO_BASED),
				   "ibv_reg_dm_mr")};
	std::vector<uint8_t> seen(length);

	expect_both_ways({0, length, mr->rkey}, [&] {
		EXPECT_EQ(ibv_memcpy_from_dm(seen.data(), dm.get(), 64, length), 0);
		return seen;
	});
	EXPECT_EQ(ibv_memcpy_to_dm(dm.get(), size - 4, seen.data(), 8), EFAULT);
	EXPECT_EQ(ibv_memcpy_to_dm(dm.get(), 1, seen.data(), 4), EINVAL);
	EXPECT_EQ(ibv_free_dm(dm.get()), EBUSY);
}

TEST_F(Kinds, DeviceMemoryIsBoundedAndComesBack)
{
	ibv_device_attr_ex device{};

	ASSERT_EQ(ibv_query_device_ex(b.device.context.get(), nullptr, &device), 0);
	EXPECT_FALSE(allocate(device.max_dm_size + 1));

	Dm all = allocate(device.max_dm_size);

	ASSERT_TRUE(all);
	EXPECT_TRUE(!allocate(1) && errno == ENOMEM);
	all.reset();
	EXPECT_TRUE(allocate(1));
}

} // namespace
