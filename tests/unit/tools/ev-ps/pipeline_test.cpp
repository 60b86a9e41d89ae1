#include "tests/support/unit_test.hpp"
#include "tools/ev-ps/diagnosis.hpp"
#include "tools/ev-ps/reports.hpp"

namespace runnel::ev_ps {
namespace {

Stage make_foreign_stage(pid_t pid, std::string name, uint64_t input_pipe, uint64_t output_pipe) {
  return {
      .pid = pid, .name = std::move(name), .input_pipe = input_pipe, .output_pipe = output_pipe};
}

Stage make_tool_stage(pid_t pid, std::string name, uint64_t input_pipe, uint64_t output_pipe) {
  Stage stage = make_foreign_stage(pid, std::move(name), input_pipe, output_pipe);
  stage.has_control_socket = true;
  stage.status = control::StageStatus{.reads_stdin = stage.name != "source"};
  return stage;
}

std::string list_stage_names(const std::vector<Stage>& processes) {
  std::string text;
  for (const Pipeline& pipeline : build_pipelines(processes)) {
    for (const Stage& stage : pipeline.stages) text += stage.name + ' ';
    text += "; ";
  }
  return text;
}

}  // namespace

TEST_CASE("stages are ordered by their pipes, and a source ignores the pipe that it inherits") {
  CHECK(list_stage_names({make_tool_stage(1, "sink", 12, 0), make_foreign_stage(2, "jq", 11, 12),
                          make_tool_stage(3, "source", 10, 11),
                          make_foreign_stage(4, "ssh", 0, 10)}) == "source jq sink ; ");
}

TEST_CASE("a stage with two writers is in both pipelines, and a cycle ends") {
  CHECK(list_stage_names({make_tool_stage(1, "source", 0, 10), make_tool_stage(2, "a", 10, 11),
                          make_foreign_stage(3, "b", 11, 10), make_foreign_stage(4, "c", 0, 11)}) ==
        "source a b ; c b a ; ");
}

TEST_CASE("the bottleneck is the last stage with a cause of its own, unless one is stopped") {
  Pipeline pipeline{.stages = {make_tool_stage(1, "source", 0, 10),
                               make_foreign_stage(2, "jq", 10, 11),
                               make_tool_stage(3, "sink", 11, 0)}};
  const auto get_bottleneck_name = [&] { return find_bottleneck(pipeline).value().stage->name; };
  CHECK(!find_bottleneck(pipeline));
  pipeline.stages[0].status->waits = {{std::string(next_stage_wait), Duration(9999)}};
  pipeline.stages[1].is_input_full = true;
  CHECK(get_bottleneck_name() == "jq");
  CHECK(describe_health_problems({pipeline}).empty());
  pipeline.stages[2].status->waits = {{"the broker \x1b[2J", Duration(10'000)}};
  CHECK(describe_health_problems({pipeline}) ==
        "pipeline 1 is stalled: sink (3) has waited 10s for the broker \\u001b[2J\n");
  pipeline.stages[1].is_stopped = true;
  CHECK(get_bottleneck_name() == "jq");
}

}  // namespace runnel::ev_ps
