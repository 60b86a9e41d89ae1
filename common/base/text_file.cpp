#include "common/base/text_file.hpp"

#include <iconv.h>

#include <algorithm>
#include <cstdint>

#include "common/base/error.hpp"
#include "common/base/filesystem.hpp"
#include "common/base/unique_handle.hpp"

namespace runnel {
namespace {

std::string decode_utf16_file(const std::string& path, std::string bytes) {
  iconv_t handle = ::iconv_open("UTF-8", "UTF-16");
  if (reinterpret_cast<intptr_t>(handle) == -1)
    throw_system_error("cannot convert {} from UTF-16", path);
  const UniqueHandle<void, ::iconv_close> converter(handle);
  std::string text(bytes.size() / 2 * 3, '\0');
  char* input = bytes.data();
  char* output = text.data();
  size_t input_remaining = bytes.size();
  size_t output_remaining = text.size();
  if (::iconv(handle, &input, &input_remaining, &output, &output_remaining) == SIZE_MAX) {
    throw FatalError("cannot read {}: its UTF-16 is invalid or incomplete at byte {}", path,
                     bytes.size() - input_remaining);
  }
  text.resize(text.size() - output_remaining);
  return text;
}

}  // namespace

std::string read_text_file(const std::string& path, size_t max_size) {
  std::string text = read_file(path, max_size);
  if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF"))
    text = decode_utf16_file(path, std::move(text));
  if (const size_t offset = text.find('\0'); offset != std::string::npos) {
    throw FatalError(
        "cannot read {}: line {} has a NUL byte, so the file is binary, or UTF-16 without a byte "
        "order mark; save it as UTF-8 text, or convert it with iconv -f UTF-16LE -t UTF-8",
        path, 1 + std::ranges::count(std::string_view(text).substr(0, offset), '\n'));
  }
  return text;
}

}  // namespace runnel
