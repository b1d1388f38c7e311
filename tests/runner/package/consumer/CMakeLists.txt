# A user's project, which knows ibtwin only as installed.
cmake_minimum_required(VERSION 3.19)
project(consumer LANGUAGES C)
find_package(ibtwin 0.1 REQUIRED)
add_executable(rpc ${EXAMPLES}/example_rpc.c)
target_link_libraries(rpc PRIVATE ibtwin::ibtwin)
add_executable(two_qps ${EXAMPLES}/example_two_qps.c)
target_link_libraries(two_qps PRIVATE ibtwin::transport)
