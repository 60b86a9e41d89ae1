# Parses each timestamp, as the job requires. The directories are created in advance, because mawk
# would start a shell for each.
match($0, /[0-9][0-9][0-9][0-9]\/[0-9][0-9]\/[0-9][0-9] [0-9][0-9]:[0-9][0-9]:[0-9][0-9]/) {
  fields = substr($0, RSTART, RLENGTH)
  gsub(/[:\/]/, " ", fields)
  seconds = mktime(fields)
  start = seconds - seconds % 600
  if (!(start in files)) files[start] = out strftime("/%Y-%m-%dT%H%M/events", start, 1)
  print > files[start]
}
