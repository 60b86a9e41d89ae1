// A view of the settings under one key prefix, such as those of a sink, with typed accessors and
// methods that add diagnostics.
#pragma once

#include <fmt/format.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tools/flume-import/config/config.hpp"

namespace runnel::flume_import {

class Section {
 public:
  Section(Config& config, const std::string& agent)
      : config_(&config), prefix_(agent + "."), name_(agent) {}

  const std::string& get_name() const { return name_; }
  // Returns the settings of the same component whose keys start with `group` and a dot.
  Section get_subsection(std::string_view group) const;
  // Returns a section for each name in the setting `kind`, as in "sources = r1 r2". The keys of
  // each start with "KIND.NAME.".
  std::vector<Section> list_components(std::string_view kind) const;
  std::vector<std::string> list_keys() const { return config_->list_keys(prefix_); }
  bool has_key(std::string_view key) const {
    return config_->find_line(get_full_key(key)).has_value();
  }
  // Returns the first of `keys` that is set, or the first key if none is. Use it for settings that
  // Flume has renamed.
  std::string_view select_key(std::initializer_list<std::string_view> keys) const;

  // The results of these can contain environment references, which the script expands at run time.
  std::optional<std::string> read_value(std::string_view key,
                                        CleanupMode cleanup_mode = CleanupMode::strip) const;
  std::string require_value(std::string_view key,
                            CleanupMode cleanup_mode = CleanupMode::strip) const;

  // These are for values that determine the structure of the script, so they expand environment
  // references at import time.
  std::optional<std::string> read_constant(std::string_view key,
                                           CleanupMode cleanup_mode = CleanupMode::strip) const;
  std::string require_constant(std::string_view key,
                               CleanupMode cleanup_mode = CleanupMode::strip) const;
  std::vector<std::string> read_words(std::string_view key) const;
  bool read_boolean(std::string_view key, bool default_value) const;
  std::optional<int64_t> read_integer(std::string_view key) const;
  std::optional<std::string> read_header_name(std::string_view key) const;
  // Returns `name`. Throws TranslationError if ev-edit or a template cannot refer to a header with
  // that name.
  std::string validate_header_name(std::string_view key, std::string_view name) const;

  // Returns true if the value of `key` is `alias` (ignoring case), or the class `class_name` in a
  // package under org.apache.flume.
  bool has_type(std::string_view alias, std::string_view class_name,
                std::string_view key = "type") const;

  // For a setting whose value cannot be copied into the script: makes the script require the
  // variable FLUME_<component>_<suffix>, adds a warning with `description`, and returns a reference
  // to the variable.
  std::string require_variable(std::string_view key, std::string_view suffix,
                               std::string_view description) const;
  void mark_read() const { config_->mark_read(prefix_); }
  Diagnostics& get_diagnostics() const { return config_->get_diagnostics(); }

  // These create a diagnostic at the line of `key`. If `key` is unset, they use the line of the
  // component's type, or else the line that lists the component.
  template <class... Args>
  void add_note(std::string_view key, fmt::format_string<Args...> format, Args&&... args) const {
    get_diagnostics().notes.insert(
        make_diagnostic(key, fmt::format(format, std::forward<Args>(args)...)));
  }
  template <class... Args>
  void add_warning(std::string_view key, fmt::format_string<Args...> format, Args&&... args) const {
    get_diagnostics().warnings.insert(
        make_diagnostic(key, fmt::format(format, std::forward<Args>(args)...)));
  }
  template <class... Args>
  [[noreturn]] void throw_error(std::string_view key, fmt::format_string<Args...> format,
                                Args&&... args) const {
    throw TranslationError(make_diagnostic(key, fmt::format(format, std::forward<Args>(args)...)));
  }

 private:
  std::string get_full_key(std::string_view key) const { return prefix_ + std::string(key); }
  int get_line(std::string_view key) const {
    return config_->find_line(get_full_key(key)).value_or(line_);
  }
  Diagnostic make_diagnostic(std::string_view key, std::string_view text) const;

  Config* config_;
  std::string prefix_;
  std::string name_;
  std::string relative_prefix_;  // the part of `prefix_` after the component's name
  int line_ = 1;
};

}  // namespace runnel::flume_import
