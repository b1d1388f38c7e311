pkg_check_modules(CUNIT REQUIRED IMPORTED_TARGET cunit)
add_link_options(${quick_link_options})

# The test programs find the module beside them, wherever the build folder is moved.
file(CREATE_LINK ../libibtwin_actors.so ${CMAKE_CURRENT_BINARY_DIR}/libibtwin_actors.so SYMBOLIC)

add_library(test_support STATIC support/check.c)
target_include_directories(test_support PUBLIC ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(test_support PUBLIC PkgConfig::CUNIT m)

add_library(test_scratch STATIC support/scratch.c)
target_link_libraries(test_scratch PUBLIC test_support ibtwin_model)

# Each test_*.c in a folder is a program. The other sources, bar examples, are shared fixtures. It
# links only the floor under test, which proves that the floor stands without those above it.
# USES names more libraries, and RUNS the programs that the tests start.
function(add_unit_tests folder floor)
  cmake_parse_arguments(TESTS "" "" "USES;RUNS" ${ARGN})
  file(GLOB tests CONFIGURE_DEPENDS ${folder}/test_*.c)
  file(GLOB fixtures CONFIGURE_DEPENDS ${folder}/*.c)
  list(FILTER fixtures EXCLUDE REGEX "/(test|example)_[^/]*$")
  string(REPLACE "/" "_" prefix ${folder})
  set(libraries ${TESTS_USES} test_support ibtwin_${floor})
  if(fixtures)
    add_library(${prefix}_fixtures STATIC ${fixtures})
    target_link_libraries(${prefix}_fixtures PUBLIC ${libraries})
    set(libraries ${prefix}_fixtures)
  endif()
  foreach(source ${tests})
    get_filename_component(name ${source} NAME_WE)
    string(REGEX REPLACE "^test_" "" name ${name})
    add_executable(test_${prefix}_${name} ${source})
    target_link_libraries(test_${prefix}_${name} PRIVATE ${libraries})
    if(TESTS_RUNS)
      add_dependencies(test_${prefix}_${name} ${TESTS_RUNS})
    endif()
    add_test(NAME ${folder}/${name} COMMAND test_${prefix}_${name}
      WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
    set_tests_properties(${folder}/${name} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 600)
  endforeach()
endfunction()

add_unit_tests(model/wire wire)
add_unit_tests(model model)
add_unit_tests(fabric fabric)
add_unit_tests(fabric/topology fabric)
add_unit_tests(fabric/routing fabric)
add_unit_tests(fabric/sm fabric)
target_link_options(test_fabric_sm_memory PRIVATE LINKER:--wrap=malloc,--wrap=calloc,--wrap=realloc)
add_unit_tests(hca/transport transport)
add_unit_tests(hca/transport_api transport_shared)
add_unit_tests(hca hca)
add_unit_tests(runner/scenario scenario)
add_unit_tests(runner/simgrid simgrid)
add_unit_tests(runner/host/process process)
add_unit_tests(runner/world analysis USES test_scratch)
add_unit_tests(runner/analysis analysis USES runner_world_fixtures)
add_unit_tests(runner/report report USES test_scratch)
add_unit_tests(runner/api shared USES test_scratch)
add_unit_tests(runner/cli report USES test_scratch RUNS ibtwin)
target_compile_definitions(runner_cli_fixtures PRIVATE IBTWIN_PROGRAM="$<TARGET_FILE:ibtwin>")

add_subdirectory(fuzz)
add_subdirectory(memory)
add_subdirectory(runner/preload)

# Built as a user would build it, with nothing but include/ and the shared library.
add_executable(example_rpc runner/api/example_rpc.c)
target_link_libraries(example_rpc PRIVATE ibtwin_shared)
add_test(NAME runner/api/example_rpc COMMAND example_rpc)
add_executable(example_two_qps hca/transport_api/example_two_qps.c)
target_link_libraries(example_two_qps PRIVATE ibtwin_transport_shared)
add_test(NAME hca/transport_api/example_two_qps COMMAND example_two_qps)

add_test(NAME runner/api/symbols COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/runner/api/test_symbols.sh
  ${CMAKE_NM} $<TARGET_FILE:ibtwin_shared> $<TARGET_FILE:ibtwin_transport_shared>
  $<TARGET_FILE:ibtwin_actors>)

# A program that uses a sanitized library must bring the sanitizers itself.
if(IBTWIN_SANITIZE)
  set(user_flags -fsanitize=address,undefined)
endif()
add_test(NAME runner/package/install COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/runner/package/test_install.sh
  ${CMAKE_COMMAND} ${PROJECT_BINARY_DIR} ${CMAKE_INSTALL_LIBDIR} ${CMAKE_C_COMPILER} ${user_flags})
add_test(NAME runner/package/deb COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/runner/package/test_deb.sh
  ${CMAKE_CPACK_COMMAND} ${PROJECT_BINARY_DIR} ${CMAKE_INSTALL_LIBDIR})
set_tests_properties(runner/package/install runner/package/deb PROPERTIES SKIP_RETURN_CODE 77
  TIMEOUT 600)

file(GLOB public_headers CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/include/ibtwin/*.h)
set(each_alone -fsyntax-only -Wall -Wextra -Wpedantic -Werror -I${PROJECT_SOURCE_DIR}/include
  ${public_headers})
add_test(NAME include/c11 COMMAND ${CMAKE_C_COMPILER} -x c -std=c11 ${each_alone})
add_test(NAME include/c++11 COMMAND ${CMAKE_CXX_COMPILER} -x c++ -std=c++11 ${each_alone})

# Debian's modules are for its own Python, which may not be the first on the path.
find_program(SYSTEM_PYTHON python3 HINTS /usr/bin)
foreach(name runner/cli/robustness runner/cli/schema runner/report/page runner/report/pictures
    runner/report/roce_capture)
  string(REGEX REPLACE "[^/]+$" "test_\\0.py" script ${name})
  if(SYSTEM_PYTHON)
    add_test(NAME ${name} COMMAND ${SYSTEM_PYTHON} -B tests/${script} $<TARGET_FILE:ibtwin>
      WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  else()
    add_test(NAME ${name} COMMAND sh -c "echo SKIPPED: there is no python3; exit 77")
  endif()
  set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 600)
endforeach()

# It starts Python some forty times, which is too slow to repeat under the sanitizers.
if(TARGET ibtwin_preload AND SYSTEM_PYTHON AND NOT IBTWIN_SANITIZE)
  add_test(NAME conformance/pyverbs COMMAND ${SYSTEM_PYTHON} -B
    ${CMAKE_CURRENT_SOURCE_DIR}/conformance/pyverbs.py $<TARGET_FILE:ibtwin>)
  set_tests_properties(conformance/pyverbs PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 600)
endif()

# One run of a bundled scenario. Further arguments lead to its `expect`, without which the run
# would check next to nothing, so that the test then fails with the reason.
function(add_scenario_test name file options)
  file(READ ${file} json)
  string(JSON expectations ERROR_VARIABLE problem LENGTH "${json}" ${ARGN})
  if(problem OR expectations EQUAL 0)
    list(JOIN ARGN "." path)
    add_test(NAME ${name} COMMAND ${CMAKE_COMMAND} -E echo
      "${file} must be plain JSON, with at least one expectation in ${path}")
    set_tests_properties(${name} PROPERTIES WILL_FAIL ON)
  else()
    string(REPLACE ":" "-" folder ${name})
    add_test(NAME ${name} COMMAND ibtwin run ${file} ${options}
      --out ${CMAKE_CURRENT_BINARY_DIR}/${folder})
    set_tests_properties(${name} PROPERTIES TIMEOUT 600)
  endif()
endfunction()

file(GLOB_RECURSE scenarios CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/scenarios/*.json)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${scenarios})
foreach(file ${scenarios})
  file(RELATIVE_PATH name ${PROJECT_SOURCE_DIR} ${file})
  string(REGEX REPLACE "\\.json$" "" name ${name})
  add_scenario_test(${name} ${file} "" expect)
  file(READ ${file} json)
  string(JSON variant_count ERROR_VARIABLE no_variants LENGTH "${json}" variants)
  if(no_variants OR variant_count EQUAL 0)
    continue()
  endif()
  math(EXPR last "${variant_count} - 1")
  foreach(index RANGE ${last})
    string(JSON variant MEMBER "${json}" variants ${index})
    string(JSON own_expect ERROR_VARIABLE inherits GET "${json}" variants ${variant} expect)
    if(inherits)
      add_scenario_test(${name}:${variant} ${file} --variant=${variant} expect)
    else()
      add_scenario_test(${name}:${variant} ${file} --variant=${variant} variants ${variant} expect)
    endif()
  endforeach()
endforeach()

# The commands, quoted output, answers and pictures of the README and the course.
find_package(Python3 3.10 QUIET COMPONENTS Interpreter)
file(GLOB pages CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/docs/lessons/*.md)
if(NOT TARGET ibtwin_preload)
  list(FILTER pages EXCLUDE REGEX "your-own-program")
endif()
list(APPEND pages ${PROJECT_SOURCE_DIR}/README.md ${PROJECT_SOURCE_DIR}/docs/ipoib.md)
if(Python3_FOUND)
  set(read_pages ${Python3_EXECUTABLE} -B ${CMAKE_CURRENT_SOURCE_DIR}/docs/pages.py
    $<TARGET_FILE:ibtwin>)
  add_custom_target(pictures COMMAND ${read_pages} --redraw ${pages} DEPENDS ibtwin)
  add_custom_target(report_picture DEPENDS ibtwin
    COMMAND ${Python3_EXECUTABLE} -B ${CMAKE_CURRENT_SOURCE_DIR}/runner/report/draw_picture.py
      $<TARGET_FILE:ibtwin> ${PROJECT_SOURCE_DIR}/docs/report.png)
  foreach(page ${pages})
    file(RELATIVE_PATH name ${PROJECT_SOURCE_DIR} ${page})
    add_test(NAME ${name} COMMAND ${read_pages} ${page})
    set_tests_properties(${name} PROPERTIES TIMEOUT 600)
  endforeach()
else()
  add_test(NAME docs/pages COMMAND sh -c "echo 'SKIPPED: needs Python 3.10 or later'; exit 77")
  set_tests_properties(docs/pages PROPERTIES SKIP_RETURN_CODE 77)
endif()

# The sanitizer guesses where a loaded library keeps its thread-local data, and its leak check
# crashes when it guesses wrong, as it can for SimGrid.
if(IBTWIN_SANITIZE)
  get_property(all_tests DIRECTORY PROPERTY TESTS)
  set_tests_properties(${all_tests} PROPERTIES ENVIRONMENT ASAN_OPTIONS=intercept_tls_get_addr=0)
endif()

add_executable(bench_routing bench/routing.c)
target_link_libraries(bench_routing PRIVATE ibtwin_fabric)
add_custom_target(bench USES_TERMINAL COMMAND bench_routing)
