# For find_package(mprud), which gives the targets mprud::mprud and mprud::mprud_sim. Paths are taken
# from this file's own, so the prefix may be moved.

get_filename_component(_mprud_prefix "${CMAKE_CURRENT_LIST_DIR}" REALPATH)
get_filename_component(_mprud_prefix "${_mprud_prefix}/../../.." ABSOLUTE)

function(_mprud_import target library)
  if(NOT TARGET ${target})
    add_library(${target} SHARED IMPORTED)
    set_target_properties(${target} PROPERTIES
      IMPORTED_LOCATION "${_mprud_prefix}/lib/${library}"
      IMPORTED_SONAME "${library}"
      INTERFACE_INCLUDE_DIRECTORIES "${_mprud_prefix}/include"
      INTERFACE_LINK_LIBRARIES "${ARGN}")
  endif()
endfunction()

_mprud_import(mprud::mprud libmprud.so.1)
_mprud_import(mprud::mprud_sim libmprud_sim.so.1)

unset(_mprud_prefix)
