# Divides the C++ files that it reads into groups for tools/lint, and prints each group on a line:
# its size in lines, then its files. The files of a group lie in the same part of the project (the
# first two folders, or all of backends, core or sim) and declare no name twice. It relies on the
# format: what a namespace declares starts in the first column. A clash that it misses costs time,
# but no finding.

FNR == 1 {
  files[++file_count] = FILENAME
  space = ""
}

{
  size[FILENAME]++
  sub(/ *\/\/.*/, "")
}

# The wrapper's names are also the core's, which the other tools use.
FILENAME ~ /^tools/ && /^#include <mprud\/mprud.hpp>/ { alone[FILENAME] = 1 }

# clang-tidy would count a use in another file of the group, so these are followed here.
/^using [A-Za-z0-9_:]*::[^ ]*;/ || /^namespace [a-z0-9_]+ = / {
  name = $2
  gsub(/.*::|;/, "", name)
  unused[FILENAME, name] = 1
  next
}

# The C++ wrapper and the core use the same names. The soak has the wrapper through its headers.
/^#include .*mprud\.hpp/ && FILENAME !~ /^tests\/api\// { wraps[FILENAME] = "+wrapper" }
FILENAME ~ /^tests\/system\/soak\// { wraps[FILENAME] = "+soak" }

!/^#include/ {
  text = $0
  gsub(/"([^"\\]|\\.)*"|(::|\.|->)[A-Za-z0-9_]+/, " ", text)
  for (i = split(text, words, /[^A-Za-z0-9_]+/); i > 0; i--) delete unused[FILENAME, words[i]]
}

/^namespace [a-z0-9_:]+ \{/ { space = $2 }

/^[A-Za-z[]/ && !/^(namespace|using namespace|template|static_assert|extern "C" \{|[A-Z_]+\()/ {
  name = $0
  while (gsub(/<[^<>]*>|\[[^][]*\]/, "", name)) continue
  sub(/( final)? *([({=;]| : ).*/, "", name)
  sub(/.*[ *&]/, "", name)
  if (name ~ /^[A-Za-z0-9_]+$/ && name != "operator") {
    names[FILENAME] = names[FILENAME] " " (name == "main" ? "" : space) "::" name
  }
}

function part_of(file, folders) {
  if (file in alone || file ~ /\.h$/) return file
  split(file, folders, "/")
  return folders[1] (file ~ /^(backends|core|sim)\// ? "" : "/" folders[2]) wraps[file]
}

function clashes(group, declared, count, i) {
  for (i = 1; i <= count; i++) if ((group, declared[i]) in taken) return 1
  return 0
}

END {
  for (key in unused) alone[substr(key, 1, index(key, SUBSEP) - 1)] = 1
  for (f = 1; f <= file_count; f++) {
    file = files[f]
    count = split(names[file], declared, " ")
    for (n = 0; clashes(group = part_of(file) " " n, declared, count); n++) continue
    for (i = 1; i <= count; i++) taken[group, declared[i]] = 1
    members[group] = members[group] " " file
    total[group] += size[file]
  }
  for (group in members) print total[group] members[group]
}
