// Joins a header with the column of the same name in a CSV file, which is reloaded when it changes.
#pragma once

#include "tools/ev-edit/edit.hpp"

namespace runnel::ev_edit {

// Throws a FatalError that names the line of an invalid row.
EditPtr make_lookup_edit(const std::string& header, const std::string& path);

}  // namespace runnel::ev_edit
