# Each NAME.c here is an ordinary program for `ibtwin exec`, and each test_NAME.py a test that runs
# some of them through harness.py.
if(NOT TARGET ibtwin_preload)
  return()
endif()
find_package(Threads REQUIRED)
find_program(SYSTEM_PYTHON python3 HINTS /usr/bin)

add_custom_target(preload_programs)
file(GLOB sources CONFIGURE_DEPENDS *.c)
foreach(source ${sources} ${PROJECT_SOURCE_DIR}/docs/lessons/mailbox.c)
  get_filename_component(name ${source} NAME_WE)
  add_executable(preload_${name} ${source})
  leave_unsanitized(preload_${name})
  set_target_properties(preload_${name} PROPERTIES OUTPUT_NAME ${name})
  target_include_directories(preload_${name} PRIVATE ${PROJECT_SOURCE_DIR})
  target_compile_definitions(preload_${name} PRIVATE _GNU_SOURCE)
  target_link_libraries(preload_${name} PRIVATE ${RDMA_LINK_LIBRARIES} Threads::Threads)
  add_dependencies(preload_programs preload_${name})
endforeach()

file(GLOB scripts CONFIGURE_DEPENDS test_*.py)
foreach(script ${scripts})
  string(REGEX REPLACE ".*/test_(.*)\\.py$" "runner/preload/\\1" name ${script})
  if(SYSTEM_PYTHON)
    add_test(NAME ${name} COMMAND ${SYSTEM_PYTHON} -B ${script} $<TARGET_FILE:ibtwin>
      WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  else()
    add_test(NAME ${name} COMMAND sh -c "echo SKIPPED: there is no python3; exit 77")
  endif()
  set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 600
    ENVIRONMENT ASAN_OPTIONS=intercept_tls_get_addr=0)
endforeach()
