cmake_minimum_required(VERSION 3.19)
project(ibtwin VERSION 0.1.0 DESCRIPTION "A discrete-event simulator of InfiniBand" LANGUAGES C CXX)

option(IBTWIN_WERROR "Treat compiler warnings as errors" OFF)
option(IBTWIN_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(IBTWIN_FUZZ "Build the fuzzers too, with sanitizers; needs clang" OFF)
option(IBTWIN_TESTS "Build the tests, which need CUnit" ON)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
# Assertions guard invariants such as credit conservation, so optimised builds keep them.
set(CMAKE_C_FLAGS_RELEASE "-O3")
set(CMAKE_CXX_FLAGS_RELEASE "-O2")

add_compile_definitions(_XOPEN_SOURCE=700)
# Fused multiply-add would make results differ between processors.
add_compile_options(-ffp-contract=off -Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wvla -Wundef
  -Wformat=2 -Wcast-qual -Wwrite-strings
  "$<$<COMPILE_LANGUAGE:C>:-Wstrict-prototypes;-Wmissing-prototypes>")
# Nothing replaces the shared library's functions, so they can be inlined as in a program.
add_compile_options(-fno-semantic-interposition)
if(IBTWIN_WERROR)
  add_compile_options(-Werror)
endif()
if(IBTWIN_FUZZ)
  set(IBTWIN_SANITIZE ON)
  set(CMAKE_C_FLAGS_RELEASE "-O1 -gline-tables-only")
  add_compile_options(-fsanitize=fuzzer-no-link,float-cast-overflow)
endif()
if(IBTWIN_SANITIZE)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=address,undefined)
elseif(CMAKE_BUILD_TYPE STREQUAL "Release" AND CMAKE_C_COMPILER_ID STREQUAL "GNU")
  include(CheckIPOSupported)
  check_ipo_supported(RESULT link_time_optimisation)
endif()

# Only the program is optimised across files. The libraries also hold ordinary code, which the
# tests link in a moment.
if(link_time_optimisation)
  set(product_compile_options -flto -ffat-lto-objects)
  set(program_link_options -flto=auto)
  set(quick_link_options -fno-lto)
endif()

include(GNUInstallDirs)
find_package(PkgConfig REQUIRED)
pkg_check_modules(GSL REQUIRED IMPORTED_TARGET gsl)
pkg_check_modules(CJSON REQUIRED IMPORTED_TARGET libcjson)
pkg_check_modules(SIMGRID REQUIRED IMPORTED_TARGET simgrid>=3.32)

# One library for each floor, so that the linker also enforces docs/architecture.md.
function(add_floor name)
  cmake_parse_arguments(FLOOR "" "" "FOLDERS;USES" ${ARGN})
  list(TRANSFORM FLOOR_FOLDERS APPEND "/*.c")
  file(GLOB sources CONFIGURE_DEPENDS ${FLOOR_FOLDERS})
  add_library(ibtwin_${name} STATIC ${sources})
  target_compile_options(ibtwin_${name} PRIVATE ${product_compile_options})
  target_include_directories(ibtwin_${name} PUBLIC ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
  target_link_libraries(ibtwin_${name} PUBLIC ${FLOOR_USES})
endfunction()

add_floor(wire FOLDERS model/wire)
add_floor(model FOLDERS model USES ibtwin_wire PkgConfig::GSL m)
add_floor(fabric FOLDERS fabric fabric/topology fabric/routing fabric/sm USES ibtwin_model)
add_floor(transport FOLDERS hca/transport USES ibtwin_wire)
add_floor(transport_api FOLDERS hca/transport_api USES ibtwin_transport)
add_floor(hca FOLDERS hca hca/profiles hca/verbs USES ibtwin_transport ibtwin_model)
add_floor(scenario FOLDERS runner/scenario USES ibtwin_hca ibtwin_fabric PkgConfig::CJSON)
add_floor(simgrid FOLDERS runner/simgrid USES ibtwin_model ${CMAKE_DL_LIBS})
add_floor(host FOLDERS runner/host USES ibtwin_scenario ibtwin_simgrid)
# Running real processes takes calls that only Linux has, and that no library may make.
add_floor(process FOLDERS runner/host/process USES ibtwin_host)
target_compile_definitions(ibtwin_process PRIVATE _GNU_SOURCE)
add_floor(world FOLDERS runner/world USES ibtwin_host)
add_floor(analysis FOLDERS runner/analysis USES ibtwin_world)
add_floor(report FOLDERS runner/report runner/report/page USES ibtwin_analysis)
add_floor(api FOLDERS runner/api USES ibtwin_report)

set(page ${PROJECT_SOURCE_DIR}/runner/report/page)
add_custom_command(OUTPUT page_assets.c
  COMMAND ${CMAKE_COMMAND} -DOUTPUT=page_assets.c -P ${page}/embed.cmake
  DEPENDS ${page}/embed.cmake ${page}/page.css ${page}/page.js VERBATIM)
target_sources(ibtwin_report PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/page_assets.c)

# The only C++, and all that links SimGrid. runner/simgrid/loader.c opens it on first use.
add_library(ibtwin_actors MODULE runner/simgrid/actors.cpp runner/simgrid/solver.cpp)
target_link_libraries(ibtwin_actors PRIVATE ibtwin_model PkgConfig::SIMGRID ${CMAKE_DL_LIBS})
target_link_options(ibtwin_actors PRIVATE ${quick_link_options} LINKER:--exclude-libs,ALL)
add_dependencies(ibtwin_simgrid ibtwin_actors)
set(module_dir ${CMAKE_INSTALL_LIBDIR}/ibtwin)
file(RELATIVE_PATH libraries_from_program ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
target_compile_definitions(ibtwin_simgrid PRIVATE
  LIBRARIES_FROM_PROGRAM="${libraries_from_program}"
  ACTOR_MODULE_NAME="$<TARGET_FILE_NAME:ibtwin_actors>")

# For code that lives in users' processes, which have no sanitizer's runtime.
function(leave_unsanitized target)
  foreach(property COMPILE_OPTIONS LINK_OPTIONS)
    get_target_property(options ${target} ${property})
    if(options)
      list(FILTER options EXCLUDE REGEX "sanitize")
      set_target_properties(${target} PROPERTIES ${property} "${options}")
    endif()
  endforeach()
endfunction()

# What `ibtwin exec` preloads. It needs the headers of the libraries that it stands in for.
if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64)$" AND CMAKE_SIZEOF_VOID_P EQUAL 8)
  pkg_check_modules(RDMA REQUIRED libibverbs librdmacm)
  file(GLOB preload_sources CONFIGURE_DEPENDS runner/preload/*.c)
  add_library(ibtwin_preload MODULE ${preload_sources})
  leave_unsanitized(ibtwin_preload)
  target_include_directories(ibtwin_preload PRIVATE . include ${RDMA_INCLUDE_DIRS})
  target_compile_definitions(ibtwin_preload PRIVATE _GNU_SOURCE)
  target_compile_options(ibtwin_preload PRIVATE -U_FORTIFY_SOURCE -fvisibility=hidden
    -ftls-model=initial-exec -fno-lto)
  target_link_options(ibtwin_preload PRIVATE LINKER:-z,defs,-z,now)
  target_link_libraries(ibtwin_preload PRIVATE ${CMAKE_DL_LIBS})
  add_dependencies(ibtwin_process ibtwin_preload)
endif()

# Floors in one file, of which users see only the names that the top floor's exports.map lets out.
function(add_public_library target file_name export_name top_folder)
  set(floors ${ARGN})
  list(GET floors -1 top)
  list(TRANSFORM floors REPLACE ".+" "$<TARGET_OBJECTS:ibtwin_\\0>" OUTPUT_VARIABLE floor_objects)
  set(exports ${PROJECT_SOURCE_DIR}/${top_folder}/exports.map)
  add_library(${target} SHARED ${floor_objects})
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${file_name} EXPORT_NAME ${export_name}
    VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR} LINKER_LANGUAGE C
    LINK_DEPENDS ${exports})
  target_include_directories(${target} INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
  target_link_options(${target} PRIVATE ${quick_link_options} LINKER:--version-script=${exports})
  target_link_libraries(${target} PRIVATE ibtwin_${top})
endfunction()

add_public_library(ibtwin_shared ibtwin ibtwin runner/api
  wire model fabric transport hca scenario simgrid host world analysis report api)
add_public_library(ibtwin_transport_shared ibtwin-transport transport hca/transport_api
  wire transport transport_api)

file(GLOB cli_sources CONFIGURE_DEPENDS runner/cli/*.c)
file(GLOB_RECURSE examples CONFIGURE_DEPENDS scenarios/*.json)
# The list is an input too, so that a scenario which is deleted leaves the program.
file(CONFIGURE OUTPUT examples.txt CONTENT "${examples}")
add_custom_command(OUTPUT examples.c
  COMMAND ${CMAKE_COMMAND} -DOUTPUT=examples.c -P ${PROJECT_SOURCE_DIR}/scenarios/embed.cmake
  DEPENDS scenarios/embed.cmake ${examples} ${CMAKE_CURRENT_BINARY_DIR}/examples.txt VERBATIM)
add_executable(ibtwin ${cli_sources} ${CMAKE_CURRENT_BINARY_DIR}/examples.c)
target_compile_definitions(ibtwin PRIVATE IBTWIN_VERSION="${PROJECT_VERSION}")
target_compile_options(ibtwin PRIVATE ${product_compile_options})
target_link_options(ibtwin PRIVATE ${program_link_options})
target_link_libraries(ibtwin PRIVATE ibtwin_api ibtwin_process)

include(runner/package/install.cmake)

if(IBTWIN_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
