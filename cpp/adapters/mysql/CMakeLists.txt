add_library(hecache_guard STATIC guard.cpp)
target_link_libraries(hecache_guard PUBLIC hecache ${CMAKE_DL_LIBS})

# A library of loadable functions, installed as hecache/sql/<name>.so.
function(hecache_add_loadable name)
  add_library(${name} MODULE ${ARGN})
  target_link_libraries(${name} PRIVATE hecache_guard)
  set_target_properties(${name} PROPERTIES PREFIX "")
  # The server's threads run the core's thread-local destructors after DROP FUNCTION, so the code
  # must stay mapped. A wheel's copies of GMP and OpenSSL are installed beside the library.
  if(APPLE)
    # macOS never unloads a library with thread-local variables, binds each symbol to the library
    # that it came from, and refuses undefined ones.
    set_target_properties(${name} PROPERTIES INSTALL_RPATH "@loader_path")
  else()
    set(exports "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/exports.map")
    target_link_options(${name} PRIVATE
      "LINKER:--version-script=${exports}" "LINKER:-z,nodelete" "LINKER:-z,defs")
    set_target_properties(${name} PROPERTIES INSTALL_RPATH "$ORIGIN" LINK_DEPENDS "${exports}")
  endif()
  install(TARGETS ${name} LIBRARY DESTINATION hecache/sql)
endfunction()

hecache_add_loadable(hecache_eval evaluation.cpp)

add_subdirectory(encryption)
