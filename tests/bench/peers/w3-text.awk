# Builds the directory name from substrings of the line. It therefore supports no time zone or other
# bucket size, and accepts invalid dates such as 13/45.
match($0, /\[[0-9][0-9][0-9][0-9]\/[0-9][0-9]\/[0-9][0-9] [0-9][0-9]:[0-9]/) {
  key = substr($0, RSTART + 1, 15)
  if (!(key in files)) {
    split(key, part, /[\/ :]/)
    files[key] = out "/" part[1] "-" part[2] "-" part[3] "T" part[4] part[5] "0/events"
  }
  print > files[key]
}
