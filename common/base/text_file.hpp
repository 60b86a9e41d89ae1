// Reads a text file that a user wrote, such as a table, a schema or a properties file.
#pragma once

#include <string>

namespace runnel {

// Like read_file(), but converts a file that starts with a UTF-16 byte order mark to UTF-8, since
// Excel and PowerShell write such files. Throws a FatalError if the text has a NUL, as a binary
// file does. Other bytes are returned unchanged, so the result may be invalid UTF-8.
std::string read_text_file(const std::string& path, size_t max_size);

}  // namespace runnel
