// The base of the backends that can move a file without replacing its target. It implements both
// ways to make a file visible with that one operation.
#pragma once

#include <string>

#include "common/storage/storage.hpp"

namespace runnel {

// A file cannot be moved between two mounts or encryption zones.
struct CrossDeviceError : PathRefusedError {
  using PathRefusedError::PathRefusedError;
};

class FileSystemStorage : public Storage {
 public:
  bool create_if_absent(const std::string& draft_path, const std::string& path) final;
  bool publish_upload(const std::string& upload_path, const std::string& path) final;

 private:
  bool publish_copy(const std::string& upload_path, const std::string& path);

  // Moves a file, and creates the parent directories of `target_path`. Returns false, and moves
  // nothing, if the source is missing or the target exists. Only the creation of the target must be
  // atomic: a failure may leave both paths. Throws CrossDeviceError.
  virtual bool move_if_absent(const std::string& source_path, const std::string& target_path) = 0;
};

}  // namespace runnel
