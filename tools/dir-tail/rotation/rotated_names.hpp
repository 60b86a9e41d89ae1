// The names that rotation gives to a log. Each function takes paths, and ignores their directories.
#pragma once

#include <string>
#include <string_view>

namespace runnel::dir_tail {

// Returns the name of `path` without its last extension.
std::string_view get_file_stem(std::string_view path);

bool has_archive_extension(std::string_view path);

// Returns whether `candidate` may be a rotation of `path`, as app.log.1, app.log.old and
// app-2026.log may be for app.log.
bool has_rotated_name(std::string_view candidate, std::string_view path);

// A stricter test, for a name that is rarely a separate log, unlike app-errors.log or app-2.log:
// app.log.1, app.log-20260615, app.1.log or app-2026-06-15.log, each perhaps compressed.
bool is_numbered_rotation(std::string_view candidate, std::string_view path);

// Returns `path` without the extension of an archive, and then without a final number or date.
std::string_view remove_rotation_suffix(std::string_view path);

// That suffix. Dates rise with time, and numbers fall.
struct RotationSuffix {
  std::string date_digits;
  int64_t number = 0;
};

RotationSuffix parse_rotation_suffix(std::string_view path);

}  // namespace runnel::dir_tail
