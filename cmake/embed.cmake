# Turns the data tables, the Python code and the preloaded libraries into a source file, read
# through base/embedded.h. When it is included, this file adds a build step, and that step runs this
# file again as a script to write the source.
if(CMAKE_SCRIPT_MODE_FILE)
  set(arrays "")
  set(rows "")
  set(index 0)
  foreach(name IN LISTS FILES ITEMS emulator guard)
    set(path "${ROOT}/${name}")
    if(DEFINED "LIBRARY_${name}")
      set(path "${LIBRARY_${name}}")
    endif()
    file(READ "${path}" hex HEX)
    string(REGEX REPLACE "(..)" "\\\\x\\1" escaped "${hex}")
    string(APPEND arrays "static const char kFile${index}[] = \"${escaped}\";\n")
    string(APPEND rows "  {\"${name}\", {kFile${index}, sizeof kFile${index} - 1}},\n")
    math(EXPR index "${index} + 1")
  endforeach()
  file(WRITE "${OUTPUT}" "#include \"base/embedded.h\"\nnamespace trainmark {\n${arrays}"
       "static const EmbeddedFile kFiles[] = {\n${rows}};\n"
       "std::span<const EmbeddedFile> embedded_files() { return kFiles; }\n}\n")
  return()
endif()

file(GLOB_RECURSE embedded CONFIGURE_DEPENDS RELATIVE "${PROJECT_SOURCE_DIR}" data/* python/trainmark/worker/*.py
     python/trainmark/worker/*.json python/trainmark/observer/*.py)
set(TRAINMARK_EMBEDDED_SOURCE "${PROJECT_BINARY_DIR}/embedded_files.cpp")
add_custom_command(
  OUTPUT "${TRAINMARK_EMBEDDED_SOURCE}"
  COMMAND "${CMAKE_COMMAND}" "-DROOT=${PROJECT_SOURCE_DIR}" "-DFILES=${embedded}"
          "-DLIBRARY_emulator=$<TARGET_FILE:trainmark_emulator>"
          "-DLIBRARY_guard=$<TARGET_FILE:trainmark_guard>"
          "-DOUTPUT=${TRAINMARK_EMBEDDED_SOURCE}" -P "${CMAKE_CURRENT_LIST_FILE}"
  DEPENDS ${embedded} trainmark_emulator trainmark_guard "${CMAKE_CURRENT_LIST_FILE}"
  COMMENT "Embedding the data tables, the worker and the emulator"
  VERBATIM)
