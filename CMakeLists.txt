cmake_minimum_required(VERSION 3.20...3.31)

# pyproject.toml holds the one copy of the version.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS pyproject.toml)
file(STRINGS pyproject.toml version_line REGEX "^version = " LIMIT_COUNT 1)
string(REGEX REPLACE "^version = \"(.+)\"$" "\\1" HECACHE_VERSION "${version_line}")

project(hecache LANGUAGES CXX)

option(HECACHE_TESTS "Build the C++ tests" OFF)
option(HECACHE_BATCH "Compile each folder of the library as one source, which is quicker" OFF)
option(HECACHE_WERROR "Treat compiler warnings as errors" OFF)
set(HECACHE_SANITIZE "" CACHE STRING "With Clang: address (with undefined and libFuzzer) or thread")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
# pybind11 turns on link-time optimisation, which is slow to link, unless this is set.
set(CMAKE_INTERPROCEDURAL_OPTIMIZATION OFF)

# Without contraction, floating-point results are the same on every kernel set and processor.
add_compile_options(-ffp-contract=off -Wall -Wextra -Wpedantic -Wconversion -Wshadow)
if(HECACHE_WERROR)
  add_compile_options(-Werror)
endif()

if(HECACHE_SANITIZE)
  include(cpp/sanitize.cmake)
endif()
if(HECACHE_BATCH)
  # In a batch, a file sees the private names of the files before it, and GCC takes it for a header.
  add_compile_options(-Wno-shadow $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
endif()

add_subdirectory(cpp)
