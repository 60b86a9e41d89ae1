#include "tools/dir-tail/rotation/rotated_names.hpp"

#include <algorithm>
#include <array>
#include <iterator>

#include "common/base/text.hpp"
#include "tools/dir-tail/discovery/file_system.hpp"

namespace runnel::dir_tail {
namespace {

constexpr std::string_view suffix_characters = "0123456789.-_T";
constexpr ptrdiff_t min_date_digit_count = 6;

std::string_view remove_archive_extension(std::string_view path) {
  for (const std::string_view extension :
       std::array{".gz", ".zst", ".xz", ".bz2", ".lz4", ".zip", ".Z"}) {
    if (path.ends_with(extension)) return path.substr(0, path.size() - extension.size());
  }
  return path;
}

// Also removes an extension that logrotate's addextension may put after the number.
std::string_view remove_added_extensions(std::string_view path) {
  path = remove_archive_extension(path);
  for (const std::string_view extension : std::array{".old", ".bak", ".backup"}) {
    if (path.ends_with(extension)) return path.substr(0, path.size() - extension.size());
  }
  return path;
}

// A separator, and then a number or a date.
bool is_rotation_suffix(std::string_view text) {
  return text.size() > 1 && !is_digit(text.front()) && !is_letter(text.front()) &&
         is_digit(text[1]) && text.find_first_not_of(suffix_characters) == std::string_view::npos;
}

bool has_date_digits(std::string_view text) {
  return std::ranges::count_if(text, is_digit) >= min_date_digit_count;
}

}  // namespace

std::string_view get_file_stem(std::string_view path) {
  const std::string_view name = get_file_name(path);
  return name.substr(0, name.rfind('.'));
}

bool has_archive_extension(std::string_view path) { return remove_archive_extension(path) != path; }

bool has_rotated_name(std::string_view candidate, std::string_view path) {
  const std::string_view name = get_file_name(candidate);
  const std::string_view stem = get_file_stem(path);
  return name.size() > get_file_name(path).size() && name.starts_with(stem) &&
         !is_letter(name[stem.size()]) && !is_digit(name[stem.size()]);
}

bool is_numbered_rotation(std::string_view candidate, std::string_view path) {
  std::string_view suffix = remove_added_extensions(get_file_name(candidate));
  const std::string_view stem = get_file_stem(path);
  const std::string_view extension = get_file_name(path).substr(stem.size());
  if (!has_rotated_name(candidate, path) || !consume_prefix(suffix, stem)) return false;
  if (consume_prefix(suffix, extension)) {
    if (suffix.empty())
      return remove_archive_extension(get_file_name(candidate)) == get_file_name(path);
    return is_rotation_suffix(suffix) ||
           (has_date_digits(suffix) &&
            suffix.find_first_not_of(suffix_characters) == std::string_view::npos);
  }
  if (!suffix.ends_with(extension)) return false;
  suffix.remove_suffix(extension.size());
  return is_rotation_suffix(suffix) && (suffix.front() == '.' || has_date_digits(suffix));
}

std::string_view remove_rotation_suffix(std::string_view path) {
  path = remove_added_extensions(path);
  size_t index = path.find_last_not_of(suffix_characters) + 1;
  while (index < path.size() && !is_rotation_suffix(path.substr(index))) ++index;
  return path.substr(0, index);
}

RotationSuffix parse_rotation_suffix(std::string_view path) {
  const std::string_view suffix =
      remove_added_extensions(path).substr(remove_rotation_suffix(path).size());
  std::string digits;
  std::ranges::copy_if(suffix, std::back_inserter(digits), is_digit);
  if (has_date_digits(suffix)) return {.date_digits = digits};
  return {.number = parse_digits(digits)};
}

}  // namespace runnel::dir_tail
