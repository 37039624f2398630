# The two shared libraries that the program embeds and other processes preload: the emulated GPU and
# the guard. The emulator's table of symbols gives its exports, and the functions that need no code
# of their own.
set(table "${PROJECT_SOURCE_DIR}/src/emulator/symbols.txt")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${table}")
file(STRINGS "${table}" lines REGEX "^[^#]")

set(exports "")
set(functions "")
foreach(line IN LISTS lines)
  if(line MATCHES "^\\[(.*)\\]$")
    set(section "${CMAKE_MATCH_1}")
    continue()
  endif()
  string(REPLACE " " ";" names "${line}")
  foreach(name IN LISTS names)
    if(section STREQUAL "modelled as a kernel")
      string(APPEND functions "int ${name}() { return compute(); }\n")
    elseif(section STREQUAL "modelled as a handle")
      string(APPEND functions "int ${name}(Handle* made) { return make_handle(made); }\n")
    elseif(section STREQUAL "harmless")
      string(APPEND functions "int ${name}() { return kSuccess; }\n")
    elseif(section STREQUAL "harmless as an absent sensor")
      string(APPEND functions "int ${name}() { return kNvmlNotSupported; }\n")
    elseif(section STREQUAL "unsupported")
      string(APPEND functions "int ${name}() { return refuse(\"${name}\"); }\n")
    elseif(NOT section STREQUAL "modelled")
      continue()
    endif()
    string(APPEND exports "  ${name};\n")
  endforeach()
endforeach()

set(made "${PROJECT_BINARY_DIR}/emulator")
file(CONFIGURE OUTPUT "${made}/exports.map" CONTENT "{\nglobal:\n${exports}local: *;\n};\n")
file(CONFIGURE OUTPUT "${made}/table.cpp" CONTENT "#include \"emulator/machine.h\"
namespace trainmark::emulator {\nextern \"C\" {\n${functions}}\n}\n")

# Makes trainmark_<name> from src/<name>. It is loaded into programs that have no sanitizer, and a
# C++ runtime of their own or none.
function(add_preloaded_library name)
  file(GLOB sources CONFIGURE_DEPENDS src/${name}/*.cpp)
  set(preloaded_sources ${preloaded_sources} ${sources} PARENT_SCOPE)
  add_library(trainmark_${name} SHARED ${sources} ${ARGN})
  set_target_properties(trainmark_${name} PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${made}"
                        UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0 SKIP_BUILD_RPATH ON)
  target_include_directories(trainmark_${name} PRIVATE src)
  target_link_libraries(trainmark_${name} PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
  target_compile_options(trainmark_${name} PRIVATE -O1 -g0 -fno-sanitize=all -ffunction-sections)
  target_link_options(
    trainmark_${name} PRIVATE -fno-sanitize=all -static-libstdc++ -static-libgcc -s
    "LINKER:--no-undefined,-Bsymbolic,--gc-sections,--exclude-libs=ALL")
endfunction()

add_preloaded_library(emulator "${made}/table.cpp")
set_target_properties(
  trainmark_emulator PROPERTIES OUTPUT_NAME cuda SUFFIX .so.1 LINK_DEPENDS "${made}/exports.map")
target_link_options(trainmark_emulator PRIVATE "LINKER:--version-script=${made}/exports.map")

# The guard keeps a script on the emulator from saving or uploading.
add_preloaded_library(guard)
set_target_properties(trainmark_guard PROPERTIES CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
