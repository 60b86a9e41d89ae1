// Expands a glob as glob(3) does, but reports each directory that cannot be read, which glob(3)
// cannot distinguish from an empty one for every pattern. As in bash, the component ** matches any
// number of directories, except hidden ones and links.
#pragma once

#include <string>
#include <vector>

#include "tools/dir-tail/discovery/file_system.hpp"

namespace runnel::dir_tail {

// A path whose last component has no wildcard is included even if it does not exist.
struct GlobExpansion {
  std::vector<std::string> directories;  // those in which a new entry may change the expansion
  std::vector<std::string> paths;
};

// Returns `pattern` relative to the root, with the working directory escaped.
std::string make_absolute_glob(const std::string& pattern);

// `pattern` is absolute. Adds the unreadable directories to `errors`.
GlobExpansion expand_glob(const std::string& pattern, PathErrors& errors);

// Both are absolute.
bool matches_glob(const std::string& pattern, const std::string& path);

}  // namespace runnel::dir_tail
