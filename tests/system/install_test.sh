#!/usr/bin/env bash
# Installs the built tree, moves it, and uses it. tests/system/from-a-clone does the slower rest.
set -uo pipefail
source tests/system/cases.sh
source tests/system/installed.sh
unset LD_LIBRARY_PATH
PACKAGE=$PWD/tools/package

install_in() { "$PACKAGE/install" "$PACKAGE/tree.tar" "$1"; }

installs_again_over_itself_and_beside_other_files() {
  cd "$WORK"
  mkdir -p prefix/bin
  echo mine >prefix/bin/other
  echo old >prefix/bin/mprud
  (umask 077 && install_in prefix)
  find prefix | sort >first
  install_in ./prefix/
  find prefix | sort | cmp - first
  [[ $(<prefix/bin/other) == mine && $(prefix/bin/mprud --version) == "mprud "* ]]
  [[ $(readlink prefix/lib/libmprud.so) == libmprud.so.1 && -z $(find prefix ! -perm -o=r) ]]
}

destdir_goes_in_front_of_the_prefix() {
  DESTDIR=$WORK/staged install_in "$WORK/prefix"
  [[ -f $WORK/staged$WORK/prefix/include/mprud/mprud.h && ! -e $WORK/prefix ]]
}

a_file_in_the_way_is_named_and_nothing_is_replaced() {
  mkdir "$WORK/bin"
  echo old >"$WORK/bin/mprud"
  touch "$WORK/share"
  if install_in "$WORK" 2>"$WORK/error.log"; then fail "it installed"; fi
  grep "'$WORK/share' is not a folder" "$WORK/error.log"
  [[ $(<"$WORK/bin/mprud") == old && $(ls "$WORK/bin") == mprud && ! -e $WORK/lib ]]
}

the_manuals_links_lead_to_installed_files() {
  local page link count=0
  for page in "$TEST_TMPDIR/moved here"/share/doc/mprud/{,docs/}*.md; do
    while read -r link; do
      [[ -e ${page%/*}/$link ]] || fail "${page##*/} links to $link"
      ((++count))
    done < <(grep -oP '\]\(\K(?!https?:)[^)#]+' "$page")
  done
  ((count > 100))
}

install_in "$TEST_TMPDIR/first" && mv "$TEST_TMPDIR/first" "$TEST_TMPDIR/moved here" || exit
check_installation "$TEST_TMPDIR/moved here"
run_case installs_again_over_itself_and_beside_other_files
run_case destdir_goes_in_front_of_the_prefix
run_case a_file_in_the_way_is_named_and_nothing_is_replaced
run_case the_manuals_links_lead_to_installed_files
finish
