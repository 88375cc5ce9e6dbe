# gna_tests holds all C++ tests; cugna_tests, built on request, holds cugna and its tests alone.

include(FetchContent)
set(BUILD_GMOCK OFF)
set(INSTALL_GTEST OFF)
FetchContent_Declare(GTest
    URL https://github.com/google/googletest/archive/refs/tags/v1.15.2.tar.gz
    DOWNLOAD_EXTRACT_TIMESTAMP ON
    FIND_PACKAGE_ARGS CONFIG)
FetchContent_MakeAvailable(GTest)

file(GLOB_RECURSE test_sources CONFIGURE_DEPENDS tests/*.cpp)
gna_unite(test_sources 2 ${test_sources})
add_executable(gna_tests ${test_sources})
target_link_libraries(gna_tests PRIVATE gna gna_eigen)
add_test(NAME gna_tests COMMAND gna_tests)

file(GLOB_RECURSE cugna_test_sources CONFIGURE_DEPENDS tests/cugna/*.cpp)
add_executable(cugna_tests EXCLUDE_FROM_ALL ${cugna_test_sources})
target_link_libraries(cugna_tests PRIVATE cugna)
set_target_properties(cugna_tests PROPERTIES EXPORT_COMPILE_COMMANDS OFF)

foreach(target gna_tests cugna_tests)
    target_link_libraries(${target} PRIVATE gna_options gna_light GTest::gtest_main)
endforeach()
