# Reads the soak's log of faults, and then that of each host. Every line begins with its time in ms.

BEGIN {
  AFTERMATH_MS = 11000 # Two peer timeouts, and a second for the link to return.
  HEAP_SLACK = 64 * 1024
  MAPPED_SLACK = 4 * 1024 * 1024
  # Each address keeps its first socket and the four that it used last, which may include the first.
  DESCRIPTOR_SLACK = 3
}

function object(why) {
  print "FAILED: " why
  failed = 1
}

$2 == "mild" { ++mild }
$2 == "harsh" { began[$3, ++spells[$3]] = $1; ++harsh }
$2 == "healed" { ended[$3, spells[$3]] = $1 }

function compare(host) {
  if (!(host in heap)) { heap[host] = $7; mapped[host] = $8; descriptors[host] = $9 }
  course[host] = sprintf("heap %d to %d KiB, mapped %d to %d KiB, %d to %d descriptors",
                         heap[host] / 1024, $7 / 1024, mapped[host] / 1024, $8 / 1024,
                         descriptors[host], $9)
  if ($7 > heap[host] + HEAP_SLACK || $8 > mapped[host] + MAPPED_SLACK ||
      $9 > descriptors[host] + DESCRIPTOR_SLACK) {
    object("host " host " has grown: " course[host])
  }
  if ($10 <= counted[$4, 10]) object("host " host " did nothing between two rests")
}

# TIME rested HOST PROCESS TIME rests HEAP MAPPED DESCRIPTORS and the counters
$2 == "rested" {
  if ($3 < 2) compare($3)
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
