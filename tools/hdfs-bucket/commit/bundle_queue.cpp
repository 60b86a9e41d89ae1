#include "tools/hdfs-bucket/commit/bundle_queue.hpp"

#include <algorithm>

#include "common/base/filesystem.hpp"
#include "common/base/text.hpp"
#include "common/log/log.hpp"

namespace runnel::hdfs_bucket {
namespace {

constexpr uint64_t max_bundle_size = 8 * mebibyte;  // it passes through memory
constexpr Duration bundle_listing_interval = std::chrono::minutes(1);

StreamId parse_bundle_stream(std::string_view name) {
  return parse_integer<StreamId>(name.substr(name.rfind('-') + 1), 16).value_or(0);
}

std::string get_bundle_path(std::string_view name) { return join_path(bundles_directory, name); }

}  // namespace

// Returns indexes into `batch.files`, in ascending order.
std::vector<size_t> BundleQueue::select_files_to_pack(const CommitBatch& batch) {
  std::vector<const ClosedFile*> small_files;
  for (const ClosedFile& file : batch.files) {
    if (file_size(file.local_path) <= ScatterDetector::max_small_file_size) {
      small_files.push_back(&file);
    }
  }
  const auto is_scattered =
      scatter_detector_.select_scattered_files(small_files, get_epoch_millis());
  if (std::ranges::count(is_scattered, true) == 0) return {};
  bool may_have_zones = true;  // the check for a zone costs a request for each directory
  executor_.retry_with_backoff([&] { may_have_zones = storage_.may_have_encryption_zones(); });
  std::vector<size_t> indexes;
  std::mutex mutex;
  uint64_t bundle_size = 0;
  DirectoryInspector inspector(storage_);
  executor_.get_thread_pool().run_in_parallel(
      small_files.size(), storage_.get_max_concurrency(), [&](size_t i) {
        if (!is_scattered[i]) return;
        std::string zone;
        executor_.retry_with_backoff([&] {
          if (may_have_zones)
            zone = inspector.find_encryption_zone(get_parent_path(small_files[i]->path));
        });
        const std::scoped_lock lock(mutex);
        if (!zone.empty() || bundle_size >= max_bundle_size) return;
        bundle_size += file_size(small_files[i]->local_path);
        indexes.push_back(small_files[i] - batch.files.data());
      });
  std::ranges::sort(indexes);
  return indexes;
}

CommitBatch BundleQueue::pack_scattered_files(CommitBatch batch,
                                              const std::filesystem::path& local_directory) {
  const std::vector<size_t> indexes = select_files_to_pack(batch);
  if (indexes.empty()) return batch;
  std::vector<BundledFile> bundled_files;
  std::vector<ClosedFile> remaining_files;
  for (size_t i = 0; i < batch.files.size(); ++i) {
    const ClosedFile& file = batch.files[i];
    if (std::ranges::binary_search(indexes, i)) {
      bundled_files.push_back({file, read_file(file.local_path, SIZE_MAX)});
    } else {
      remaining_files.push_back(file);
    }
  }
  log::debug("packing {} into a bundle", format_count(indexes.size(), "scattered file"));
  const auto local_path = local_directory / "bundle";
  replace_file(local_path, serialize_bundle(bundled_files));
  remaining_files.push_back({local_path, get_bundle_path(UploadName::generate_name(writer_id_))});
  batch.files = std::move(remaining_files);
  next_listing_time_ = {};
  return batch;
}

void BundleQueue::update_queue() {
  if (Clock::now() >= next_listing_time_) list_bundles(false);
}

Storage::Listing BundleQueue::list_bundles(bool adopts_all) {
  Storage::Listing listing;
  executor_.retry_with_backoff([&] { listing = storage_.list_files(bundles_directory); });
  std::erase_if(listing, [](const auto& file) { return parse_bundle_stream(file.first) == 0; });
  next_listing_time_ = Clock::now() + bundle_listing_interval;
  for (const auto& [name, size] : listing) {
    const UploadName bundle = UploadName::parse_name(name);
    if (adopts_all || bundle.writer_id == writer_id_ || bundle.is_expired()) {
      queued_names_.insert(name);
    }
  }
  return listing;
}

// Returns no files if the bundle is gone, and nullopt if this writer cannot read it.
std::optional<std::vector<BundledFile>> BundleQueue::read_bundle(const std::string& name) {
  const std::string path = get_bundle_path(name);
  std::optional<std::string> text;
  std::optional<PathRefusedError> refusal;
  executor_.retry_with_backoff(
      [&] { refusal = catch_path_refusal([&] { text = storage_.read_file_if_exists(path); }); });
  if (refusal && UploadName::parse_name(name).is_expired()) {
    log::write_rate_limited(
        "unreadable bundle",
        "{}; its files and all _SUCCESS markers wait until a writer runs as the "
        "owner of that bundle",
        refusal->what());
  }
  if (refusal) return std::nullopt;
  try {
    return text ? parse_bundle(*text, storage_.format_location(path)) : std::vector<BundledFile>();
  } catch (const FatalError& error) {
    log::write_rate_limited("unreadable bundle", "{}", error.what());
    return std::nullopt;
  }
}

bool BundleQueue::has_bundle(const std::string& name) {
  bool exists = false;
  executor_.retry_with_backoff(
      [&] { exists = storage_.get_file_size(get_bundle_path(name)).has_value(); });
  return exists;
}

void BundleQueue::unpack_files(size_t max_file_count, const std::filesystem::path& local_directory,
                               const CommitFunction& commit_batch) {
  if (open_files_.empty()) {
    open_name_ = *queued_names_.begin();
    open_files_ = read_bundle(open_name_).value_or(std::vector<BundledFile>());
  }
  const StreamId stream = parse_bundle_stream(open_name_);
  const auto build_batch = [&](const Positions& published) {
    CommitBatch batch{.is_stream_live = [&](StreamId) { return has_bundle(open_name_); }};
    for (uint64_t index = get_position(published, stream);
         index < open_files_.size() && batch.files.size() < max_file_count; ++index) {
      ClosedFile file = open_files_[index].metadata;
      file.local_path = local_directory / fmt::format("unpacked-{}", batch.files.size());
      replace_file(file.local_path, open_files_[index].contents);
      batch.files.push_back(std::move(file));
      batch.first_positions.emplace(stream, index + 1);
      batch.last_positions[stream] = index + 1;
    }
    return batch;
  };
  if (!open_files_.empty()) {
    commit_batch(build_batch);
    const uint64_t position = get_position(commit_log_.get_published_positions(), stream);
    if (position < open_files_.size() && has_bundle(open_name_)) return;
    executor_.retry_with_backoff([&] { storage_.remove_file(get_bundle_path(open_name_)); });
    commit_log_.retire_stream(stream);
  }
  queued_names_.erase(open_name_);
  open_files_.clear();
}

void BundleQueue::remove_incomplete_directories(std::vector<std::string>& directories) {
  const Storage::Listing listing = list_bundles(false);
  std::erase_if(directories_by_bundle_,
                [&](const auto& bundle) { return !listing.contains(bundle.first); });
  std::set<std::string_view> incomplete_directories;
  for (const auto& [name, size] : listing) {
    if (!directories_by_bundle_.contains(name)) {
      const auto files = read_bundle(name);
      if (!files) return directories.clear();
      std::ranges::transform(*files, std::back_inserter(directories_by_bundle_[name]),
                             [](const auto& file) { return get_parent_path(file.metadata.path); });
    }
    const auto& bundled = directories_by_bundle_.at(name);
    const uint64_t position =
        get_position(commit_log_.get_published_positions(), parse_bundle_stream(name));
    for (uint64_t i = position; i < bundled.size(); ++i) incomplete_directories.insert(bundled[i]);
  }
  std::erase_if(directories, [&](const std::string& directory) {
    return incomplete_directories.contains(directory);
  });
}

}  // namespace runnel::hdfs_bucket
