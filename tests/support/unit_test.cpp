#include "tests/support/unit_test.hpp"

#include <fmt/format.h>
#include <hwy/targets.h>

#include "common/base/environment.hpp"
#include "common/base/error.hpp"
#include "common/json/strings.hpp"

namespace runnel::test {

bool throws_error_containing(std::string_view expected_text, const std::function<void()>& action) {
  try {
    action();
  } catch (const std::exception& error) {
    UNSCOPED_INFO(error.what());
    return std::string_view(error.what()).find(expected_text) != std::string_view::npos;
  }
  return false;
}

std::string describe_record(const Record& record) {
  const size_t body_size = record.get_body_size();  // before the body is decoded
  if (body_size != record.get_body().size()) throw FatalError("get_body_size() is {}", body_size);
  std::string text;
  for (const Header& header : record.get_headers()) {
    text += fmt::format("<{}>=<{}> ", header.name, header.value);
  }
  if (record.is_marked()) text += fmt::format("error <{}> ", record.get_error());
  if (!record.get_cursor().empty()) text += fmt::format("cursor <{}> ", record.get_cursor());
  return text + (record.is_tombstone() ? "null" : fmt::format("<{}>", record.get_body()));
}

void run_on_each_instruction_set(const std::function<void()>& action) {
  for (const json::Kernels& kernels : json::list_supported_kernels()) {
    INFO(hwy::TargetName(kernels.target));
    json::active_kernels = kernels;
    action();
  }
  json::active_kernels = json::list_supported_kernels().front();
}

TemporaryDirectory::TemporaryDirectory()
    : path_(std::filesystem::temp_directory_path() / ("runnel-test-" + generate_random_id())) {
  std::filesystem::create_directory(path_);
}

TemporaryDirectory::~TemporaryDirectory() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

}  // namespace runnel::test
