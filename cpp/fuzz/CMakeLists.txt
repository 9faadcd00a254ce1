file(GLOB fuzz_sources CONFIGURE_DEPENDS *.cpp)
add_executable(hecache_fuzz ${fuzz_sources}
  ../adapters/mysql/evaluation.cpp ../adapters/mysql/encryption/functions.cpp)
hecache_batch_by_folder(hecache_fuzz)
target_compile_definitions(hecache_fuzz PRIVATE HECACHE_FROZEN="${PROJECT_SOURCE_DIR}/tests/frozen")
# Like a server, the program looks the loadable functions up by name.
set_target_properties(hecache_fuzz PROPERTIES ENABLE_EXPORTS ON)
target_link_options(hecache_fuzz PRIVATE -fsanitize=fuzzer)
target_link_libraries(hecache_fuzz PRIVATE hecache_guard)
