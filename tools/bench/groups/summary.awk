# Turns the records of contest.sh into a table of figures and one of ratios.

BEGIN { FS = "\t" }

$1 == "entry" { names[++entries] = $2; unit[$2] = $3; settings[$2] = $4; next }
$1 == "target" { targets[++rows] = $0; next }
$1 == "failure" { ++failures[$2]; failed = 1; next }

# Kept in order.
$1 == "sample" {
  for (i = ++count[$2]; i > 1 && sample[$2, i - 1] > $3 + 0; --i) sample[$2, i] = sample[$2, i - 1]
  sample[$2, i] = $3 + 0
  next
}

function median(name, n) {
  n = count[name]
  return (sample[name, int((n + 1) / 2)] + sample[name, int(n / 2) + 1]) / 2
}

function show(value) { return sprintf(value >= 100 ? "%.0f" : value >= 10 ? "%.1f" : "%.2f", value) }

function print_entry(name, least, most, runs) {
  runs = (count[name] + 0) "/" (count[name] + failures[name])
  if (!count[name]) {
    printf ENTRY, name, "-", "", "-", "-", "-", runs, settings[name]
    return
  }
  least = sample[name, 1]
  most = sample[name, count[name]]
  printf ENTRY, name, show(median(name)), unit[name], show(least), show(most),
    sprintf("%.0f%%", 100 * (most - least) / median(name)), runs, settings[name]
}

# The range is from our least over their most to our most over their least.
function print_target(record, field, ours, theirs, ratio, holds) {
  split(record, field, "\t")
  ours = field[2]
  theirs = field[3]
  if (!count[ours] || !count[theirs]) {
    printf TARGET, ours " / " theirs, "-", "-", field[4] " " field[5], "not measured"
    return
  }
  ratio = median(ours) / median(theirs)
  holds = ratio == field[5] ? field[4] ~ /=/ : (ratio > field[5]) == (field[4] ~ />/)
  printf TARGET, ours " / " theirs, show(ratio),
    show(sample[ours, 1] / sample[theirs, count[theirs]]) " to " \
    show(sample[ours, count[ours]] / sample[theirs, 1]),
    field[4] " " field[5], holds ? "holds" : "MISSED"
}

END {
  if (!entries) exit 1
  ENTRY = "%-20s %8s %-5s %8s %8s %6s %5s  %s\n"
  TARGET = "%-38s %6s  %-15s %-8s %s\n"
  printf ENTRY, "program", "median", "", "least", "most", "spread", "runs", "settings"
  for (n = 1; n <= entries; ++n) print_entry(names[n])
  printf "\n" TARGET, "medians", "ratio", "range", "target", ""
  for (n = 1; n <= rows; ++n) print_target(targets[n])
  exit failed
}
