find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
pkg_check_modules(rdkafka REQUIRED IMPORTED_TARGET rdkafka>=2.0.2)
pkg_check_modules(uring REQUIRED IMPORTED_TARGET liburing>=2.3)
pkg_check_modules(xxhash REQUIRED IMPORTED_TARGET libxxhash>=0.8)
pkg_check_modules(pcre2 REQUIRED IMPORTED_TARGET libpcre2-8)
pkg_check_modules(utf8proc REQUIRED IMPORTED_TARGET libutf8proc)
pkg_check_modules(crypto REQUIRED IMPORTED_TARGET libcrypto)
pkg_check_modules(zlib REQUIRED IMPORTED_TARGET zlib)
# Asked for a version, simdjson's package would accept no later minor one.
find_package(simdjson REQUIRED)
if(simdjson_VERSION VERSION_LESS 3)
  message(FATAL_ERROR "simdjson 3.0 or later is needed, but ${simdjson_VERSION} was found")
endif()
find_path(FAST_FLOAT_INCLUDE fast_float/fast_float.h REQUIRED)
find_library(CCTZ_LIBRARY cctz REQUIRED)

add_library(headrace_dependencies INTERFACE)
target_include_directories(headrace_dependencies SYSTEM INTERFACE ${FAST_FLOAT_INCLUDE})
target_link_libraries(headrace_dependencies INTERFACE PkgConfig::rdkafka PkgConfig::uring
  PkgConfig::xxhash PkgConfig::pcre2 PkgConfig::utf8proc PkgConfig::crypto PkgConfig::zlib
  simdjson::simdjson ${CCTZ_LIBRARY} Threads::Threads ${CMAKE_DL_LIBS} m)

# Programs link this first, so that mimalloc's malloc also serves librdkafka. The library never
# links it: it must not replace its host's allocator.
add_library(headrace_allocator INTERFACE)
if(NOT HEADRACE_SANITIZE)
  find_package(mimalloc REQUIRED)
  target_link_libraries(headrace_allocator INTERFACE -Wl,--push-state,--no-as-needed mimalloc
    -Wl,--pop-state)
  target_compile_definitions(headrace_allocator INTERFACE HEADRACE_MIMALLOC)
elseif(HEADRACE_SANITIZE MATCHES thread)
  # Every program needs these, or ThreadSanitizer crashes on librdkafka's threads, and reports rings.
  target_sources(headrace_allocator INTERFACE ${PROJECT_SOURCE_DIR}/tests/tsan/c11_threads.c
    ${PROJECT_SOURCE_DIR}/tests/tsan/uring_memory.c)
endif()
