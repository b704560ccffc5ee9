pkg_check_modules(cmocka REQUIRED IMPORTED_TARGET cmocka)

# Each unit/NAME_test.c is a program; the other files there are shared by all of them.
file(GLOB programs CONFIGURE_DEPENDS unit/*_test.c)
file(GLOB support CONFIGURE_DEPENDS unit/*.c)
list(FILTER support EXCLUDE REGEX "_test\\.c$")
add_library(test_support STATIC ${support})
target_link_libraries(test_support PUBLIC headrace_internal PkgConfig::cmocka)
if(HEADRACE_SANITIZE)
  target_link_libraries(test_support INTERFACE headrace_allocator)
endif()

foreach(source ${programs})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE test_support)
  add_test(NAME ${name} COMMAND ${name})
  set_tests_properties(${name} PROPERTIES TIMEOUT 120)
endforeach()
