#include "tools/ev-edit/header_edits.hpp"

#include <fnmatch.h>

#include <array>
#include <functional>
#include <vector>

#include "common/base/environment.hpp"
#include "common/regex/regex.hpp"
#include "common/template/template.hpp"

namespace runnel::ev_edit {
namespace {

class SetEdit : public Edit {
 public:
  SetEdit(EditTarget target, std::string_view text, const std::string& zone,
          OverwritePolicy overwrite_policy)
      : target_(std::move(target)), template_(text, {zone}), overwrite_policy_(overwrite_policy) {}

  bool apply_edit(Record& record) override {
    if (overwrite_policy_ == OverwritePolicy::keep && target_.read_value(record)) return true;
    const auto [text, error] = template_.expand_record(record);
    const bool has_failed = !error.empty() || text.size() > target_.get_max_size();
    if (has_failed && may_remove_data() && target_.read_value(record))
      throw RedactionError(error.empty() ? target_.describe_size_error() : std::string(error));
    if (error.empty()) {
      target_.write_value(record, text);
    } else {
      mark_record(record, error);
    }
    return true;
  }

  // A template that includes the old value hides nothing, and an event time is no secret.
  bool may_remove_data() const override {
    return overwrite_policy_ == OverwritePolicy::replace &&
           target_.header != std::string_view(header::timestamp) &&
           !template_.uses_field(target_.header);
  }

 private:
  EditTarget target_;
  Template template_;
  OverwritePolicy overwrite_policy_;
};

// Generates random UUIDs: version 4 of RFC 9562.
class UuidEdit : public Edit {
 public:
  explicit UuidEdit(std::string header) : header_(std::move(header)) {}

  bool apply_edit(Record& record) override {
    if (record.find_header(header_)) return true;
    if (used_byte_count_ == random_bytes_.size()) {
      fill_with_random_bytes(random_bytes_.data(), sizeof random_bytes_);
      used_byte_count_ = 0;
    }
    std::array<char, 36> text{};
    char* out = text.data();
    uint8_t* const bytes = &random_bytes_[std::exchange(used_byte_count_, used_byte_count_ + 16)];
    bytes[6] = 0x40 | (bytes[6] & 0x0F);
    bytes[8] = 0x80 | (bytes[8] & 0x3F);
    for (size_t i = 0; i < 16; ++i) {
      if (i == 4 || i == 6 || i == 8 || i == 10) *out++ = '-';
      *out++ = "0123456789abcdef"[bytes[i] >> 4];
      *out++ = "0123456789abcdef"[bytes[i] & 15];
    }
    record.add_header(header_, {text.data(), text.size()});
    return true;
  }

 private:
  std::string header_;
  std::array<uint8_t, 4096> random_bytes_{};
  size_t used_byte_count_ = random_bytes_.size();
};

class RenameEdit : public Edit {
 public:
  RenameEdit(std::string old_name, std::string new_name)
      : old_name_(std::move(old_name)), new_name_(std::move(new_name)) {}

  bool apply_edit(Record& record) override {
    if (const auto value = record.find_header(old_name_)) {
      record.remove_headers_if([this](std::string_view name) { return name == old_name_; });
      record.set_header(new_name_, *value);
    }
    return true;
  }

 private:
  std::string old_name_;
  std::string new_name_;
};

// Consecutive records usually have the same header names in the same order, so the predicate's
// result is cached for each header index.
class UnsetEdit : public Edit {
 public:
  using Predicate = std::function<bool(const std::string& name)>;

  explicit UnsetEdit(Predicate should_remove) : should_remove_(std::move(should_remove)) {}

  bool apply_edit(Record& record) override {
    // The predicate may throw, so no header is removed until all the results are known.
    size_t index = 0;
    for (const Header& record_header : record.get_headers()) {
      if (index == cached_results_.size()) cached_results_.emplace_back("", should_remove_(""));
      auto& [cached_name, is_removed] = cached_results_[index++];
      if (cached_name == record_header.name) continue;
      is_removed = should_remove_(std::string(record_header.name));
      cached_name = record_header.name;
    }
    index = 0;
    record.remove_headers_if([&](std::string_view) { return cached_results_[index++].second; });
    return true;
  }

  bool may_remove_data() const override { return true; }

 private:
  Predicate should_remove_;
  std::vector<std::pair<std::string, bool>> cached_results_;
};

class ClearErrorEdit : public Edit {
 public:
  bool apply_edit(Record& record) override {
    if (record.is_marked()) record.set_error("");
    return true;
  }
};

}  // namespace

EditPtr make_set_edit(EditTarget target, std::string_view text, const std::string& zone,
                      OverwritePolicy overwrite_policy) {
  return std::make_unique<SetEdit>(std::move(target), text, zone, overwrite_policy);
}

EditPtr make_uuid_edit(std::string header) { return std::make_unique<UuidEdit>(std::move(header)); }

EditPtr make_rename_edit(std::string old_name, std::string new_name) {
  return std::make_unique<RenameEdit>(std::move(old_name), std::move(new_name));
}

EditPtr make_unset_glob_edit(const std::string& glob) {
  return std::make_unique<UnsetEdit>(
      [glob](const std::string& name) { return ::fnmatch(glob.c_str(), name.c_str(), 0) == 0; });
}

EditPtr make_unset_regex_edit(const std::string& pattern) {
  const auto regex =
      std::make_shared<Regex>(pattern, Regex::Options{.matches_entire_subject = true});
  return std::make_unique<UnsetEdit>([regex](const std::string& name) {
    const Regex::Result result = regex->find_match(name);
    if (result == Regex::Result::limit_exceeded) throw RedactionError(match_limit_error);
    return result == Regex::Result::match;
  });
}

EditPtr make_clear_error_edit() { return std::make_unique<ClearErrorEdit>(); }

}  // namespace runnel::ev_edit
