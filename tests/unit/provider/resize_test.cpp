// SPDX-License-Identifier: GPL-2.0-only OR MIT
// The steps of a resize, with a file in place of the module.
#include "rove/mapping.hpp"

#include <map>
#include <vector>

#include <gtest/gtest.h>
#include <sys/mman.h>
#include <unistd.h>

namespace
{

using Steps = std::vector<uint32_t>;

class Resize : public testing::Test
{
protected:
	~Resize() override { close(file); }

	int resize(int fd)
	{
		return rove::replace_ring(mapping, fd, response,
					  [&](const rove_resize_req &request) {
						  steps.push_back(request.step);
						  return errors[request.step];
					  });
	}

	int file = memfd_create("ring", 0);
	rove::Mapping mapping;
	rove_queue_resp response{{0, 4096}, {}};
	std::map<uint32_t, int> errors;
	Steps steps;
};

TEST_F(Resize, AFailedMappingMovesNothing)
{
	EXPECT_EQ(resize(-1), EBADF);
	EXPECT_EQ(steps, (Steps{ROVE_RESIZE_PREPARE, ROVE_RESIZE_CANCEL}));
}

TEST_F(Resize, AFailedMoveKeepsTheOldMapping)
{
	ASSERT_EQ(resize(file), 0);
	const void *old = mapping.base();

	errors[ROVE_RESIZE_MOVE] = ENOMEM;
	EXPECT_EQ(resize(file), ENOMEM);
	EXPECT_EQ(mapping.base(), old);
	EXPECT_EQ(steps.back(), ROVE_RESIZE_CANCEL);
}

TEST_F(Resize, ARefusedPreparationEndsIt)
{
	errors[ROVE_RESIZE_PREPARE] = EOPNOTSUPP;
	EXPECT_EQ(resize(file), EOPNOTSUPP);
	EXPECT_EQ(steps, Steps{ROVE_RESIZE_PREPARE});
	EXPECT_EQ(mapping.base(), nullptr);
}

} // namespace
