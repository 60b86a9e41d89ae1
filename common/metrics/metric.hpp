// A stage's metrics. The MetricsReporter thread samples them, so they remain available while the
// main thread is blocked. Each value has one writer at a time, so an update is a relaxed load and
// store, and costs no more than for a plain integer.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "common/base/clock.hpp"

namespace runnel {

// Names follow Prometheus's conventions: a name ends in its unit, and a counter's ends in _total.
struct MetricDescriptor {
  std::string_view name;
  std::string_view help;
};

using MetricLabels = std::vector<std::pair<std::string, std::string>>;  // names and values

struct MetricSample {
  std::string name;
  std::string help;
  double value = 0;
  MetricLabels labels;
};

// Metrics that several tools have.
inline constexpr MetricDescriptor last_commit_age{
    "last_commit_age_seconds", "Time since the last commit of records, or since the start"};
inline constexpr MetricDescriptor event_time_lag{
    "event_time_lag_seconds", "How far the event time of the latest record is behind the clock"};

class Gauge {
 public:
  uint64_t get_value() const { return value_.load(std::memory_order_relaxed); }
  void set_value(uint64_t value) { value_.store(value, std::memory_order_relaxed); }
  std::optional<double> read_sample() const { return static_cast<double>(get_value()); }

 private:
  std::atomic<uint64_t> value_ = 0;
};

class Counter : private Gauge {
 public:
  using Gauge::get_value;
  using Gauge::read_sample;
  void add_count(uint64_t count = 1) { set_value(get_value() + count); }
};

// The seconds since a point in time. It has no sample until that time is set.
class AgeGauge {
 public:
  void set_time(int64_t epoch_millis) { millis_.store(epoch_millis, std::memory_order_relaxed); }
  void reset_age() { set_time(get_epoch_millis()); }
  std::optional<double> read_sample() const;

 private:
  static constexpr int64_t unset = INT64_MIN;

  std::atomic<int64_t> millis_ = unset;
};

// Any thread may call it.
class MetricRegistry {
 public:
  using SampleReader = std::function<std::optional<double>()>;

  // The registry owns these metrics, so that the report at exit includes them. Register each name
  // once.
  Counter& register_counter(MetricDescriptor descriptor);
  Gauge& register_gauge(MetricDescriptor descriptor);
  AgeGauge& register_age_gauge(MetricDescriptor descriptor);
  // For series that have labels. `append_samples` must own what it uses.
  using Collector = std::function<void(std::vector<MetricSample>&)>;
  void register_collector(Collector append_samples);

  // Returns the metrics that have a value, in order of registration, and then the labelled series.
  std::vector<MetricSample> read_samples() const;

 private:
  friend class CallbackMetric;

  struct Entry {
    MetricDescriptor descriptor;
    SampleReader read_sample;
  };
  using Entries = std::list<Entry>;

  template <class Metric>
  Metric& register_metric(MetricDescriptor descriptor);
  Entries::iterator add_entry(Entry entry);
  void remove_entry(Entries::iterator entry);

  mutable std::mutex mutex_;
  Entries entries_;
  std::vector<Collector> collectors_;
};

// A metric that is computed when it is sampled, and registered only while this object exists.
class CallbackMetric {
 public:
  CallbackMetric(MetricRegistry& registry, MetricDescriptor descriptor,
                 MetricRegistry::SampleReader read_sample)
      : registry_(registry), entry_(registry.add_entry({descriptor, std::move(read_sample)})) {}
  CallbackMetric(const CallbackMetric&) = delete;
  ~CallbackMetric() { registry_.remove_entry(entry_); }

 private:
  MetricRegistry& registry_;
  MetricRegistry::Entries::iterator entry_;
};

}  // namespace runnel
