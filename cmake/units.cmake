# Most of the time that a file takes to compile or to lint goes into the same library headers and
# the same templates. So the files of one folder are compiled as one unit, and clang gets those
# headers precompiled. (g++ does not: ccache could no longer share its work between build folders.)
#
#   compile_by_folder(TARGET [HEADERS_OF OTHER_TARGET] [HEADERS <more.h>...])
function(compile_by_folder target)
  cmake_parse_arguments(PARSE_ARGV 1 given "" HEADERS_OF HEADERS)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    cmake_path(ABSOLUTE_PATH source)
    cmake_path(RELATIVE_PATH source BASE_DIRECTORY "${PROJECT_SOURCE_DIR}" OUTPUT_VARIABLE folder)
    cmake_path(GET folder PARENT_PATH folder)
    string(MAKE_C_IDENTIFIER "${folder}" unit)
    if(NOT source STREQUAL TRAINMARK_EMBEDDED_SOURCE)
      set_source_files_properties("${source}" PROPERTIES UNITY_GROUP ${unit})
    endif()
  endforeach()

  if(NOT CMAKE_CXX_COMPILER_ID STREQUAL "Clang" OR CMAKE_BUILD_TYPE STREQUAL "Release")
    return()
  elseif(given_HEADERS_OF)
    target_precompile_headers(${target} REUSE_FROM ${given_HEADERS_OF})
  else()
    target_precompile_headers(
      ${target} PRIVATE <algorithm> <chrono> <cmath> <filesystem> <functional> <map> <memory> <optional>
      <set> <span> <string> <unordered_map> <variant> <vector> <nlohmann/json.hpp> ${given_HEADERS})
  endif()
  target_compile_options(${target} PRIVATE "SHELL:-Xclang -fno-pch-timestamp")
endfunction()
