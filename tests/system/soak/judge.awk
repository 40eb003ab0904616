# Reads the soak's log of faults, and then that of each host. Every line begins with its time in ms.

BEGIN {
  AFTERMATH_MS = 11000 # Two peer timeouts, and a second for the link to return.
  HEAP_SLACK = 256 * 1024
  RESIDENT_SLACK = 8 * 1024 * 1024
}

function object(why) {
  print "FAILED: " why
  failed = 1
}

$2 == "mild" { ++mild }
$2 == "harsh" { began[$3, ++spells[$3]] = $1; harsh += $4 == "kind" }
$2 == "healed" { ended[$3, spells[$3]] = $1 }

# TIME rested HOST PROCESS TIME rests HEAP RESIDENT DESCRIPTORS and the counters
$2 == "rested" {
  if (!($4 in heap)) { heap[$4] = $7; resident[$4] = $8; descriptors[$4] = $9 }
  if ($7 > heap[$4] + HEAP_SLACK) object("the heap of host " $3 " grew from " heap[$4] " to " $7)
  if ($8 > resident[$4] + RESIDENT_SLACK) object("host " $3 " grew from " resident[$4] " to " $8)
  if ($9 > descriptors[$4]) object("host " $3 " went from " descriptors[$4] " descriptors to " $9)
  if ($3 < 2) {
    course[$3] = sprintf("heap %d to %d KiB, resident %d to %d KiB, %d to %d descriptors",
                         heap[$4] / 1024, $7 / 1024, resident[$4] / 1024, $8 / 1024, descriptors[$4], $9)
    if ($10 <= counted[$4, 10]) object("host " $3 " did nothing between two rests")
  }
  for (field = 10; field <= 13; ++field) {
    total[field] += $field - counted[$4, field]
    counted[$4, field] = $field
  }
}

function is_excused(host, time,    spell) {
  for (spell = 1; spell <= spells[host]; ++spell) {
    if (time >= began[host, spell] && time <= ended[host, spell] + AFTERMATH_MS) return 1
  }
  return 0
}

$2 == "broke" {
  ++broken
  host = substr(FILENAME, length(FILENAME))
  if (!is_excused(host, $1) && !is_excused($3, $1)) {
    object("at " $1 " host " host " lost host " $3 " with status " $4 ", though a path worked")
  }
}

END {
  printf "%d mild faults, and %d harsh ones that broke %d ends of connections\n", mild, harsh, broken
  printf "at least %d operations, %d MB, %d graceful closes and %d retransmissions\n",
         total[10], total[11] / 1e6, total[12] / 2, total[13]
  for (host = 0; host < 2; ++host) print "host " host " from its first rest to its last: " course[host]
  exit failed
}
