// The operations that search the text of `subject`, which is the body or a header. The factories
// throw UsageError for an invalid pattern, path or replacement.
#pragma once

#include "tools/ev-edit/edit.hpp"

namespace runnel::ev_edit {

// Each named group that participates in the first match sets the header of that name.
EditPtr make_extract_groups_edit(EditTarget subject, const std::string& pattern);

EditPtr make_extract_json_edit(EditTarget subject, std::string header, std::string_view path);

// In `text`, $1, ${1} and ${name} are groups, and $$ is a dollar sign.
EditPtr make_replace_edit(EditTarget subject, const std::string& pattern, std::string_view text);

}  // namespace runnel::ev_edit
