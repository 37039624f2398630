# Finds every library, preferring static archives so that one binary can be copied to a cluster.
# Whatever is missing is reported together, with the command that installs it.
add_library(trainmark_dependencies INTERFACE)
set(missing_debian "")

macro(need package header)
  string(MAKE_C_IDENTIFIER "${package}" id)
  find_path(${id}_INCLUDE "${header}")
  if(NOT ${id}_INCLUDE)
    list(APPEND missing_debian ${package})
  else()
    target_include_directories(trainmark_dependencies SYSTEM INTERFACE "${${id}_INCLUDE}")
    foreach(library ${ARGN})
      find_library(${id}_LIBRARY NAMES lib${library}.a ${library} REQUIRED)
      target_link_libraries(trainmark_dependencies INTERFACE "${${id}_LIBRARY}")
    endforeach()
  endif()
endmacro()

need(libpcre2-dev pcre2.h pcre2-8)
need(libyaml-dev yaml.h yaml)
need(libsqlite3-dev sqlite3.h sqlite3)
need(zlib1g-dev zlib.h z)
need(libfmt-dev fmt/core.h)
need(libutfcpp-dev utf8cpp/utf8.h)
need(libutf8proc-dev utf8proc.h utf8proc)
need(libvectorscan-dev hs/hs.h hs)
need(nlohmann-json3-dev nlohmann/json.hpp)
need(libfast-float-dev fast_float/fast_float.h)
need(libboost-dev boost/math/distributions/students_t.hpp)

if(missing_debian)
  list(JOIN missing_debian " " missing_debian)
  message(FATAL_ERROR "Some libraries are missing. On Debian or Ubuntu, install them with:\n"
                      "  sudo apt-get install ${missing_debian}\n"
                      "Elsewhere, install the same libraries and name their prefix in CMAKE_PREFIX_PATH.")
endif()

find_package(Threads REQUIRED)
target_link_libraries(trainmark_dependencies INTERFACE Threads::Threads ${CMAKE_DL_LIBS})
target_compile_definitions(trainmark_dependencies INTERFACE PCRE2_CODE_UNIT_WIDTH=8)
