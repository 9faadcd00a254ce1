find_package(OpenSSL 3 REQUIRED COMPONENTS Crypto)
find_package(Threads REQUIRED)
find_path(GMP_INCLUDE_DIR gmp.h REQUIRED)
find_library(GMP_LIBRARY gmp REQUIRED)

# Compiles the sources of each folder as one, so that they share the standard library's templates.
# Clang's static analyser follows an #include of a source only from a file named *UnifiedSource*.
function(hecache_batch_by_folder target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(GET folder FILENAME name)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP UnifiedSource_${name})
  endforeach()
endfunction()

file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS hecache/*.cpp)

# Only these files may use wider instructions; the library picks among them at run time.
file(GLOB_RECURSE avx2_sources CONFIGURE_DEPENDS hecache/*_avx2.cpp)
file(GLOB_RECURSE avx512_sources CONFIGURE_DEPENDS hecache/*_avx512.cpp)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|amd64|AMD64)$")
  set_source_files_properties(${avx2_sources} PROPERTIES COMPILE_OPTIONS "-mavx2;-mfma")
  set_source_files_properties(${avx512_sources} PROPERTIES COMPILE_OPTIONS
    "-mavx512f;-mavx512dq;-mavx512bw;-mavx512vl;-mavx512ifma")
else()
  list(REMOVE_ITEM core_sources ${avx2_sources} ${avx512_sources})
endif()

# On macOS GMP's limb is not the type of our words, which its inline functions read and write.
if(APPLE)
  set_source_files_properties(hecache/bigint/words.cpp PROPERTIES
    COMPILE_OPTIONS -fno-strict-aliasing)
endif()

file(GLOB test_sources CONFIGURE_DEPENDS tests/*_test.cpp)

# ThreadSanitizer gets the tests of the pools and of jobs, and only the code that those need.
if(HECACHE_SANITIZE STREQUAL "thread")
  list(FILTER test_sources INCLUDE REGEX "/(base|[a-z_]*pool)_test.cpp$")
  list(FILTER core_sources INCLUDE REGEX
    "/hecache/((base|kernels|random|ring|schemes|schemes/(rlwe|bgv))/[^/]*|caches/(zero_pool|refill_worker).cpp)$")
endif()

add_library(hecache STATIC ${core_sources})
target_include_directories(hecache PUBLIC "${CMAKE_CURRENT_SOURCE_DIR}")
target_include_directories(hecache SYSTEM PUBLIC "${GMP_INCLUDE_DIR}")
target_compile_definitions(hecache PUBLIC HECACHE_VERSION="${HECACHE_VERSION}")
target_link_libraries(hecache PUBLIC OpenSSL::Crypto Threads::Threads "${GMP_LIBRARY}")

if(HECACHE_BATCH)
  hecache_batch_by_folder(hecache)
endif()

# The Python fuzzers need only _core, and preload the sanitizers' runtime for it.
if(NOT (SKBUILD AND HECACHE_SANITIZE))
  add_subdirectory(adapters/mysql)
endif()

# scikit-build-core sets SKBUILD when pip builds the package.
if(SKBUILD)
  find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
  find_package(pybind11 3 CONFIG REQUIRED)
  file(GLOB binding_sources CONFIGURE_DEPENDS
    bindings/*.cpp adapters/*.cpp adapters/openfhe/*.cpp)
  pybind11_add_module(_core MODULE ${binding_sources})
  # Most of the time for a binding file goes on pybind11 itself, and none has a loop over values.
  set_target_properties(_core PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 11)
  target_compile_options(_core PRIVATE -O1)
  target_link_libraries(_core PRIVATE hecache)
  install(TARGETS _core LIBRARY DESTINATION hecache)
endif()

if(HECACHE_TESTS)
  find_package(GTest REQUIRED)
  add_executable(hecache_tests ${test_sources})
  find_path(MYSQL_INCLUDE_DIR mysql.h PATH_SUFFIXES mariadb mysql REQUIRED)
  target_include_directories(hecache_tests SYSTEM PRIVATE "${MYSQL_INCLUDE_DIR}")
  # The tests stand in for a server, whose error function is looked up by name.
  set_target_properties(hecache_tests PROPERTIES ENABLE_EXPORTS ON)
  target_link_libraries(hecache_tests PRIVATE hecache_guard GTest::gtest_main)
  target_compile_options(hecache_tests PRIVATE -O0)
  hecache_batch_by_folder(hecache_tests)
endif()

if(HECACHE_SANITIZE STREQUAL "address" AND NOT SKBUILD)
  add_subdirectory(fuzz)
endif()
