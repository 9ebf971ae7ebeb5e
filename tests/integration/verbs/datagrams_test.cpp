// SPDX-License-Identifier: GPL-2.0-only OR MIT
// Multicast, and senders that do not wait for their datagrams.
#include <arpa/inet.h>
#include <unistd.h>

#include "fixture.hpp"

namespace
{

constexpr uint32_t qkey = 0x1234;
constexpr uint32_t depth = 4;

verbs::Handle<ibv_qp, ibv_destroy_qp> make_datagram_qp(const End &end)
{
	ibv_cq *cq = end.cq.cq.get();
	ibv_qp_init_attr init{nullptr, cq, cq, nullptr, {depth, depth, 1, 1, 0}, IBV_QPT_UD, 0};
	verbs::Handle<ibv_qp, ibv_destroy_qp> qp{
		verbs::checked(ibv_create_qp(end.device.pd.get(), &init), "ibv_create_qp")};
	ibv_qp_attr attr{};

	attr.port_num = 1;
	attr.qkey = qkey;
	for (const auto &[state, mask] :
	     {std::pair<ibv_qp_state, int>{IBV_QPS_INIT,
					   IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY},
	      {IBV_QPS_RTR, 0},
	      {IBV_QPS_RTS, IBV_QP_SQ_PSN}}) {
		attr.qp_state = state;
		verbs::check(ibv_modify_qp(qp.get(), &attr, IBV_QP_STATE | mask), "ibv_modify_qp");
	}
	return qp;
}

class Datagrams : public Unconnected
{
protected:
	// Two QPs across the link and one beside the sender each get a copy, until they leave.
	void check_group(const char *address, const char *own_address, const char *listed)
	{
		const verbs::Device source{std::string{"rove_a,"} + own_address};
		const auto sender = make_datagram_qp(a);
		const std::array members{make_datagram_qp(b), make_datagram_qp(b),
					 make_datagram_qp(a)};
		const std::array ends{&b, &b, &a};
		const std::string is_joined = std::string{"ip -n b maddress | grep -q "} + listed;
		ibv_ah_attr to{};

		ASSERT_EQ(inet_pton(AF_INET6, address, to.grh.dgid.raw), 1);
		to.grh.sgid_index = source.gid_index;
		to.is_global = to.port_num = 1;
		const verbs::Handle<ibv_ah, ibv_destroy_ah> ah{
			ibv_create_ah(a.device.pd.get(), &to)};
		ibv_sge payload = a.memory.sge(1000, 5);
		ibv_send_wr wr = verbs::make_request(IBV_WR_SEND, payload, {}, 0);
		ibv_send_wr *bad = nullptr;

		for (size_t i = 0; i < members.size(); i++) {
			ibv_sge sge = ends[i]->memory.sge(100 * i, 100);
			ibv_recv_wr receive{i, nullptr, &sge, 1};
			ibv_recv_wr *bad_receive = nullptr;

			ASSERT_EQ(ibv_attach_mcast(members[i].get(), &to.grh.dgid, 0), 0);
			for (int twice = 0; twice < 2; twice++)
				ASSERT_EQ(ibv_post_recv(members[i].get(), &receive, &bad_receive),
					  0);
		}
		EXPECT_EQ(std::system(is_joined.c_str()), 0);

		a.memory.bytes[1004] = 'm';
		wr.wr.ud = {ah.get(), 0xffffff, qkey};
		ASSERT_EQ(ibv_post_send(sender.get(), &wr, &bad), 0);
		for (size_t i = 0; i < members.size(); i++) {
			EXPECT_EQ(ends[i]->completion().wr_id, i);
			EXPECT_EQ(ends[i]->memory.bytes[100 * i + 44], 'm');
		}

		for (const auto &member : members)
			ASSERT_EQ(ibv_detach_mcast(member.get(), &to.grh.dgid, 0), 0);
		EXPECT_NE(std::system(is_joined.c_str()), 0);
		ASSERT_EQ(ibv_post_send(sender.get(), &wr, &bad), 0);
		EXPECT_THROW((void)b.completion(End::glance_ms), std::runtime_error);
	}
};

TEST_F(Datagrams, AQpThatIsAttachedUnderTwoLidsStaysUntilBothAreDetached)
{
	const char *is_joined = "ip -n b maddress | grep -q 239.1.1.2";
	auto qp = make_datagram_qp(b);
	ibv_gid group{};

	ASSERT_EQ(inet_pton(AF_INET6, "::ffff:239.1.1.2", group.raw), 1);
	ASSERT_EQ(ibv_attach_mcast(qp.get(), &group, 0), 0);
	ASSERT_EQ(ibv_attach_mcast(qp.get(), &group, 0xc001), 0);
	EXPECT_EQ(ibv_detach_mcast(qp.get(), &group, 0), 0);
	EXPECT_EQ(std::system(is_joined), 0);
	EXPECT_EQ(ibv_detach_mcast(qp.get(), &group, 0xc001), 0);
	EXPECT_NE(std::system(is_joined), 0);
	EXPECT_EQ(ibv_destroy_qp(qp.release()), 0);
}

// This process is outside the device's namespace.
TEST_F(Datagrams, JoiningInAnotherNamespaceNeedsCapNetAdmin)
{
	constexpr uid_t nobody = 65534;
	const auto qp = make_datagram_qp(b);
	const ibv_gid group{{0xff, 0x0e, 0, 1}};

	ASSERT_EQ(seteuid(nobody), 0);
	EXPECT_EQ(ibv_attach_mcast(qp.get(), &group, 0), EPERM);
	ASSERT_EQ(seteuid(0), 0);
	ASSERT_EQ(ibv_attach_mcast(qp.get(), &group, 0), 0);
	EXPECT_EQ(ibv_detach_mcast(qp.get(), &group, 0), 0);
}

TEST_F(Datagrams, AnIpv4Group)
{
	check_group("::ffff:239.1.1.1", "192.0.2.1", "239.1.1.1");
}

TEST_F(Datagrams, AnIpv6Group)
{
	check_group("ff0e::1234", "2001:db8::1", "ff0e::1234");
}

// Like mckey, it posts datagrams one by one and tidies up at once.
class HastySender : public Unconnected
{
protected:
	struct Objects {
		verbs::Memory memory;
		verbs::Handle<ibv_ah, ibv_destroy_ah> ah;
		verbs::Handle<ibv_qp, ibv_destroy_qp> qp;
	};

	void expect_all_to_arrive(const std::function<int(Objects &)> &tidy_up)
	{
		// Only some streaks are gathered, and only some of those for long enough.
		for (int round = 0; round < 20; round++) {
			Objects objects{{a.device, 4096}, make_ah(), make_datagram_qp(a)};

			post_receives();
			post_sends(objects);
			ASSERT_EQ(tidy_up(objects), 0);
			for (uint32_t i = 0; i < depth; i++)
				ASSERT_EQ(b.completion().status, IBV_WC_SUCCESS);
		}
	}

private:
	[[nodiscard]] verbs::Handle<ibv_ah, ibv_destroy_ah> make_ah() const
	{
		ibv_ah_attr to{};

		to.grh.dgid = b.device.gid;
		to.grh.sgid_index = a.device.gid_index;
		to.is_global = to.port_num = 1;
		return verbs::Handle<ibv_ah, ibv_destroy_ah>{
			verbs::checked(ibv_create_ah(a.device.pd.get(), &to), "ibv_create_ah")};
	}

	void post_receives() const
	{
		ibv_sge sge = b.memory.sge(0, 100);
		ibv_recv_wr wr{0, nullptr, &sge, 1};
		ibv_recv_wr *bad = nullptr;

		for (uint32_t i = 0; i < depth; i++)
			verbs::check(ibv_post_recv(receiver_.get(), &wr, &bad), "ibv_post_recv");
	}

	void post_sends(const Objects &objects) const
	{
		ibv_sge payload = objects.memory.sge(0, 8);
		ibv_send_wr wr = verbs::make_request(IBV_WR_SEND, payload, {}, 0);
		ibv_send_wr *bad = nullptr;

		wr.wr.ud = {objects.ah.get(), receiver_->qp_num, qkey};
		for (uint32_t i = 0; i < depth; i++)
			verbs::check(ibv_post_send(objects.qp.get(), &wr, &bad), "ibv_post_send");
	}

	verbs::Handle<ibv_qp, ibv_destroy_qp> receiver_ = make_datagram_qp(b);
};

TEST_F(HastySender, DestroysItsAddressHandle)
{
	expect_all_to_arrive([](Objects &own) { return ibv_destroy_ah(own.ah.release()); });
}

TEST_F(HastySender, DeregistersItsMemory)
{
	expect_all_to_arrive([](Objects &own) { return ibv_dereg_mr(own.memory.mr.release()); });
}

TEST_F(HastySender, MovesItsRegistration)
{
	expect_all_to_arrive([](Objects &own) {
		return ibv_rereg_mr(own.memory.mr.get(), IBV_REREG_MR_CHANGE_TRANSLATION, nullptr,
				    &own.memory.bytes[8], 8, 0);
	});
}

TEST_F(HastySender, ResetsItsQp)
{
	expect_all_to_arrive([](Objects &own) {
		ibv_qp_attr attr{};

		attr.qp_state = IBV_QPS_RESET;
		return ibv_modify_qp(own.qp.get(), &attr, IBV_QP_STATE);
	});
}

TEST_F(HastySender, DestroysItsQp)
{
	expect_all_to_arrive([](Objects &own) { return ibv_destroy_qp(own.qp.release()); });
}

} // namespace
