# Cross-compiles for Apple silicon with the Zig that $ZIG names, which has macOS's headers and libc++.

set(CMAKE_SYSTEM_NAME Darwin)
set(CMAKE_SYSTEM_PROCESSOR arm64)
# macOS has std::to_chars for doubles from 13.3 on.
set(CMAKE_CXX_COMPILER "$ENV{ZIG}" c++ -target aarch64-macos.13.3)
# Zig turns both on unless it optimises.
set(CMAKE_CXX_FLAGS_INIT "-g0 -fno-sanitize=undefined")
# Zig ignores -bundle, and would link a program.
set(CMAKE_MODULE_LINKER_FLAGS_INIT -shared)
set(CMAKE_CXX_ARCHIVE_CREATE "\"$ENV{ZIG}\" ar qcs <TARGET> <OBJECTS>")
set(CMAKE_CXX_ARCHIVE_FINISH "")
set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)
# CMake asks for this tool, but only an installation would run it.
set(CMAKE_INSTALL_NAME_TOOL false CACHE FILEPATH "")
set(CMAKE_FIND_ROOT_PATH_MODE_INCLUDE ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)
