// Notes, warnings and errors about a config, each with a line number. A diagnostic never contains
// the value of an unrecognized setting, because that value may be a password.
#pragma once

#include <compare>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <utility>

#include "common/base/error.hpp"

namespace runnel::flume_import {

struct Diagnostic {
  int line;
  std::string text;

  auto operator<=>(const Diagnostic&) const = default;
};

// Thrown for a component that cannot be translated. Its text explains how to change the config.
//
// It must not derive from UsageError: translators catch that type from regex and time zone parsing,
// and would replace this diagnostic.
class TranslationError : public FatalError {
 public:
  explicit TranslationError(Diagnostic diagnostic)
      : FatalError("line {}: {}", diagnostic.line, diagnostic.text),
        diagnostic_(std::move(diagnostic)) {}

  const Diagnostic& get_diagnostic() const { return diagnostic_; }

 private:
  Diagnostic diagnostic_;
};

struct Diagnostics {
  std::set<Diagnostic> notes;     // written to the script as comments
  std::set<Diagnostic> warnings;  // also logged, because they may need action
  std::set<Diagnostic> errors;
  // The environment variables that the script requires, each with the hint shown if it is unset.
  std::map<std::string, std::string> required_variables;

  // Calls `translate` and adds a TranslationError from it to `errors`, so that one run reports the
  // errors of all components. Other exceptions propagate.
  void try_translation(const std::function<void()>& translate) {
    try {
      translate();
    } catch (const TranslationError& error) {
      errors.insert(error.get_diagnostic());
    }
  }
};

}  // namespace runnel::flume_import
