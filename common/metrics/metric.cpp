#include "common/metrics/metric.hpp"

namespace runnel {

std::optional<double> AgeGauge::read_sample() const {
  const int64_t millis = millis_.load(std::memory_order_relaxed);
  if (millis == unset) return std::nullopt;
  return static_cast<double>(get_epoch_millis() - millis) / 1000;
}

template <class Metric>
Metric& MetricRegistry::register_metric(MetricDescriptor descriptor) {
  const auto metric = std::make_shared<Metric>();
  add_entry({descriptor, [metric] { return metric->read_sample(); }});
  return *metric;
}

Counter& MetricRegistry::register_counter(MetricDescriptor descriptor) {
  return register_metric<Counter>(descriptor);
}

Gauge& MetricRegistry::register_gauge(MetricDescriptor descriptor) {
  return register_metric<Gauge>(descriptor);
}

AgeGauge& MetricRegistry::register_age_gauge(MetricDescriptor descriptor) {
  return register_metric<AgeGauge>(descriptor);
}

void MetricRegistry::register_collector(Collector append_samples) {
  const std::scoped_lock lock(mutex_);
  collectors_.push_back(std::move(append_samples));
}

std::vector<MetricSample> MetricRegistry::read_samples() const {
  const std::scoped_lock lock(mutex_);
  std::vector<MetricSample> samples;
  for (const Entry& entry : entries_) {
    if (const auto value = entry.read_sample())
      samples.push_back(
          {std::string(entry.descriptor.name), std::string(entry.descriptor.help), *value});
  }
  for (const Collector& append_samples : collectors_) append_samples(samples);
  return samples;
}

MetricRegistry::Entries::iterator MetricRegistry::add_entry(Entry entry) {
  const std::scoped_lock lock(mutex_);
  return entries_.insert(entries_.end(), std::move(entry));
}

void MetricRegistry::remove_entry(Entries::iterator entry) {
  const std::scoped_lock lock(mutex_);
  entries_.erase(entry);
}

}  // namespace runnel
