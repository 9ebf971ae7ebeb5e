// SPDX-License-Identifier: GPL-2.0-only OR MIT
// Which pages an MR has, and for how long.
#include <algorithm>
#include <fstream>
#include <list>

#include <fcntl.h>
#include <libdrm/drm.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "fixture.hpp"

namespace
{

using Mr = verbs::Handle<ibv_mr, ibv_dereg_mr>;

constexpr size_t size = 65536;
constexpr uid_t nobody = 65534;

void map_afresh(std::span<uint8_t> pages)
{
	if (mmap(pages.data(), pages.size(), PROT_READ | PROT_WRITE,
		 MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == MAP_FAILED)
		verbs::check(errno, "mmap");
}

int change_rights(ibv_mr *mr, int access)
{
	return ibv_rereg_mr(mr, IBV_REREG_MR_CHANGE_ACCESS, nullptr, nullptr, 0, access) ? errno :
											   0;
}

long pinned_kib()
{
	std::ifstream status{"/proc/self/status"};
	long amount = -1;

	for (std::string word; status >> word;)
		if (word == "VmPin:")
			status >> amount;
	return amount;
}

class Lifetimes : public Connected
{
protected:
	[[nodiscard]] ibv_wc_status run(ibv_wr_opcode opcode, const ibv_sge &target,
					size_t length = size) const
	{
		verbs::check(a.qp.post_send(opcode, 0, a.memory.sge(0, length), target), "post");
		return a.completion().status;
	}

	void expect_to_keep_its_pages(int first_access) const
	{
		const verbs::Pages pages{size};

		std::ranges::fill(pages.bytes, 'o');
		const verbs::Memory memory{b.device, pages.bytes, first_access};

		map_afresh(pages.bytes);
		ASSERT_EQ(change_rights(memory.mr.get(), verbs::all_access), 0);
		ASSERT_EQ(run(IBV_WR_RDMA_READ, memory.target(0)), IBV_WC_SUCCESS);
		EXPECT_EQ(std::ranges::count(a.memory.bytes, 'o'), size);
		ASSERT_EQ(run(IBV_WR_RDMA_WRITE, memory.target(0)), IBV_WC_SUCCESS);
		EXPECT_EQ(std::ranges::count(pages.bytes, 0), size);
	}
};

TEST_F(Lifetimes, ChangingTheRightsKeepsThePages)
{
	expect_to_keep_its_pages(IBV_ACCESS_LOCAL_WRITE);
	expect_to_keep_its_pages(IBV_ACCESS_REMOTE_READ);
}

TEST_F(Lifetimes, ChangingTheRightsPinsNothingMore)
{
	const verbs::Memory memory{b.device, 5 << 20, IBV_ACCESS_REMOTE_READ};
	rlimit before{};

	ASSERT_EQ(getrlimit(RLIMIT_MEMLOCK, &before), 0);
	const rlimit limit{8 << 20, before.rlim_max};

	ASSERT_EQ(setrlimit(RLIMIT_MEMLOCK, &limit), 0);
	ASSERT_EQ(seteuid(nobody), 0);
	EXPECT_EQ(change_rights(memory.mr.get(), verbs::all_access), 0);
	ASSERT_EQ(seteuid(0), 0);
	ASSERT_EQ(setrlimit(RLIMIT_MEMLOCK, &before), 0);

	std::ranges::fill(a.memory.bytes, 'w');
	ASSERT_EQ(run(IBV_WR_RDMA_WRITE, memory.target(0)), IBV_WC_SUCCESS);
	EXPECT_EQ(std::ranges::count(memory.bytes, 'w'), size);
}

TEST_F(Lifetimes, TheRingsThatAChildHasInheritedDoNotCountAgainstItsParent)
{
	struct Connection {
		explicit Connection(const verbs::Device &device)
		    : cq{device, 256}, qp{device, cq, 128}
		{
		}

		verbs::Cq cq;
		verbs::Qp qp;
	};
	const rlim_t others = pinned_kib() * 1024;
	std::list<Connection> connections;
	rlimit before{};

	for (int i = 0; i < 16; i++)
		connections.emplace_back(a.device);
	ASSERT_EQ(getrlimit(RLIMIT_MEMLOCK, &before), 0);
	const rlimit limit{others + (pinned_kib() * 1024 - others) * 3 / 2, before.rlim_max};
	const auto replace_all = [&] {
		for (int i = 0; i < 16; i++) {
			connections.pop_front();
			connections.emplace_back(a.device);
		}
	};

	ASSERT_EQ(setrlimit(RLIMIT_MEMLOCK, &limit), 0);
	ASSERT_EQ(seteuid(nobody), 0);
	EXPECT_NO_THROW({
		replace_all();
		const SleepingChild child;

		replace_all();
	});
	ASSERT_EQ(seteuid(0), 0);
	ASSERT_EQ(setrlimit(RLIMIT_MEMLOCK, &before), 0);
}

TEST_F(Lifetimes, AFileThatIsMappedForReadingCannotBeMadeWritable)
{
	const int file = memfd_create("file", 0);
	const verbs::Pages pages{size};

	ASSERT_EQ(ftruncate(file, size), 0);
	ASSERT_NE(mmap(pages.bytes.data(), size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED,
		       file, 0),
		  MAP_FAILED);
	close(file);
	const verbs::Memory memory{b.device, pages.bytes, IBV_ACCESS_REMOTE_READ};

	ASSERT_EQ(mprotect(pages.bytes.data(), size, PROT_READ), 0);
	EXPECT_EQ(change_rights(memory.mr.get(), verbs::all_access), EFAULT);
	map_afresh(pages.bytes);
	EXPECT_EQ(change_rights(memory.mr.get(), verbs::all_access), EFAULT);
	EXPECT_EQ(run(IBV_WR_RDMA_READ, memory.target(0)), IBV_WC_SUCCESS);
	EXPECT_EQ(run(IBV_WR_RDMA_WRITE, memory.target(0)), IBV_WC_REM_ACCESS_ERR);
}

TEST_F(Lifetimes, ClosingTheDeviceEndsItsQpsAndMrs)
{
	const verbs::Qp requester{a.device, a.cq, 4};
	const verbs::Pages pages{size};
	const long pinned = pinned_kib();
	verbs::Device device{from_environment("DEVICE_B")};
	verbs::Memory memory{device, pages.bytes};
	verbs::Cq cq{device, 4};
	verbs::Qp responder{device, cq, 4};
	const ibv_sge target = memory.target(0);

	verbs::connect(requester, responder, {.timeout = 12});
	std::ignore = std::tuple{responder.qp.release(), cq.cq.release(), cq.channel.release(),
				 memory.mr.release(), device.pd.release()};
	ASSERT_EQ(ibv_close_device(device.context.release()), 0);
	EXPECT_EQ(pinned_kib(), pinned);

	a.memory.bytes[0] = 'w';
	ASSERT_EQ(requester.post_send(IBV_WR_RDMA_WRITE, 0, a.memory.sge(0, 8), target), 0);
	EXPECT_EQ(a.completion().status, IBV_WC_RETRY_EXC_ERR);
	EXPECT_EQ(pages.bytes[0], 0);
}

TEST_F(Lifetimes, AFailedPageFaultIsForgottenAtAReset)
{
	const verbs::Memory memory{b.device, size, verbs::all_access | IBV_ACCESS_ON_DEMAND};
	const auto reconnect = [&](uint8_t retries) {
		for (const verbs::Qp *qp : {&a.qp, &b.qp}) {
			qp->to_state(IBV_QPS_RESET);
			qp->to_init();
		}
		verbs::connect(a.qp, b.qp,
			       {.timeout = 20, .retry_count = retries, .rnr_retry = retries});
	};

	// With no retry of either kind, no second copy of the request comes to be told of the
	// failure, not even as a probe.
	reconnect(0);
	ASSERT_EQ(mprotect(memory.bytes.data(), size, PROT_NONE), 0);
	ASSERT_EQ(run(IBV_WR_RDMA_WRITE, memory.target(0), 8), IBV_WC_RNR_RETRY_EXC_ERR);
	poll(nullptr, 0, End::glance_ms);

	map_afresh(memory.bytes);
	reconnect(7);
	EXPECT_EQ(run(IBV_WR_RDMA_WRITE, memory.target(0), 8), IBV_WC_SUCCESS);
}

// A dumb buffer of the first DRM device. Its driver may move it into video memory to show it.
class Display : public Lifetimes
{
protected:
	template <typename Request> void call(unsigned long code, Request &request) const
	{
		verbs::check(ioctl(card, code, &request) ? errno : 0, "a DRM ioctl");
	}

	Display()
	{
		drm_mode_card_res resources{};
		drm_mode_get_connector probe{};

		resources.crtc_id_ptr = reinterpret_cast<uintptr_t>(&crtc.crtc_id);
		resources.connector_id_ptr = reinterpret_cast<uintptr_t>(&connector);
		resources.count_crtcs = resources.count_connectors = 1;
		call(DRM_IOCTL_MODE_GETRESOURCES, resources);
		probe.connector_id = connector;
		call(DRM_IOCTL_MODE_GETCONNECTOR, probe);

		std::vector<drm_mode_modeinfo> modes(probe.count_modes);

		probe.modes_ptr = reinterpret_cast<uintptr_t>(modes.data());
		probe.count_props = probe.count_encoders = 0;
		call(DRM_IOCTL_MODE_GETCONNECTOR, probe);
		crtc.mode = modes.at(0);
		dumb = {crtc.mode.vdisplay, crtc.mode.hdisplay, 32, 0, 0, 0, 0};
		call(DRM_IOCTL_MODE_CREATE_DUMB, dumb);
	}

	~Display() override { close(card); }

	void paint(uint8_t value) const
	{
		drm_mode_map_dumb where{dumb.handle, 0, 0};

		call(DRM_IOCTL_MODE_MAP_DUMB, where);
		void *pixels = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, card,
				    static_cast<off_t>(where.offset));

		ASSERT_NE(pixels, MAP_FAILED);
		std::fill_n(static_cast<uint8_t *>(pixels), size, value);
		munmap(pixels, size);
	}

	// The driver refuses if it would have to move a buffer that is pinned.
	void try_to_show()
	{
		drm_mode_fb_cmd frame{0, dumb.width, dumb.height, dumb.pitch, 32, 24, dumb.handle};

		call(DRM_IOCTL_MODE_ADDFB, frame);
		crtc.fb_id = frame.fb_id;
		crtc.set_connectors_ptr = reinterpret_cast<uintptr_t>(&connector);
		crtc.count_connectors = crtc.mode_valid = 1;
		ioctl(card, DRM_IOCTL_MODE_SETCRTC, &crtc);
	}

	int card = open("/dev/dri/card0", O_RDWR);
	uint32_t connector = 0;
	drm_mode_crtc crtc{};
	drm_mode_create_dumb dumb{};
};

TEST_F(Display, AnMrInADumbBufferHasItsBytesOrIsRefused)
{
	drm_prime_handle prime{dumb.handle, DRM_RDWR, -1};

	paint('o');
	call(DRM_IOCTL_PRIME_HANDLE_TO_FD, prime);
	const Mr mr{ibv_reg_dmabuf_mr(b.device.pd.get(), 0, size, 0, prime.fd, verbs::all_access)};
	const int error = errno;

	close(prime.fd);
	if (!mr) {
		EXPECT_EQ(error, EOPNOTSUPP);
		return;
	}
	try_to_show();
	paint('n');
	ASSERT_EQ(run(IBV_WR_RDMA_READ, {0, 0, mr->rkey}), IBV_WC_SUCCESS);
	EXPECT_EQ(std::ranges::count(a.memory.bytes, 'n'), size);
}

} // namespace
