#include "tools/ev-edit/editor.hpp"

#include "common/base/checksum.hpp"
#include "common/log/log.hpp"
#include "common/relay/derived_streams.hpp"
#include "common/time/zone.hpp"
#include "tools/ev-edit/formats/text_format.hpp"
#include "tools/ev-edit/header_edits.hpp"
#include "tools/ev-edit/lookup_edit.hpp"
#include "tools/ev-edit/parameter_edits.hpp"
#include "tools/ev-edit/text_edits.hpp"

namespace runnel::ev_edit {
namespace {

std::string validate_header_name(std::string_view name) {
  if (name.empty() || name.starts_with('@') || !is_utf8(name))
    throw UsageError(
        "invalid header name '{}': it must be non-empty UTF-8 that does not start with '@'", name);
  return std::string(name);
}

// A flag value of the form NAME=VALUE. No message quotes the whole text: VALUE may be a secret.
struct Assignment {
  Assignment(std::string_view text, std::string_view syntax) {
    const size_t equals = text.find('=');
    if (equals == std::string_view::npos) throw UsageError("expected {}, but found no '='", syntax);
    name = validate_header_name(text.substr(0, equals));
    value = text.substr(equals + 1);
  }

  std::string name;
  std::string value;
};

}  // namespace

void Editor::add_operation(Command& command, const Flag& flag, int value_count,
                           EditFactory create_edit) {
  command.add_ordered_flag(
      flag, value_count,
      [this, name = flag.names, create_edit = std::move(create_edit)](const auto& values) {
        steps_.push_back({name, values, subject_, create_edit});
      });
}

void Editor::add_flags(Command& command) {
  const auto add_unary_operation = [&](const Flag& flag, const auto& create_edit) {
    add_operation(command, flag, 1, [create_edit](const auto& values, const EditTarget& subject) {
      return create_edit(values[0], subject);
    });
  };
  const auto add_assignment_operation = [&](const Flag& flag, auto create_edit) {
    add_unary_operation(flag, [create_edit, syntax = flag.value_name](const std::string& text,
                                                                      const EditTarget& subject) {
      return create_edit(Assignment(text, syntax), subject);
    });
  };

  add_assignment_operation({"--set", "K=TEMPLATE", "Set a header"},
                           [this](const Assignment& assignment, const EditTarget&) {
                             return make_set_edit({assignment.name}, assignment.value, zone_,
                                                  OverwritePolicy::replace);
                           });
  add_assignment_operation({"--default", "K=TEMPLATE", "Set a header, unless the record has it"},
                           [this](const Assignment& assignment, const EditTarget&) {
                             return make_set_edit({assignment.name}, assignment.value, zone_,
                                                  OverwritePolicy::keep);
                           });
  add_unary_operation({"--uuid", "K", "Set a header to a random UUID, unless the record has it"},
                      [](const std::string& name, const EditTarget&) {
                        return make_uuid_edit(validate_header_name(name));
                      });
  add_assignment_operation({"--rename", "OLD=NEW", "Rename a header"},
                           [](const Assignment& assignment, const EditTarget&) {
                             return make_rename_edit(assignment.name,
                                                     validate_header_name(assignment.value));
                           });
  add_unary_operation(
      {"--unset", "GLOB", "Remove the headers whose name matches"},
      [](const std::string& glob, const EditTarget&) { return make_unset_glob_edit(glob); });
  add_unary_operation(
      {"--unset-matching", "RE", "Remove the headers whose whole name matches"},
      [](const std::string& pattern, const EditTarget&) { return make_unset_regex_edit(pattern); });
  add_assignment_operation(
      {"--lookup", "K=CSV", "Set headers from the CSV row whose column K equals header K"},
      [](const Assignment& assignment, const EditTarget&) {
        return make_lookup_edit(assignment.name, assignment.value);
      });
  add_unary_operation({"--extract", "RE", "Set a header for each named group"},
                      [](const std::string& pattern, const EditTarget& subject) {
                        return make_extract_groups_edit(subject, pattern);
                      });
  add_assignment_operation({"--json", "K=PATH", "Set a header to a field of the JSON: a.b or /a/b"},
                           [](const Assignment& assignment, const EditTarget& subject) {
                             return make_extract_json_edit(subject, assignment.name,
                                                           assignment.value);
                           });
  add_assignment_operation({"--query", "K=NAME", "Set a header to a parameter of a URL, decoded"},
                           [](const Assignment& assignment, const EditTarget& subject) {
                             return make_parameter_edit(ParameterKind::query, subject,
                                                        assignment.name, assignment.value);
                           });
  add_assignment_operation({"--cookie", "K=NAME", "Set a header to a cookie, decoded"},
                           [](const Assignment& assignment, const EditTarget& subject) {
                             return make_parameter_edit(ParameterKind::cookie, subject,
                                                        assignment.name, assignment.value);
                           });
  add_json_flags(command);
  add_operation(command, {"--replace", "RE TEXT", "Replace every match; $1 is a group"}, 2,
                [](const auto& values, const EditTarget& subject) {
                  return make_replace_edit(subject, values[0], values[1]);
                });
  command.add_ordered_flag(
      {"--in", "K", "Apply the later operations on text to the header K, or @body"}, 1,
      [this](const auto& values) {
        if (values[0].find_first_of("*?") != std::string::npos)
          throw UsageError(
              "'{}' is a pattern; give one header name, and repeat --in and the operation for each "
              "other header",
              values[0]);
        subject_ =
            values[0] == "@body" ? EditTarget() : EditTarget{validate_header_name(values[0])};
      });
  add_unary_operation({"--body", "TEMPLATE", "Set the body"},
                      [this](const std::string& text, const EditTarget&) {
                        return make_set_edit({}, text, zone_, OverwritePolicy::replace);
                      });
  add_operation(command, {"--clear-error", "", "Remove the mark"}, 0,
                [](const auto&, const EditTarget&) { return make_clear_error_edit(); });
  command.add_option(Zone::get_flag(), zone_);
}

void Editor::add_json_flags(Command& command) {
  add_operation(command,
                {"--parse", "FORMAT", "Convert to JSON: combined, logfmt, cef, or a log_format"}, 1,
                [](const auto& values, const EditTarget& subject) {
                  return make_parse_edit(subject, values[0]);
                });
  add_operation(command,
                {"--json-set", "PATH=TEMPLATE", "Set a field to a string, or with := to JSON"}, 1,
                [this](const auto& values, const EditTarget& subject) {
                  return make_json_set_edit(document_, subject, values[0], zone_);
                });
  add_operation(command, {"--json-unset", "PATH", "Remove a field"}, 1,
                [this](const auto& values, const EditTarget& subject) {
                  return make_json_unset_edit(document_, subject, values[0]);
                });
  add_operation(command, {"--json-unwrap", "PATH", "Replace the JSON with one of its fields"}, 1,
                [this](const auto& values, const EditTarget& subject) {
                  return make_json_unwrap_edit(document_, subject, values[0]);
                });
  add_operation(command, {"--split", "PATH", "Write one record for each item of this array"}, 1,
                nullptr);
}

void Editor::compile_edits() {
  if (steps_.empty())
    throw UsageError(
        "no operation is specified; add one, such as --set app=shop; see ev-edit --help");
  for (Step& step : steps_) {
    try {
      if (step.is_split()) {
        if (step.subject.header)
          throw UsageError("it applies only to the body; put --in @body before it");
        step.splitter = std::make_unique<ArraySplitter>(document_, step.values[0]);
        continue;
      }
      step.edit = step.create_edit(step.values, step.subject);
      may_remove_data_ |= step.edit->may_remove_data();
      removes_body_matches_ |= step.edit->removes_body_matches();
    } catch (const UsageError& error) {
      throw UsageError("{}: {}", step.flag, error.what());
    }
  }
}

uint64_t Editor::compute_split_id() const {
  uint64_t split_id = 0;
  uint64_t checksum = 0;
  for (const Step& step : steps_) {
    checksum = compute_checksum(step.flag + step.subject.header.value_or(""), checksum);
    for (const std::string& value : step.values) checksum = compute_checksum(value, checksum);
    if (step.is_split()) split_id = checksum;
  }
  return split_id;
}

void Editor::apply_edits(Record& record, WithheldRecords& withheld,
                         const RecordWriter& write_record) {
  document_.clear_valid_text();
  item_count_ = 1;
  item_index_ = 0;
  if (may_remove_data_ && record.is_marked() && has_unparsed_body(record))
    return withheld.store_record(record, "cannot remove data from a line that is not a record");
  if (removes_body_matches_ && record.is_marked() && has_unsearchable_body(record))
    return withheld.store_record(
        record, "--replace cannot match a body that is split or in another charset");
  apply_steps(record, steps_, withheld, write_record);
}

void Editor::apply_steps(Record& record, std::span<Step> steps, WithheldRecords& withheld,
                         const RecordWriter& write_record) {
  try {
    for (; !steps.empty(); steps = steps.subspan(1)) {
      Step& step = steps.front();
      if (step.edit) {
        step.has_matched |= step.edit->apply_edit(record);
      } else if (split_record(record, steps)) {
        break;
      }
    }
  } catch (const RedactionError& error) {
    ++item_index_;
    return withheld.store_record(record, error.what());
  }
  if (steps.empty()) return write_record(record, item_index_++);
  ArraySplitter& splitter = *steps.front().splitter;
  for (const std::string_view item : splitter.get_items())
    apply_steps(splitter.build_item_record(record, item), steps.subspan(1), withheld, write_record);
}

// Returns whether the splitter of the first of `steps` has the items that replace `record`.
bool Editor::split_record(Record& record, std::span<Step> steps) {
  Step& step = steps.front();
  const size_t max_count = relay::DerivedStreams::max_item_count - (item_count_ - 1);
  const ArraySplitter::Result result = step.splitter->find_items(record, max_count);
  step.has_matched |= result != ArraySplitter::Result::absent;
  const auto may_remove_data = [](const Step& later) {
    return later.edit && later.edit->may_remove_data();
  };
  if (result == ArraySplitter::Result::marked && std::ranges::any_of(steps, may_remove_data))
    throw RedactionError(
        "cannot remove data from the items of a record that --split has failed on");
  if (result != ArraySplitter::Result::split) return false;
  item_count_ += step.splitter->get_items().size() - 1;
  return true;
}

void Editor::report_unmatched_searches(uint64_t record_count) const {
  for (const Step& step : steps_) {
    if (step.has_matched || record_count == 0) continue;
    log::warning("{} '{}' found no match in {}", step.flag, step.values[0],
                 format_count(record_count, "record"));
  }
}

}  // namespace runnel::ev_edit
