// Reloads a CSV file when it changes. A background thread does the parsing, so records never wait.
//
// A new version is loaded only after it is unchanged for one poll interval, so that a partly
// written file is not used. A file that never stops changing is loaded up to its last whole line,
// provided that it was replaced as a whole or is no smaller than before. The path is resolved on
// each poll, so the file may be replaced, or be a symbolic link whose target changes.
#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <utility>

#include "common/csv/table.hpp"

namespace runnel {

class TableWatcher {
 public:
  using LoadCallback = std::function<void(const Table&)>;

  // Calls `load_table` once before returning, and propagates its exceptions. Later calls come from
  // the background thread, which logs an exception and continues. A pipe is read only once.
  TableWatcher(const std::string& path, const KeyColumn& key_column, LoadCallback load_table);

 private:
  std::jthread thread_;
};

// Owns a T that is constructed from the latest valid version of the file. T's constructor takes a
// Table, and throws to reject it.
template <class T>
class ReloadableTable {
 public:
  ReloadableTable(const std::string& path, const KeyColumn& key_column)
      : watcher_(path, key_column,
                 [this](const Table& table) { set_pending_value(std::make_unique<T>(table)); }) {
    apply_pending_reload();
  }

  // Switches to the newly loaded T, if there is one, and returns whether it did. That invalidates
  // all references into the previous T.
  bool apply_pending_reload() {
    if (!has_pending_.load(std::memory_order_relaxed)) return false;
    const std::scoped_lock lock(mutex_);
    has_pending_ = false;
    current_ = std::move(pending_);
    return true;
  }

  const T* operator->() const { return current_.get(); }

 private:
  void set_pending_value(std::unique_ptr<T> value) {
    const std::scoped_lock lock(mutex_);
    pending_ = std::move(value);
    has_pending_ = true;
  }

  std::mutex mutex_;
  std::atomic<bool> has_pending_ = false;
  std::unique_ptr<T> current_;
  std::unique_ptr<T> pending_;
  TableWatcher watcher_;  // declared last, so that its thread is joined first
};

}  // namespace runnel
