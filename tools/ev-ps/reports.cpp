#include "tools/ev-ps/reports.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "common/base/text.hpp"
#include "common/display/cell_format.hpp"
#include "common/metrics/prometheus.hpp"
#include "common/record/value.hpp"
#include "tools/ev-ps/diagnosis.hpp"

namespace runnel::ev_ps {
namespace {

constexpr std::string_view row_format =
    "{} {:>7} {} {:>5} {:>5} {:>6} {:>6} {:>7} {:>5} {:>4}  {}\n";
constexpr size_t name_width = 15;

std::string describe_stage(const Stage& stage) {
  return fmt::format("{} ({})", stage.name, stage.pid);
}

std::string describe_bottleneck(const Bottleneck& bottleneck) {
  return describe_stage(*bottleneck.stage) + ' ' + bottleneck.cause;
}

// Breaks at spaces, and indents the lines after the first further.
std::string wrap_message(std::string_view message, size_t width) {
  const std::string escaped = escape_for_display(message);
  std::string text;
  std::string line = " ";
  for (const std::string_view word : split_text(escaped, ' ')) {
    if (get_display_width(line) + get_display_width(word) >= width && line.size() > 3)
      text += std::exchange(line, "   ") + '\n';
    line.append(" ").append(word);
  }
  return text + line + '\n';
}

template <class Format>
std::string format_cell(std::optional<double> value, Format format_value) {
  constexpr double max_value = 1e15;  // another user's stage may send any number
  return value && std::abs(*value) < max_value ? format_value(*value) : "-";
}

std::string format_row(const Pipeline& pipeline, const Stage& stage, bool is_bottleneck) {
  const auto format_bytes = [](double size) {
    return format_compact_bytes(static_cast<uint64_t>(std::abs(size)));
  };
  const auto format_seconds = [](double seconds) {
    return format_compact_duration(std::llround(seconds * 1000));
  };
  const auto spool_size = stage.find_metric("spool_bytes");
  return fmt::format(
      row_format, is_bottleneck ? '>' : ' ', stage.pid,
      pad_to_width(std::string(stage.depth, ' ') + escape_for_display(stage.name), name_width),
      format_cell(stage.input_rate, format_compact_count),
      format_cell(stage.output_rate, format_compact_count),
      format_cell(stage.find_metric("records_marked_total"), format_compact_count),
      format_cell(stage.find_metric("event_time_lag_seconds"), format_seconds),
      spool_size ? format_cell(spool_size, format_bytes)
                 : format_cell(stage.find_metric("consumer_lag_records"), format_compact_count),
      stage.unread_size ? format_compact_bytes(*stage.unread_size) : "-",
      stage.cpu_share ? fmt::format("{:.0f}%", *stage.cpu_share * 100) : "-",
      get_state_name(pipeline, stage));
}

// Returns the losses, and the waits that the bottleneck's cause does not give.
std::vector<std::string> list_messages(const Stage& stage,
                                       const std::optional<Bottleneck>& bottleneck) {
  std::vector<std::string> messages;
  if (stage.find_metric("data_loss_total") > 0)
    messages.push_back(describe_stage(stage) + " has lost data; its log names the source");
  if (!stage.status) return messages;
  for (const Wait& wait : stage.status->waits) {
    if (bottleneck && bottleneck->stage == &stage && bottleneck->cause.ends_with(wait.description))
      continue;
    messages.push_back(describe_stage(stage) + ' ' + describe_wait(wait));
  }
  return messages;
}

std::string format_json_number(std::optional<double> value) {
  return value && std::isfinite(*value) ? fmt::to_string(*value) : "null";
}

std::string format_json_stage(const Pipeline& pipeline, const Stage& stage) {
  std::vector<std::string> waits;
  std::vector<std::string> metrics;
  if (stage.status) {
    for (const Wait& wait : stage.status->waits) {
      waits.push_back(fmt::format(R"({{"for":{},"seconds":{}}})",
                                  format_json_value(wait.description),
                                  static_cast<double>(wait.duration.count()) / 1000));
    }
    for (const MetricSample& sample : stage.status->samples) {
      if (sample.labels.empty())
        metrics.push_back(fmt::format(R"("{}":{})", sample.name, format_json_number(sample.value)));
    }
  }
  return fmt::format(
      R"({{"pid":{},"name":{},"depth":{},"foreign":{},"state":"{}","stalled":{},"in_rate":{},)"
      R"("out_rate":{},"cpu":{},"pipe_bytes":{},"waits":[{}],"metrics":{{{}}}}})",
      stage.pid, format_json_value(stage.name), stage.depth, !stage.has_control_socket,
      get_state_name(pipeline, stage), is_stalled(stage), format_json_number(stage.input_rate),
      format_json_number(stage.output_rate), format_json_number(stage.cpu_share),
      stage.unread_size ? std::to_string(*stage.unread_size) : "null", fmt::join(waits, ","),
      fmt::join(metrics, ","));
}

}  // namespace

std::string format_table(const std::vector<Pipeline>& pipelines, size_t width) {
  std::string text = pipelines.empty() ? "no pipeline is running\n" : "";
  for (const Pipeline& pipeline : pipelines) {
    text += fmt::format("{}pipeline {}\n", text.empty() ? "" : "\n",
                        escape_for_display(pipeline.get_name()));
    text += fmt::format(row_format, ' ', "PID", pad_to_width("STAGE", name_width), "IN/S", "OUT/S",
                        "MARKED", "LAG", "BACKLOG", "PIPE", "CPU", "STATE");
    const std::optional<Bottleneck> bottleneck = find_bottleneck(pipeline);
    for (const Stage& stage : pipeline.stages)
      text += format_row(pipeline, stage, bottleneck && bottleneck->stage == &stage);
    if (bottleneck) text += wrap_message("bottleneck: " + describe_bottleneck(*bottleneck), width);
    for (const Stage& stage : pipeline.stages) {
      for (const std::string& message : list_messages(stage, bottleneck))
        text += wrap_message(message, width);
    }
  }
  return text;
}

std::string format_json(const std::vector<Pipeline>& pipelines) {
  std::string text;
  for (const Pipeline& pipeline : pipelines) {
    std::vector<std::string> stages;
    stages.reserve(pipeline.stages.size());
    for (const Stage& stage : pipeline.stages) stages.push_back(format_json_stage(pipeline, stage));
    const std::optional<Bottleneck> bottleneck = find_bottleneck(pipeline);
    text += fmt::format(
        "{{\"pipeline\":{},\"bottleneck\":{},\"stages\":[{}]}}\n",
        format_json_value(pipeline.get_name()),
        bottleneck ? fmt::format(R"({{"pid":{},"name":{},"cause":{}}})", bottleneck->stage->pid,
                                 format_json_value(bottleneck->stage->name),
                                 format_json_value(bottleneck->cause))
                   : "null",
        fmt::join(stages, ","));
  }
  return text;
}

std::string format_metrics(const std::vector<Pipeline>& pipelines) {
  std::vector<MetricSample> all_samples{
      {"pipelines", "Pipelines that are running", static_cast<double>(pipelines.size())}};
  std::set<pid_t> pids;
  for (const Pipeline& pipeline : pipelines) {
    for (const Stage& stage : pipeline.stages) {
      if (!pids.insert(stage.pid).second) continue;
      std::vector<MetricSample> samples =
          stage.status ? stage.status->samples : std::vector<MetricSample>();
      const MetricLabels labels{{"pipeline", pipeline.get_name()},
                                {"tool", stage.name},
                                {"pid", std::to_string(stage.pid)}};
      // A repeated label would make Prometheus reject the samples of all stages.
      std::erase_if(samples, [&](const MetricSample& sample) {
        std::set<std::string_view> names{"pipeline", "tool", "pid"};
        return !std::ranges::all_of(
            sample.labels, [&](const auto& label) { return names.insert(label.first).second; });
      });
      samples.push_back({"stage_up", "0 if the stage is stopped or does not respond",
                         is_halted(stage) ? 0.0 : 1.0});
      prepend_labels(samples, labels);
      std::ranges::move(samples, std::back_inserter(all_samples));
    }
  }
  return format_prometheus_text(all_samples);
}

std::string describe_health_problems(const std::vector<Pipeline>& pipelines) {
  std::string text = pipelines.empty() ? "no pipeline is running\n" : "";
  for (const Pipeline& pipeline : pipelines) {
    if (std::ranges::none_of(pipeline.stages, is_stalled)) continue;
    text += escape_for_display(fmt::format("pipeline {} is stalled: {}", pipeline.get_name(),
                                           describe_bottleneck(find_bottleneck(pipeline).value())));
    text += '\n';
  }
  return text;
}

}  // namespace runnel::ev_ps
