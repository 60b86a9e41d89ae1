#include "common/csv/reloadable_table.hpp"

#include <sys/stat.h>

#include <condition_variable>

#include "common/base/clock.hpp"
#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "common/log/log.hpp"

namespace runnel {
namespace {

constexpr Duration poll_interval{500};

struct FileVersion {
  bool is_regular_file = false;
  std::pair<dev_t, ino_t> identity;
  uint64_t size = 0;
  std::pair<time_t, long> change_time;

  bool operator==(const FileVersion&) const = default;
};

FileVersion get_file_version(const std::string& path) {
  struct stat status{};
  if (::stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return {};
  return {true,
          {status.st_dev, status.st_ino},
          static_cast<uint64_t>(status.st_size),
          {status.st_ctim.tv_sec, status.st_ctim.tv_nsec}};
}

void log_table_warnings(const Table& table) {
  for (const std::string& warning : table.warnings) log::warning("{}", warning);
}

// The body of the watcher thread. It attempts each stable version of the file once.
struct ReloadTask {
  std::string path;
  KeyColumn key_column;
  TableWatcher::LoadCallback load_table;
  FileVersion attempted_version;
  uint64_t loaded_size = attempted_version.size;

  void operator()(const std::stop_token& stop) {
    std::mutex mutex;
    std::unique_lock lock(mutex);
    std::condition_variable_any stop_condition;
    for (FileVersion previous_version = attempted_version; !stop_condition.wait_for(
             lock, stop, poll_interval, [&] { return stop.stop_requested(); });) {
      const FileVersion version = get_file_version(path);
      if (version == previous_version) {
        if (version != attempted_version) reload_stable_file(version);
      } else if (previous_version != attempted_version && previous_version.is_regular_file) {
        reload_changing_file(version.identity != previous_version.identity);
      }
      previous_version = version;
    }
  }

  Table load_text(std::string text) {
    const size_t size = text.size();
    Table table = Table::parse_csv(path, std::move(text), key_column);
    if (table.row_count == 0) throw FatalError("{} has no rows", path);
    load_table(table);
    loaded_size = size;
    return table;
  }

  void reload_stable_file(const FileVersion& version) {
    attempted_version = version;
    try {
      if (!version.is_regular_file)
        throw FatalError("{} does not exist or is not a regular file", path);
      std::string text = Table::read_text(path);
      if (get_file_version(path) != version) return;
      const Table table = load_text(std::move(text));
      log_table_warnings(table);
      log::info("reloaded {}: {}", path, format_count(table.row_count, "row"));
    } catch (const std::exception& error) {
      log::error("cannot reload {}; keeping the old rows: {}", path, error.what());
    }
  }

  void reload_changing_file(bool is_replaced) {
    try {
      if (!get_file_version(path).is_regular_file) return;
      std::string text = Table::read_text(path);
      text.resize(text.find_last_of("\r\n") + 1);
      if (!is_replaced && text.size() < loaded_size)
        throw FatalError(
            "it is smaller than before, so it may be incomplete; write another file and rename it");
      log::debug("reloaded {}: {}", path,
                 format_count(load_text(std::move(text)).row_count, "row"));
    } catch (const std::exception& error) {
      log::write_rate_limited("table", "cannot reload {} while it changes: {}", path, error.what());
    }
  }
};

}  // namespace

TableWatcher::TableWatcher(const std::string& path, const KeyColumn& key_column,
                           LoadCallback load_table) {
  const FileVersion version = get_file_version(path);
  const Table table = Table::parse_csv(path, Table::read_text(path), key_column);
  load_table(table);
  log_table_warnings(table);
  if (version.is_regular_file)
    thread_ = std::jthread(ReloadTask{path, key_column, std::move(load_table), version});
}

}  // namespace runnel
