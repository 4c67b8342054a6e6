#pragma once

#include <filesystem>
#include <functional>
#include <iosfwd>

namespace inlay {

/// Writes a file whole or not at all: `write` fills a temporary file beside it, which then takes its place.
/// If anything fails, `write` included, what was there before stays. A device or a pipe is written directly.
/// Throws InvalidArgument, naming the file and the cause.
void write_file_atomically(const std::filesystem::path& path,
                           const std::function<void(std::ostream&)>& write);

/// The same for a writer that seeks and reads back, which a device or a pipe does not allow.
void write_seekable_file_atomically(const std::filesystem::path& path,
                                    const std::function<void(std::iostream&)>& write);

/// Throws now what `write_file_atomically` would throw about the path, so that no long job is done in vain.
void check_writable(const std::filesystem::path& path);

}  // namespace inlay
