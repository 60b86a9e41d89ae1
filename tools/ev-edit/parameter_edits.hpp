// The operations that set a header to the decoded value of a query parameter or a cookie. If the
// name is repeated, the first value counts, as in nginx and in a servlet.
#pragma once

#include "tools/ev-edit/edit.hpp"

namespace runnel::ev_edit {

enum class ParameterKind { query, cookie };

EditPtr make_parameter_edit(ParameterKind kind, EditTarget subject, std::string header,
                            std::string name);

}  // namespace runnel::ev_edit
