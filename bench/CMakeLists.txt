if(HEADRACE_MICROBENCH)
  add_subdirectory(micro)
endif()
