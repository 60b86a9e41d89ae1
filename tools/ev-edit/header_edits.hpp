// The operations that set, rename or remove headers, the body or the mark without parsing their
// text. The factories throw UsageError for an invalid template or pattern.
#pragma once

#include "tools/ev-edit/edit.hpp"

namespace runnel::ev_edit {

enum class OverwritePolicy { replace, keep };

EditPtr make_set_edit(EditTarget target, std::string_view text, const std::string& zone,
                      OverwritePolicy overwrite_policy);
EditPtr make_uuid_edit(std::string header);
EditPtr make_rename_edit(std::string old_name, std::string new_name);
EditPtr make_unset_glob_edit(const std::string& glob);
EditPtr make_unset_regex_edit(const std::string& pattern);
EditPtr make_clear_error_edit();

}  // namespace runnel::ev_edit
