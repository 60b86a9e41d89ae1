// Builds one pipeline stage by stage, and tracks which headers the records can have after its last
// stage.
//
// Runnel's sources set headers that Flume's do not: the *extra* headers. An extra header is removed
// only just before a stage that could observe it, because removing them all would add a stage to
// every script.
#pragma once

#include <initializer_list>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "tools/flume-import/script/script.hpp"

namespace runnel::flume_import {

class PipelineBuilder {
 public:
  enum class Replay { possible, impossible };

  PipelineBuilder(std::string name, Stage source, Replay replay);

  const std::string& get_name() const { return name_; }
  bool can_replay() const { return replay_ == Replay::possible; }
  const std::vector<Stage>& get_stages() const { return stages_; }
  // Returns a builder with the same header state and no stages, for a branch of ev-route.
  PipelineBuilder create_branch() const;

  Stage& append_stage(Stage stage) { return stages_.emplace_back(std::move(stage)); }

  // These append an ev-edit operation. Consecutive operations share one ev-edit stage.
  using EditArguments = std::initializer_list<std::string_view>;
  void add_edit(EditArguments arguments);
  void add_header_edit(std::string_view header, EditArguments arguments);
  void add_body_edit(EditArguments arguments) { add_header_edit("@body", arguments); }

  void set_header(const std::string& header, std::string_view value_template,
                  bool preserve_existing = false);
  // Afterwards `new_name` is not an extra header. With equal names, no stage is added.
  void rename_header(const std::string& old_name, const std::string& new_name);
  void unset_header(const std::string& header);

  void add_extra_headers(std::initializer_list<std::string> headers);
  // Declares `header` extra only in records where its whole value matches `regex`.
  void add_conditional_extra_header(const std::string& header, std::string regex);
  bool is_extra_header(const std::string& header) const { return extra_headers_.contains(header); }
  // Call these before adding a stage that reads `header`, or that reads all headers.
  void remove_extra_header(const std::string& header);
  void remove_extra_headers();

  // Declares that a stage may set `header`, and first removes an extra header of that name.
  void add_possible_header(const std::string& header);
  void allow_any_header() { can_have_any_header_ = true; }
  // Call after a user-supplied command, which can set any header: unconditional extra headers then
  // count as intended.
  void invalidate_header_state();
  bool can_have_header(const std::string& header) const {
    return can_have_any_header_ || possible_headers_.contains(header);
  }

  // Set while a header contains the name of the Kafka topic that the record was consumed from. It
  // lets a Kafka sink detect that it would produce to its own input.
  struct SourceTopicHeader {
    std::string header;
    std::string brokers;
    bool is_certain;  // false if an envelope or a later stage may have changed the value
  };
  std::optional<SourceTopicHeader> source_topic_header;

 private:
  void mark_overwritten(const std::string& header);

  std::string name_;
  Replay replay_;
  std::vector<Stage> stages_;
  std::string edit_target_;  // the current --in target of the last ev-edit stage
  // Maps each extra header to the regex that makes it conditional, if any.
  std::map<std::string, std::optional<std::string>> extra_headers_;
  std::set<std::string> possible_headers_;
  bool can_have_any_header_ = false;
};

}  // namespace runnel::flume_import
