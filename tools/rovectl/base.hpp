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

// An error that ends a command. `fix` is a command line that would remove the cause, or empty.
struct Error : std::runtime_error {
	explicit Error(const std::string &cause, std::string remedy = "", int number = 0)
	    : runtime_error(cause), fix(std::move(remedy)), code(number)
	{
	}

	std::string fix;
	int code; // an errno, or 0
};

Error os_error(const std::string &what, int code = errno);

// Owns a file descriptor, and closes it when destroyed.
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

// These two wrap std::filesystem and never throw: what cannot be read counts as absent.
bool exists(const std::string &path);
Strings list_folder(const std::string &path);
// Reads a file of up to 1 MiB. On failure errno says why, which std::ifstream does not promise.
std::optional<std::string> read_file(const std::string &path);
// Reads a sysfs or configfs attribute, without the white space around it.
std::optional<std::string> read_value(const std::string &path);
// Writes an attribute with a single write(), so that the kernel's verdict is that call's errno.
void write_value(const std::string &path, const std::string &value);
// Replaces a file, or the one that it links to, in one step, so that a reader or a crash finds
// either the old text or the new. Keeps its owner and mode, and makes its folder if need be.
void replace_file(const std::string &path, const std::string &text);

std::string trim(std::string_view text);
std::string lower(std::string text);
void replace_all(std::string &text, std::string_view from, std::string_view to);
// Splits at any of the characters in `separators`, and leaves out empty pieces.
Strings split(std::string_view text, std::string_view separators);
std::string join(const Strings &pieces, std::string_view separator);
// Whether a typist who meant `word` might write `typed`: it has one letter too many, too few or
// wrong, or two exchanged. Letter case is ignored, and words of under three letters are like
// nothing.
bool is_slip_for(const std::string &typed, const std::string &word);
// Parses a decimal number, or a hexadecimal one that starts with 0x.
std::optional<uint64_t> to_number(std::string_view text);
// Quotes a word for a shell if it needs that, so that suggested commands can be pasted.
std::string quote(const std::string &word);

} // namespace rovectl
