#include "tools/flume-import/script/pipeline_builder.hpp"

#include "tools/flume-import/env_reference.hpp"

namespace runnel::flume_import {

PipelineBuilder::PipelineBuilder(std::string name, Stage source, Replay replay)
    : name_(std::move(name)), replay_(replay), stages_{std::move(source)} {}

PipelineBuilder PipelineBuilder::create_branch() const {
  PipelineBuilder copy = *this;
  copy.stages_.clear();
  return copy;
}

void PipelineBuilder::add_edit(EditArguments arguments) {
  if (stages_.empty() || stages_.back().get_command() != "ev-edit") {
    append_stage(Stage("ev-edit"));
    edit_target_ = "@body";
  }
  if (arguments.size() > 0) stages_.back().add_arguments(arguments);
}

void PipelineBuilder::add_header_edit(std::string_view header, EditArguments arguments) {
  add_edit({});
  if (edit_target_ != header) add_edit({"--in", edit_target_ = header});
  add_edit(arguments);
}

// Discards what is known about the previous value of `header`.
void PipelineBuilder::mark_overwritten(const std::string& header) {
  extra_headers_.erase(header);
  if (source_topic_header && source_topic_header->header == header) source_topic_header.reset();
}

void PipelineBuilder::set_header(const std::string& header, std::string_view value_template,
                                 bool preserve_existing) {
  preserve_existing &= can_have_header(header);
  preserve_existing ? remove_extra_header(header) : mark_overwritten(header);
  add_edit({preserve_existing ? "--default" : "--set", header + "=" + std::string(value_template)});
  possible_headers_.insert(header);
}

void PipelineBuilder::rename_header(const std::string& old_name, const std::string& new_name) {
  if (old_name != new_name) {
    add_edit({"--rename", old_name + "=" + new_name});
    mark_overwritten(old_name);
    possible_headers_.erase(old_name);
  }
  mark_overwritten(new_name);
  possible_headers_.insert(new_name);
}

void PipelineBuilder::unset_header(const std::string& header) {
  add_edit({"--unset", escape_glob(header)});
  mark_overwritten(header);
  possible_headers_.erase(header);
}

void PipelineBuilder::add_extra_headers(std::initializer_list<std::string> headers) {
  for (const std::string& header : headers) extra_headers_.emplace(header, std::nullopt);
}

void PipelineBuilder::add_conditional_extra_header(const std::string& header, std::string regex) {
  extra_headers_.emplace(header, std::move(regex));
}

void PipelineBuilder::remove_extra_header(const std::string& header) {
  const auto found = extra_headers_.extract(header);
  if (!found) return;
  if (!found.mapped()) return unset_header(header);
  add_header_edit(header, {"--extract", "^(?!(?:" + *found.mapped() + ")$)(?<other>.+)"});
  unset_header(header);
  rename_header("other", header);
}

void PipelineBuilder::remove_extra_headers() {
  while (!extra_headers_.empty()) remove_extra_header(std::string(extra_headers_.begin()->first));
}

void PipelineBuilder::add_possible_header(const std::string& header) {
  remove_extra_header(header);
  possible_headers_.insert(header);
  if (source_topic_header && source_topic_header->header == header)
    source_topic_header->is_certain = false;
}

void PipelineBuilder::invalidate_header_state() {
  std::erase_if(extra_headers_, [](const auto& entry) { return !entry.second; });
  allow_any_header();
  if (source_topic_header) source_topic_header->is_certain = false;
}

}  // namespace runnel::flume_import
