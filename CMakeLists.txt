cmake_minimum_required(VERSION 3.21)
project(trainmark VERSION 0.1.0 LANGUAGES CXX)

option(TRAINMARK_TESTS "Build the tests and benchmarks" OFF)
option(TRAINMARK_WERROR "Treat warnings as errors" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()

find_program(CCACHE ccache)
if(CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  # The base directory lets checkouts in different folders share one cache.
  set(CMAKE_CXX_COMPILER_LAUNCHER env "CCACHE_BASEDIR=${PROJECT_SOURCE_DIR}" CCACHE_NOHASHDIR=1
                                  CCACHE_SLOPPINESS=pch_defines,time_macros "${CCACHE}")
endif()

add_compile_options(-Wall -Wextra -Wshadow -Wno-missing-field-initializers
                    $<$<BOOL:${TRAINMARK_WERROR}>:-Werror>)

if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # g++ 12 raises these falsely, inside std::string and std::optional.
  add_compile_options(-Wno-restrict -Wno-maybe-uninitialized)
endif()

include(cmake/dependencies.cmake)
include(cmake/emulator.cmake)
include(cmake/embed.cmake)

include(cmake/units.cmake)

# Only reading logs and step statistics are hot. The rest is built at -O1, which compiles sooner.
file(GLOB_RECURSE hot_sources CONFIGURE_DEPENDS src/base/*.cpp src/extract/*.cpp src/stats/*.cpp)
file(GLOB_RECURSE cli_sources CONFIGURE_DEPENDS src/cli/*.cpp)
file(GLOB_RECURSE library_sources CONFIGURE_DEPENDS src/*.cpp)
list(REMOVE_ITEM library_sources ${hot_sources} ${cli_sources} ${preloaded_sources})
set(cool $<$<CONFIG:Release>:-O1>)

add_library(trainmark_hot OBJECT ${hot_sources})
target_include_directories(trainmark_hot PUBLIC src)
target_link_libraries(trainmark_hot PUBLIC trainmark_dependencies)
compile_by_folder(trainmark_hot)
set_source_files_properties(src/base/version.cpp PROPERTIES
                            COMPILE_DEFINITIONS TRAINMARK_VERSION="${PROJECT_VERSION}")

add_library(trainmark_library STATIC ${library_sources} "${TRAINMARK_EMBEDDED_SOURCE}")
target_link_libraries(trainmark_library PUBLIC trainmark_hot)
target_compile_options(trainmark_library PRIVATE ${cool})
compile_by_folder(trainmark_library HEADERS_OF trainmark_hot)

# Commands register themselves, so they are linked as objects and never through an archive.
add_executable(trainmark ${cli_sources})
target_link_libraries(trainmark PRIVATE trainmark_library)
target_compile_options(trainmark PRIVATE ${cool})
compile_by_folder(trainmark HEADERS_OF trainmark_hot)

include(cmake/install.cmake)

if(TRAINMARK_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
