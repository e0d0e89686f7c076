cmake_minimum_required(VERSION 3.20)
project(sample CXX)
enable_testing()

find_package(GTest REQUIRED)
find_package(ZeCheck REQUIRED)
include(GoogleTest)

add_executable(memory_test memory_test.cpp)
target_compile_options(memory_test PRIVATE -g -Wall -Wextra -Werror)
target_link_libraries(memory_test PRIVATE GTest::gtest_main ZeCheck::header ze_loader)

ze_check_tests(memory_test)
gtest_discover_tests(memory_test)
