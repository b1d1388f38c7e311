# This copy of the arena takes the library's place, so that each of its allocations can fail.
add_executable(fail_each fail_each.c allocator.c session.c ${PROJECT_SOURCE_DIR}/model/arena.c)
target_compile_definitions(fail_each PRIVATE ARENA_SHARES_NO_BLOCKS _DEFAULT_SOURCE
  REAL_ALLOCATOR="$<IF:$<BOOL:${IBTWIN_SANITIZE}>,__interceptor_,__libc_>")
target_link_libraries(fail_each PRIVATE ibtwin_api)
target_link_options(fail_each PRIVATE LINKER:--wrap=actors_run)
