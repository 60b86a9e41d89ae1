// The library versions that --version lists. Each is registered beside the code that uses the
// library, so a tool lists only those that it links.
#pragma once

#include <map>
#include <string>
#include <string_view>

namespace runnel {

// Define one at namespace scope. Prefer the version that the library reports at run time to the one
// in its header, since it describes the copy that was loaded.
struct LibraryVersion {
  using VersionGetter = std::string (*)();

  LibraryVersion(std::string_view name, VersionGetter get_version) {
    get_registry()[name] = get_version;
  }

  static std::map<std::string_view, VersionGetter>& get_registry() {
    static std::map<std::string_view, VersionGetter> libraries;
    return libraries;
  }
};

}  // namespace runnel
