# Builds under Clang's sanitizers, which are tuned to compile quickly.

set(CMAKE_CXX_FLAGS_RELEASE "-O1 -gline-tables-only -fno-omit-frame-pointer")
add_compile_definitions(HECACHE_SANITIZE)
set(HECACHE_BATCH ON)
# pybind11 would strip the names that a report needs.
set(CMAKE_STRIP "")

if(HECACHE_SANITIZE STREQUAL "address")
  # The assertions catch an index past a span or a vector that stays inside its allocation.
  add_compile_definitions(_GLIBCXX_ASSERTIONS)
  add_compile_options(-fsanitize=address,undefined,fuzzer-no-link -fno-sanitize-recover=all
    "-fsanitize-coverage-ignorelist=${CMAKE_CURRENT_LIST_DIR}/fuzz/unguided.txt")
  add_link_options(-fsanitize=address,undefined)
elseif(HECACHE_SANITIZE STREQUAL "thread")
  add_compile_options(-fsanitize=thread -O0)
  add_link_options(-fsanitize=thread)
else()
  message(FATAL_ERROR "HECACHE_SANITIZE must be address or thread")
endif()
