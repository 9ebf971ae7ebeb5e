// SPDX-License-Identifier: GPL-2.0-only OR MIT
// Errors, files and strings, for all of rovectl.
#pragma once

#include <cerrno>
#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <fmt/core.h>
#include <unistd.h>

namespace rovectl
{

using Strings = std::vector<std::string>;

// Ends a command. `fix` is the command line that would mend the cause, where there is one.
struct Error : std::runtime_error {
	explicit Error(const std::string &cause, std::string remedy = "", int number = 0)
	    : runtime_error(cause), fix(std::move(remedy)), code(number)
	{
	}

	std::string fix;
	int code; // an errno, or 0
};

Error os_error(const std::string &what, int code = errno);

class Descriptor
{
public:
	explicit Descriptor(int fd = -1) : fd_(fd) {}
	Descriptor(Descriptor &&other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
	~Descriptor()
	{
		if (fd_ >= 0)
			close(fd_);
	}

	int get() const { return fd_; }
	explicit operator bool() const { return fd_ >= 0; }

private:
	int fd_;
};

bool exists(const std::string &path);
Strings list_folder(const std::string &path);
// Up to 1 MiB. On failure, errno says why.
std::optional<std::string> read_file(const std::string &path);
// A sysfs or configfs file, without its newline.
std::optional<std::string> read_value(const std::string &path);
void write_value(const std::string &path, const std::string &value);

std::string trim(std::string_view text);
std::string lower(std::string text);
// Leaves out empty pieces.
Strings split(std::string_view text, std::string_view separators);
std::string join(const Strings &pieces, std::string_view separator);
// Decimal, or hexadecimal after 0x.
std::optional<uint64_t> to_number(std::string_view text);
// As one word of a shell's command line.
std::string quote(const std::string &word);

} // namespace rovectl
