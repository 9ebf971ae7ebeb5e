// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "base.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cstring>
#include <filesystem>

#include <fcntl.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sys/stat.h>

namespace rovectl
{

Error os_error(const std::string &what, int code)
{
	return Error(what + ": " + std::strerror(code), "", code);
}

bool exists(const std::string &path)
{
	std::error_code ignored;

	return std::filesystem::exists(path, ignored);
}

Strings list_folder(const std::string &path)
{
	std::error_code error;
	Strings names;

	// A range-based loop would throw if the folder went away, as those in /proc do.
	for (std::filesystem::directory_iterator entry(path, error), end; !error && entry != end;
	     entry.increment(error))
		names.push_back(entry->path().filename().string());
	return names;
}

std::optional<std::string> read_file(const std::string &path)
{
	constexpr size_t limit = 1 << 20;
	const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
	std::array<char, 4096> block{};
	std::string text;

	while (file) {
		const ssize_t length = read(file.get(), block.data(), block.size());

		if (length == 0)
			return text;
		if (length < 0)
			break;
		text.append(block.data(), length);
		if (text.size() > limit) {
			errno = EFBIG;
			break;
		}
	}
	return std::nullopt;
}

std::optional<std::string> read_value(const std::string &path)
{
	const auto text = read_file(path);

	return text ? trim(*text) : text;
}

void write_value(const std::string &path, const std::string &value)
{
	const Descriptor file(open(path.c_str(), O_WRONLY | O_CLOEXEC));

	if (!file)
		throw os_error("cannot open " + path);
	if (write(file.get(), value.data(), value.size()) < 0)
		throw os_error("the kernel refuses that");
}

void replace_file(const std::string &path, const std::string &text)
{
	const std::filesystem::path real = std::filesystem::weakly_canonical(path);
	const std::string temporary = real.string() + ".new";
	struct stat old {
	};
	const bool existed = stat(real.c_str(), &old) == 0;

	mkdir(real.parent_path().c_str(), 0755);
	unlink(temporary.c_str());

	const Descriptor file(
		open(temporary.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644));

	errno = file ? ENOSPC : errno; // what a short write means
	if (!file ||
	    (existed &&
	     (fchown(file.get(), old.st_uid, old.st_gid) || fchmod(file.get(), old.st_mode))) ||
	    write(file.get(), text.data(), text.size()) != std::ssize(text) || fsync(file.get()) ||
	    rename(temporary.c_str(), real.c_str())) {
		const int error = errno;

		unlink(temporary.c_str());
		throw os_error("cannot write " + path, error);
	}
}

std::string trim(std::string_view text)
{
	constexpr std::string_view blanks = " \t\r\n\f\v";
	const size_t first = text.find_first_not_of(blanks);

	if (first == std::string_view::npos)
		return "";
	return std::string(text.substr(first, text.find_last_not_of(blanks) + 1 - first));
}

std::string lower(std::string text)
{
	for (char &letter : text)
		if (letter >= 'A' && letter <= 'Z')
			letter += 'a' - 'A';
	return text;
}

void replace_all(std::string &text, std::string_view from, std::string_view to)
{
	for (size_t at = 0; (at = text.find(from, at)) != std::string::npos; at += to.size())
		text.replace(at, from.size(), to);
}

Strings split(std::string_view text, std::string_view separators)
{
	Strings pieces;
	size_t end = 0;

	for (size_t start = 0; (start = text.find_first_not_of(separators, end)) < text.size();) {
		end = text.find_first_of(separators, start);
		pieces.emplace_back(text.substr(start, end - start));
	}
	return pieces;
}

std::string join(const Strings &pieces, std::string_view separator)
{
	return fmt::format("{}", fmt::join(pieces, separator));
}

bool is_slip_for(const std::string &typed, const std::string &word)
{
	std::string a = lower(typed), b = lower(word);
	const size_t shared =
		std::mismatch(a.begin(), a.end(), b.begin(), b.end()).first - a.begin();

	if (a.size() < 3 || b.size() < 3)
		return false;
	a.erase(0, shared);
	b.erase(0, shared);
	while (!a.empty() && !b.empty() && a.back() == b.back()) {
		a.pop_back();
		b.pop_back();
	}
	return std::max(a.size(), b.size()) == 1 ||
	       (a.size() == 2 && a == std::string(b.rbegin(), b.rend()));
}

std::optional<uint64_t> to_number(std::string_view text)
{
	const bool is_hex = text.starts_with("0x");
	const char *end = text.data() + text.size();
	uint64_t number = 0;
	const auto result =
		std::from_chars(text.data() + (is_hex ? 2 : 0), end, number, is_hex ? 16 : 10);

	if (result.ec != std::errc() || result.ptr != end)
		return std::nullopt;
	return number;
}

std::string quote(const std::string &word)
{
	constexpr std::string_view plain = "abcdefghijklmnopqrstuvwxyz0123456789_-.:/@";
	std::string quoted = "'";

	if (!word.empty() && lower(word).find_first_not_of(plain) == std::string::npos)
		return word;
	for (const char letter : word)
		quoted += letter == '\'' ? std::string("'\\''") : std::string(1, letter);
	return quoted + "'";
}

} // namespace rovectl
