# find_package(ZeCheck) gives:
#
#   ze_check_tests(TARGET... [OPTIONS ...])
#     Runs the tests of those executables under ze-check. Call it before add_test or
#     gtest_discover_tests.
#   ZeCheck::header
#     A target for ze_check.h.

get_filename_component(_ze_check_prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
find_program(ZeCheck_EXECUTABLE ze-check HINTS "${_ze_check_prefix}/bin")
if(NOT ZeCheck_EXECUTABLE)
  set(ZeCheck_FOUND FALSE)
  set(ZeCheck_NOT_FOUND_MESSAGE "The ze-check command is not on the PATH. Set ZeCheck_EXECUTABLE.")
  return()
endif()

if(NOT TARGET ZeCheck::header)
  add_library(ZeCheck::header INTERFACE IMPORTED)
  set_target_properties(ZeCheck::header PROPERTIES
    INTERFACE_INCLUDE_DIRECTORIES "${_ze_check_prefix}/include"
    INTERFACE_LINK_LIBRARIES "${CMAKE_DL_LIBS}")
endif()
unset(_ze_check_prefix)

function(ze_check_tests)
  cmake_parse_arguments(PARSE_ARGV 0 arg "" "" OPTIONS)
  if(NOT arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "ze_check_tests needs at least one target")
  endif()
  # Before there was a launcher, CMake put the emulator in front of every test.
  if(CMAKE_VERSION VERSION_LESS 3.29)
    set(property CROSSCOMPILING_EMULATOR)
  else()
    set(property TEST_LAUNCHER)
  endif()
  foreach(target IN LISTS arg_UNPARSED_ARGUMENTS)
    get_property(inner TARGET ${target} PROPERTY ${property})
    # Listing the tests uses no GPU, and nor does every test.
    set_property(TARGET ${target} PROPERTY ${property}
      "${ZeCheck_EXECUTABLE}" --allow-no-init --quiet ${arg_OPTIONS} -- ${inner})
  endforeach()
endfunction()
