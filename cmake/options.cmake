# gna_options: the flags that all of our own targets share.

if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

find_program(GNA_CCACHE ccache)
if(GNA_CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
    set(CMAKE_CXX_COMPILER_LAUNCHER ${GNA_CCACHE})
endif()

add_library(gna_options INTERFACE)
target_include_directories(gna_options INTERFACE
    ${PROJECT_SOURCE_DIR} ${PROJECT_BINARY_DIR}/generated)
# These let loops vectorise and keep NaN, infinity and the order of sums, unlike -ffast-math.
target_compile_options(gna_options INTERFACE
    -Wall -Wextra -fno-math-errno -fno-trapping-math -fopenmp-simd -fno-semantic-interposition)

# GCC takes the sources of a unity build for headers, where private types would be a mistake.
target_compile_options(gna_options INTERFACE $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)

set(GNA_NEEDS_AVX2 OFF)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64)$" AND NOT GNA_PORTABLE)
    set(GNA_NEEDS_AVX2 ON)
    target_compile_options(gna_options INTERFACE -march=x86-64-v3)
endif()

# For tests and bindings, which take long to compile and little time to run.
add_library(gna_light INTERFACE)
target_compile_options(gna_light INTERFACE $<$<CONFIG:Release>:-O1>)

if(GNA_SANITIZE AND GNA_RACES)
    message(FATAL_ERROR "GNA_SANITIZE and GNA_RACES need a build each.")
elseif(GNA_SANITIZE)
    set(GNA_SANITIZERS address,undefined)
elseif(GNA_RACES)
    set(GNA_SANITIZERS thread)
endif()
if(GNA_SANITIZERS)
    set_target_properties(gna_light PROPERTIES INTERFACE_COMPILE_OPTIONS -O0)
    target_compile_options(gna_options INTERFACE
        -O1 -g1 -fno-omit-frame-pointer -fsanitize=${GNA_SANITIZERS} -fno-sanitize-recover=all)
    # Clang reports each loop that the checks keep from vectorising, and libstdc++'s own deprecations.
    target_compile_options(gna_options INTERFACE
        $<$<CXX_COMPILER_ID:Clang>:-Wno-pass-failed -Wno-deprecated-declarations>)
    target_compile_definitions(gna_options INTERFACE _GLIBCXX_ASSERTIONS)
    target_link_options(gna_options INTERFACE -fsanitize=${GNA_SANITIZERS})
endif()
