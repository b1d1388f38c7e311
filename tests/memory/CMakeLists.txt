# This copy of the arena takes the library's place, so that each of its allocations can fail.
add_executable(fail_each fail_each.c allocator.c session.c ${PROJECT_SOURCE_DIR}/model/arena.c)
target_compile_definitions(fail_each PRIVATE ARENA_SHARES_NO_BLOCKS _DEFAULT_SOURCE
  REAL_ALLOCATOR="$<IF:$<BOOL:${IBTWIN_SANITIZE}>,__interceptor_,__libc_>")
target_link_libraries(fail_each PRIVATE ibtwin_api)
target_link_options(fail_each PRIVATE LINKER:--wrap=actors_run)
# Beside the module that runs programs.
set_target_properties(fail_each PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)

# The sanitizers are too slow for every allocation. They take the first from each call stack.
if(IBTWIN_SANITIZE)
  set(options --sample)
endif()
set(options_of_tables --replace)
file(GLOB scenarios CONFIGURE_DEPENDS scenarios/*.json)
foreach(file ${scenarios})
  get_filename_component(name ${file} NAME_WE)
  add_test(NAME memory/${name} COMMAND fail_each ${file} ${options}
    ${options_of_${name}})
  # It counts leaks itself. Behind its malloc(), the sanitizer would take the loader's blocks for some.
  set_tests_properties(memory/${name} PROPERTIES TIMEOUT 600
    ENVIRONMENT ASAN_OPTIONS=intercept_tls_get_addr=0:detect_leaks=0)
endforeach()
