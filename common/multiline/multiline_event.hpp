// The rule of --multiline, for every tool that has it. A line that matches the pattern starts an
// event, and any other line continues the open event of its key. The caller keeps one
// MultilineEvent for each key.
#pragma once

#include <string>
#include <string_view>
#include <utility>

#include "common/base/clock.hpp"
#include "common/regex/regex.hpp"

namespace runnel {

// How long an event awaits its next line.
inline constexpr Duration multiline_timeout = std::chrono::seconds(1);

class MultilineEvent {
 public:
  enum class Outcome {
    joined,
    starts_event,
    starts_fragment,  // the line continues this event, which has no room for it
  };

  // A line that would grow the body beyond `max_size` starts the next fragment.
  MultilineEvent(std::string_view first_line, bool is_fragment, size_t max_size)
      : body_(first_line), max_size_(max_size), is_fragment_(is_fragment) {}

  // Unless the result is `joined`, this event is complete, and `line` is not part of it.
  Outcome add_line(Regex& start_pattern, std::string_view line) {
    if (start_pattern.find_match(line) != Regex::Result::no_match) return Outcome::starts_event;
    if (body_.size() + empty_line_count_ + 1 + line.size() > max_size_) {
      is_fragment_ |= !line.empty();
      return line.empty() ? Outcome::starts_event : Outcome::starts_fragment;
    }
    if (line.empty()) {
      ++empty_line_count_;
    } else {
      body_.append(std::exchange(empty_line_count_, 0) + 1, '\n').append(line);
    }
    return Outcome::joined;
  }

  void add_empty_lines(size_t count) { empty_line_count_ += count; }

  // The lines are separated by LF. An empty line is included only if text follows it.
  std::string_view get_body() const { return body_; }
  bool is_fragment() const { return is_fragment_; }

 private:
  std::string body_;
  size_t empty_line_count_ = 0;
  size_t max_size_;
  bool is_fragment_;
};

}  // namespace runnel
