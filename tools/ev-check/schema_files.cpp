#include "tools/ev-check/schema_files.hpp"

#include <sys/stat.h>

#include <climits>
#include <filesystem>

#include "common/base/error.hpp"
#include "common/log/log.hpp"

namespace runnel::ev_check {
namespace {

constexpr int64_t file_check_interval_millis = 1000;
constexpr size_t max_missing_file_count = 1000;

// A sender's text must not name a file in another directory.
void append_path_value(std::string_view value, PathRole /*role*/, Buffer& out) {
  for (const char& byte : value.substr(0, PATH_MAX)) {
    if (byte == '/' || byte == '%' || byte == '\0' || (byte == '.' && &byte == value.data())) {
      out.append_bytes(fmt::format("%{:02X}", int{byte}));
    } else {
      out.append_bytes(byte);
    }
  }
}

std::string read_file_version(const std::string& path) {
  struct stat status{};
  if (::stat(path.c_str(), &status) != 0) return "missing";
  return fmt::format("{} {} {}.{}", status.st_ino, status.st_size, status.st_ctim.tv_sec,
                     status.st_ctim.tv_nsec);
}

}  // namespace

SchemaFiles::SchemaFiles(const std::string& path_template)
    : template_(path_template, {.append_value = append_path_value}),
      missing_error_(fmt::format("{} has no valid schema for this record", path_template)) {
  const size_t escape = path_template.find('%');
  if (escape == std::string::npos) {
    load_file(path_template, files_[path_template]);
  } else if (const auto directory =
                 std::filesystem::path(path_template.substr(0, escape)).parent_path();
             !directory.empty() && !is_directory(directory)) {
    throw FatalError("--avro-schema: {} is not a directory", directory.string());
  }
}

void SchemaFiles::load_file(const std::string& path, SchemaFile& file) {
  const std::string version = read_file_version(path);
  if (std::exchange(file.version, version) == version) return;
  AvroSchema schema = AvroSchema::load_schema(path);
  for (const std::string& warning : schema.get_warnings()) log::warning("{}", warning);
  if (file.validator) log::info("reloaded {}", path);
  file.validator.emplace(std::move(schema));
}

Result<AvroValidator*> SchemaFiles::find_validator(const Record& record, int64_t now_millis) {
  const auto [path, error] = template_.expand_record(record);
  if (!error.empty()) return {.error = error};
  auto entry = files_.find(path);
  if (entry == files_.end()) {
    if (files_.size() >= eviction_size_) {
      std::erase_if(files_, [](const auto& other) { return !other.second.validator; });
      eviction_size_ = files_.size() + max_missing_file_count;
    }
    entry = files_.try_emplace(std::string(path)).first;
  }
  SchemaFile& file = entry->second;
  if (std::abs(now_millis - file.check_millis) >= file_check_interval_millis) {
    file.check_millis = now_millis;
    try {
      load_file(entry->first, file);
    } catch (const FatalError& load_error) {
      log::write_rate_limited(
          file.validator ? "reload" : "load", "{}; {}", load_error.what(),
          file.validator ? "the previous schema stays in use" : "its records are marked");
    }
  }
  if (!file.validator) return {.error = missing_error_};
  return {&*file.validator};
}

}  // namespace runnel::ev_check
