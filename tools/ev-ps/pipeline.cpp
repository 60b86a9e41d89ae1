#include "tools/ev-ps/pipeline.hpp"

#include <algorithm>
#include <map>
#include <set>

namespace runnel::ev_ps {
namespace {

class PipeGraph {
 public:
  explicit PipeGraph(const std::vector<Stage>& processes) {
    for (const Stage& process : processes) processes_[process.pid] = &process;
    for (const Stage& process : processes) mark_wrappers(process);
    for (const auto& [pid, process] : processes_) {
      if (!wrappers_.contains(pid)) written_pipes_.insert(process->output_pipe);
    }
    for (const auto& [pid, process] : processes_) {
      if (!wrappers_.contains(pid)) link_process(*process);
    }
  }

  const std::vector<const Stage*>& get_heads() const { return heads_; }

  // Appends `stage` and the stages after it. `visited` ends a cycle.
  void append_chain(const Stage& stage, size_t depth, std::vector<Stage>& stages,
                    std::set<pid_t>& visited) const {
    if (!visited.insert(stage.pid).second) return;
    stages.emplace_back(stage).depth = depth;
    for (auto [branch, end] = branches_.equal_range(stage.pid); branch != end; ++branch)
      append_chain(*branch->second, depth + 1, stages, visited);
    const auto reader = readers_.find(stage.output_pipe);
    const Stage* const router = find_router(stage);
    // The last stage of a branch may share its output with the router.
    if (reader != readers_.end() && (router == nullptr || router->output_pipe != stage.output_pipe))
      append_chain(*reader->second, depth, stages, visited);
  }

 private:
  const Stage* find_parent(const Stage& process) const {
    const auto parent = processes_.find(process.parent_pid);
    return parent == processes_.end() ? nullptr : parent->second;
  }

  // A foreign process from which a child has inherited a pipe is a shell that waits for the child.
  void mark_wrappers(const Stage& child) {
    const Stage* const parent = find_parent(child);
    if (parent == nullptr || parent->has_control_socket) return;
    if ((child.input_pipe != 0 && child.input_pipe == parent->input_pipe) ||
        (child.output_pipe != 0 && child.output_pipe == parent->output_pipe)) {
      wrappers_.insert(parent->pid);
    }
  }

  // Returns the ev-route that has started `process`, directly or through shells.
  const Stage* find_router(const Stage& process) const {
    const Stage* ancestor = find_parent(process);
    for (size_t count = processes_.size(); ancestor != nullptr && count > 0; --count) {
      if (ancestor->has_control_socket) return ancestor;
      if (!wrappers_.contains(ancestor->pid)) break;
      ancestor = find_parent(*ancestor);
    }
    return nullptr;
  }

  void link_process(const Stage& process) {
    // A source may have inherited a pipe, which it does not read.
    const bool reads_pipe =
        process.input_pipe != 0 && (!process.status || process.status->reads_stdin);
    if (reads_pipe && written_pipes_.contains(process.input_pipe)) {
      if (readers_.emplace(process.input_pipe, &process).second) return;
    } else if (const Stage* router = reads_pipe ? find_router(process) : nullptr) {
      branches_.emplace(router->pid, &process);
      return;
    }
    heads_.push_back(&process);
  }

  std::map<pid_t, const Stage*> processes_;
  std::set<pid_t> wrappers_;
  std::set<uint64_t> written_pipes_;
  std::map<uint64_t, const Stage*> readers_;     // by pipe
  std::multimap<pid_t, const Stage*> branches_;  // their first stages, by router
  std::vector<const Stage*> heads_;
};

}  // namespace

std::vector<Pipeline> build_pipelines(const std::vector<Stage>& processes) {
  const PipeGraph graph(processes);
  std::vector<Pipeline> pipelines;
  for (const Stage* head : graph.get_heads()) {
    if (head->name == "ev-ps" || head->name == "ev-tap") continue;
    Pipeline pipeline;
    std::set<pid_t> visited;
    graph.append_chain(*head, 0, pipeline.stages, visited);
    if (std::ranges::any_of(pipeline.stages, &Stage::has_control_socket))
      pipelines.push_back(std::move(pipeline));
  }
  return pipelines;
}

void compute_rates(std::vector<Pipeline>& pipelines, const std::vector<Pipeline>& previous,
                   double elapsed_seconds) {
  std::map<pid_t, const Stage*> previous_stages;
  for (const Pipeline& pipeline : previous) {
    for (const Stage& stage : pipeline.stages) previous_stages[stage.pid] = &stage;
  }
  const auto compute_rate = [&](std::optional<double> earlier, std::optional<double> later) {
    return earlier && later && *later >= *earlier
               ? std::optional((*later - *earlier) / elapsed_seconds)
               : std::nullopt;
  };
  for (Pipeline& pipeline : pipelines) {
    for (Stage& stage : pipeline.stages) {
      const auto entry = previous_stages.find(stage.pid);
      stage.is_input_full &= entry != previous_stages.end() && entry->second->is_input_full;
      if (entry == previous_stages.end()) continue;
      const Stage& earlier = *entry->second;
      stage.input_rate = compute_rate(earlier.find_metric("records_in_total"),
                                      stage.find_metric("records_in_total"));
      stage.output_rate = compute_rate(earlier.find_metric("records_out_total"),
                                       stage.find_metric("records_out_total"));
      stage.has_stale_input =
          earlier.unread_size && stage.unread_size >= earlier.unread_size && earlier.read_size &&
          stage.read_size &&
          *stage.read_size - *earlier.read_size < static_cast<double>(*earlier.unread_size);
      stage.cpu_share = compute_rate(earlier.cpu_seconds, stage.cpu_seconds);
    }
  }
}

}  // namespace runnel::ev_ps
